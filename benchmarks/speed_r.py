"""What it costs to reach R: whole fits against plain Rscript, and a frame against pandas2ri."""

import subprocess
import tempfile
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from timing import SEED, seconds

import pycausal_iv as civ
import r_bridge
from r_bridge.locations import rscript

# Each script times the fit alone, not starting R, loading the package or reading the file.
FOREST = """
x <- d[setdiff(names(d), c("w", "y", "S"))]
f <- grf::instrumental_forest(x, d$y, d$w, d$S, seed = 0, num.threads = {threads})
p <- predict(f, estimate.variance = TRUE, num.threads = {threads})
"""
CLIMB = 'f <- bnlearn::hc(d, score = "bic-g")'


def in_rscript(data: pd.DataFrame, package: str, code: str, folder: Path) -> float:
    data.astype(float).to_csv(folder / "data.csv", index=False)
    (folder / "fit.R").write_text(
        f'd <- read.csv("data.csv"); invisible(loadNamespace("{package}"))\n'
        f'cat(system.time({{ {code} }})[["elapsed"]])'
    )
    return float(subprocess.check_output([rscript(), "fit.R"], cwd=folder))


def fits(folder: Path) -> None:
    effects = civ.simulate.draw("paper", n=2000, seed=SEED).data
    graph = civ.simulate.draw_graph(p=100, n=1000, seed=SEED).data
    cases = {
        "grf": (
            effects,
            FOREST.format(threads=joblib.cpu_count()),
            lambda: civ.estimate_effect(effects, "w", "y", instruments="S", method="r_grf"),
        ),
        "bnlearn": (graph, CLIMB, lambda: civ.discover_graph(graph, "r_bnlearn")),
    }
    civ.discover_graph(graph.iloc[:, :3], "r_bnlearn")  # starts R and loads our compiled code
    for package, (data, code, call) in cases.items():
        r_bridge.call("nothing", {}, packages=[package])
        pairs = [
            (seconds(call, repeats=1), in_rscript(data, package, code, folder)) for _ in range(2)
        ]
        ours, theirs = np.min(pairs, axis=0)
        print(f"{package}: {ours:.2f} s, against {theirs:.2f} s in Rscript: {ours / theirs:.3f}x")


def transfer(folder: Path) -> None:
    from rpy2 import robjects
    from rpy2.robjects import pandas2ri

    frame = pd.DataFrame(np.random.default_rng(SEED).normal(size=(1_000_000, 20))).add_prefix("v")
    shim = folder / "receive.R"
    shim.write_text("run <- function(columns) list(shape = dim(list2DF(columns)))")

    def send() -> None:
        columns = {name: column.to_numpy() for name, column in frame.items()}
        assert tuple(r_bridge.call(shim, {"columns": columns}).values["shape"]) == frame.shape

    def convert() -> None:
        with (robjects.default_converter + pandas2ri.converter).context() as converter:
            converter.py2rpy(frame)

    ours, theirs = seconds(send), seconds(convert, repeats=1)
    print(f"frame: {ours:.2f} s, against {theirs:.2f} s by pandas2ri: {theirs / ours:.0f}x faster")


def bridge() -> None:
    with tempfile.TemporaryDirectory() as name:
        fits(Path(name))
        transfer(Path(name))
