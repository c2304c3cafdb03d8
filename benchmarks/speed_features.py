"""Each feature through Python and the command line, beside its peers."""

import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from studies import show
from timing import SEED, in_a_shell, in_python, seconds

import pycausal_iv as civ
from pycausal_iv.simulate.paper import paper_design

ENDS, NAMED = "--treatment w --outcome y", "--instrument S --instrument X5"
SETUP = """
import pandas as pd
d = pd.read_parquet("d.parquet")
z = [name for name in ("S", "X5") if name in d]
x = [name for name in d if name not in ("w", "y", *z)]
"""
PYFIXEST = "import pyfixest; pyfixest.feols('y ~ ' + '+'.join(x) + '{}', d, vcov='hetero')"
LINEARMODELS = "from linearmodels import IV2SLS; IV2SLS(d.y, d[x].assign(one=1), d.w, d[z]).fit()"
ECONML = (
    "from econml.iv.dml import OrthoIV; "
    "OrthoIV(discrete_treatment=True).fit(d.y, d.w, Z=d[z], W=d[x])"
)
# With splines and ridge, on the same 15 folds as `ortho_iv`.
DOUBLEML = (
    "import doubleml as m; from sklearn import linear_model, pipeline, preprocessing; "
    "f = pipeline.make_pipeline(preprocessing.SplineTransformer(), linear_model.Ridge()); "
    "m.DoubleMLPLIV(m.DoubleMLData(d, 'y', 'w', x, z), f, f, f, n_rep=3).fit()"
)
GRF = "import pycausal_iv as c; c.estimate_effect(d, 'w', 'y', instruments=z, method='r_grf')"


@dataclass(frozen=True)
class Feature:
    name: str
    sizes: tuple[int, ...]
    python: str
    command: str = ""
    peers: dict[str, tuple[str, int]] = field(default_factory=dict)  # the code, and its most rows


def method(name: str, sizes: tuple[int, ...], *, told: bool, **peers: tuple[str, int]) -> Feature:
    call = f"civ.estimate_effect(d, 'w', 'y', method={name!r}, instruments={'z' if told else None})"
    return Feature(
        name, sizes, call, f"estimate d.csv {ENDS} --method {name} {NAMED * told}", peers
    )


ALL = 10**9
TWO_STAGE = {
    "pyfixest": (PYFIXEST.format(" | w ~ S + X5"), ALL),
    "linearmodels": (LINEARMODELS, ALL),
}
FEATURES = [
    method("auto", (1000, 10_000, 200_000), told=False, econml=(ECONML, 10_000), grf=(GRF, 10_000)),
    method("tsls", (1000, 1_000_000), told=True, **TWO_STAGE),
    method("ols", (1000, 1_000_000), told=True, pyfixest=(PYFIXEST.format(" + w"), ALL)),
    method("ortho_iv", (1000, 100_000), told=True, DoubleML=(DOUBLEML, ALL)),
    method("iv_tetrad", (1000, 100_000), told=False),
    *(
        method(name, (1000, 100_000), told=True)
        for name in ("divvae", "deep_iv", "tedvae", "r_ivreg")
    ),
    method("cevae", (1000, 10_000), told=True),
    Feature(
        "read CSV",
        (1000, 1_000_000),
        "civ.read_table('d.csv')",
        peers={"pandas": ("pd.read_csv('d.csv')", ALL)},
    ),
    Feature(
        "compare three",
        (1000, 100_000),
        "civ.compare(d, 'w', 'y', instruments=z, methods=['auto', 'tsls', 'ols'])",
        f"compare d.csv {ENDS} {NAMED} --method auto --method tsls --method ols",
    ),
    Feature(
        "fit and report",
        (1000, 100_000),
        "civ.estimate_effect(d, 'w', 'y').to_html()",
        f"report d.csv {ENDS} --method ols",
    ),
    Feature(
        "study of 50 draws",
        (1000,),
        "civ.run_study('paper', sizes=len(d), seeds=50)",
        "study paper --size 1000 --draws 50",
    ),
]


def _row(feature: Feature, data: pd.DataFrame, folder: Path) -> dict[str, object]:
    data.to_parquet(folder / "d.parquet")
    row: dict[str, object] = {"feature": feature.name, "rows": len(data), "columns": data.shape[1]}
    row |= (ours := in_python(SETUP, f"import pycausal_iv as civ; {feature.python}", folder))
    if feature.command:
        row |= in_a_shell(feature.command, folder)
    times = {
        name: in_python(SETUP, code, folder)["warm"]
        for name, (code, most) in feature.peers.items()
        if len(data) <= most
    }
    peers = (f"{name} {t:.3g} s, {t / ours['warm']:.3g}x" for name, t in times.items())
    return row | {"peers, warm": "; ".join(peers)}


def _table(title: str, cases: list[tuple[Feature, pd.DataFrame]]) -> None:
    rows, written = [], None
    with tempfile.TemporaryDirectory() as name:
        for feature, data in sorted(cases, key=lambda case: case[1].shape):
            if data is not written and (feature.command or feature.peers):
                data.to_csv(Path(name, "d.csv"), index=False)
                written = data
            rows.append(_row(feature, data, Path(name)))
    table = pd.DataFrame(rows).set_index("feature")
    show(title, table.loc[list(dict.fromkeys(feature.name for feature, _ in cases))], 3)


def effects() -> None:
    sizes = {n for feature in FEATURES for n in feature.sizes}
    data = {n: civ.simulate.draw(n=n, seed=SEED).data for n in sizes}
    _table("Effects", [(feature, data[n]) for feature in FEATURES for n in feature.sizes])


def graphs() -> None:
    small, large, huge = (
        civ.simulate.draw_graph(n=n, p=p, seed=SEED).data
        for n, p in ((500, 50), (2000, 200), (2000, 1000))
    )
    em, pca, code = (
        Feature(name, (), f"civ.discover_graph(d, {name!r})", f"discover d.csv --method {name}")
        for name in ("residual_em", "residual_pca", "residual_autoencoder")
    )
    kept = Feature("fit, save and load", (), "civ.load(civ.discover_graph(d).save('g.civ'))")
    page = Feature("fit and report", (), "civ.discover_graph(d).to_html()", "report d.csv")
    civ.discover_graph(small)  # fills the cache of compiled code
    cases = [(feature, data) for feature in (em, pca, kept, page) for data in (small, large)]
    _table("Graphs", [*cases, (em, huge), (code, small)])


def scaling() -> None:
    search = Feature("auto", (), "civ.estimate_effect(d, 'w', 'y')")
    shapes = [
        (10_000, 50),
        (100_000, 50),
        (1_000_000, 50),
        (10_000, 100),
        (10_000, 300),
        (10_000, 1000),
    ]
    tables = (paper_design(n, np.random.default_rng(SEED), columns=p).data for n, p in shapes)
    _table("The search as the data grow", [(search, data) for data in tables])


def startup() -> None:
    commands = {
        "import pandas": [sys.executable, "-c", "import pandas"],
        "import pycausal_iv": [sys.executable, "-c", "import pycausal_iv"],
        "pycausal-iv --help": ["pycausal-iv", "--help"],
    }
    for name, command in commands.items():
        print(f"{name}: {seconds(subprocess.check_output, command, repeats=5):.3f} s")
