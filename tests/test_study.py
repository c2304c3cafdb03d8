import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from typer.testing import CliRunner

import pycausal_iv as civ
from pycausal_iv.cli import app

SMALL = {"designs": ["plain", "none"], "sizes": [300, 600], "methods": ["auto", "ols"], "n_jobs": 1}


def timeless(study):
    return study.draws.drop(columns="seconds")


def test_the_table_is_what_fitting_each_draw_by_hand_gives():
    study = civ.run_study("plain", sizes=500, seeds=[3, 4, 9], methods=(), told="tsls", n_jobs=1)
    draws = [civ.simulate.draw("plain", n=500, seed=seed) for seed in (3, 4, 9)]
    fits = [
        civ.estimate_effect(d.data, "w", "y", instruments=d.instruments, method="tsls")
        for d in draws
    ]
    truth, (row,) = draws[0].effect, study.table.itertuples()
    assert (row.method, row.draws, row.supported) == ("tsls (told)", 3, 1)
    assert row.error == pytest.approx(np.mean([abs(f.estimate / truth - 1) for f in fits]))
    assert row.coverage == np.mean([truth in f.confidence_set for f in fits])
    assert row.width == pytest.approx(np.median([f.confidence_set.width for f in fits]))


def test_a_method_sees_nothing_of_the_truth():
    seen = []

    def spy(data, **roles):
        seen.append((list(data), roles["instruments"]))
        return 0.0

    civ.run_study("plain", sizes=300, seeds=1, methods=spy, n_jobs=1)
    assert seen == [(list(civ.simulate.draw("plain", n=300).data), None)]


def test_a_study_resumes_after_a_half_written_line(tmp_path):
    path = tmp_path / "study.jsonl"
    first = civ.run_study(**SMALL, seeds=2, path=path)
    path.write_bytes(path.read_bytes()[:-20])
    resumed = civ.run_study(**SMALL, seeds=3, path=path)
    assert_frame_equal(timeless(resumed), timeless(civ.run_study(**SMALL, seeds=3)))
    assert len(path.read_text().splitlines()) == 1 + 24
    assert len(set(first.draws.seconds) & set(resumed.draws.seconds)) == 15


def test_fits_from_other_settings_and_other_files_are_left_alone(tmp_path):
    civ.run_study(**SMALL, seeds=1, path=tmp_path / "study.jsonl")
    (tmp_path / "data.csv").write_text("a,b\n1,2")
    for name, message in (("study.jsonl", "other code or settings"), ("data.csv", "not a study")):
        before = (tmp_path / name).read_bytes()
        with pytest.raises(civ.DataError, match=message):
            civ.run_study(**SMALL, seeds=1, level=0.9, path=tmp_path / name)
        assert (tmp_path / name).read_bytes() == before


def constant(value):
    return lambda data: value


def leaking(size):
    def design(n, rng):
        truth = civ.simulate.DESIGNS["plain"](n, rng)
        return replace(truth, effect=truth.effect + size * (n > 200))

    return design


@pytest.mark.parametrize(
    ("role", "before", "after"),
    [
        ("methods", lambda d: d.y.mean() + d.w.mean(), lambda d: d.y.mean() - d.w.mean()),
        ("methods", constant(1.0), constant(5.0)),
        ("methods", lambda d, *, c=1.0: c, lambda d, *, c=5.0: c),
        ("designs", leaking(0), leaking(1)),
    ],
)
def test_an_edited_function_is_noticed(tmp_path, role, before, after):
    settings = SMALL | {"seeds": 1, "path": tmp_path / "study.jsonl"}
    for _ in range(2):
        civ.run_study(**settings | {role: {"mine": before}})
    with pytest.raises(civ.DataError, match="other code or settings"):
        civ.run_study(**settings | {role: {"mine": after}})


def test_a_design_of_ones_own_and_a_method_that_fails():
    def lottery(n, rng):
        z, u = rng.normal(size=(2, n))
        data = pd.DataFrame(
            {"ticket": z, "w": z + u, "y": 3 * (z + u) + 2 * u + rng.normal(size=n)}
        )
        return civ.simulate.Simulation(data=data, effect=3, instruments=("ticket",))

    methods = {"ols": "ols", "broken": lambda data: 1 / 0}
    study = civ.run_study(lottery, seeds=20, methods=methods, told="tsls", n_jobs=1)
    table = study.table.set_index("method")
    assert table.bias[["ols", "tsls (told)"]].tolist() == pytest.approx([2, 0], abs=0.05)
    assert table.no_result.tolist() == [0, 1, 0]
    assert "broken: failed in 20 draw(s). ZeroDivisionError" in study.summary()


def test_a_design_on_ones_own_covariates(table):
    design = civ.simulate.on_covariates(table[["z", "x", "group"]], "z", effect=0.7, confounding=2)
    study = civ.run_study({"mine": design}, seeds=20, methods="ols", told="auto", n_jobs=1)
    regression, told = study.table.coverage
    assert regression < 0.2 < 0.8 <= told
    assert set(study.draws.truth) == {0.7}


def test_the_command():
    line = "study plain --size 300 --draws 2 --method ols --told tsls --jobs 1 --json"
    printed = json.loads(CliRunner().invoke(app, line.split()).stdout, parse_constant=pytest.fail)
    assert [(row["method"], row["draws"]) for row in printed["table"]] == [
        ("ols", 2),
        ("tsls (told)", 2),
    ]
