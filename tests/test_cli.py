import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

import pycausal_iv as civ
from pycausal_iv.cli import app


@pytest.fixture
def run(tmp_path):
    def invoke(data, *arguments, **saving):
        data.to_csv(tmp_path / "data.csv", index=False, **saving)
        roles = ["--treatment", "w", "--outcome", "y"]
        return CliRunner().invoke(
            app, ["estimate", str(tmp_path / "data.csv"), *roles, *map(str, arguments)]
        )

    return invoke


def strict(text):
    return json.loads(text, parse_constant=pytest.fail)


def test_json_has_the_same_numbers_as_python(run, table):
    result = run(table, "--instrument", "z", "--method", "tsls", "--json", sep=";", decimal=",")
    effect = civ.estimate_effect(table, "w", "y", instruments="z", method="tsls")
    printed = strict(result.stdout)
    assert printed["estimate"] == pytest.approx(effect.estimate)
    assert printed["confidence_set"]["intervals"] == [
        pytest.approx(effect.confidence_set.intervals[0])
    ]
    assert (printed["status"], printed["instruments"], printed["n_rows"]) == (
        "supported",
        ["z"],
        600,
    )
    assert [row["column"] for row in printed["candidates"]] == ["z", "x", "group"]


def test_json_is_strict_when_nothing_is_identified(run, table):
    printed = strict(run(table[["w", "y"]], "--json").stdout)
    assert (printed["status"], printed["estimate"]) == ("no_instrument", None)
    assert printed["confidence_set"]["intervals"] == [[None, None]]


def test_the_summary_is_readable_and_notes_go_to_standard_error(run):
    data = civ.simulate.draw("paper", seed=3).data
    result = run(data.assign(X1=data.X1.mask(data.index < 3)))
    assert "Status       supported" in result.stdout
    assert "Instruments  S, X5" in result.stdout
    assert result.stderr.startswith("Note: Dropped 3 of 10,000 rows")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["--instrument", "zz"], "Did you mean 'z'"), (["--method", "x"], "no method 'x'")],
)
def test_bad_input_exits_2_with_no_traceback(run, table, arguments, message):
    result = run(table, *arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
    assert "Traceback" not in result.stderr


def test_probes_and_saving(run, table, tmp_path):
    data = table.assign(before=table.x**2)
    probes = ["--placebo", "before", "--effect-modifier", "group"]
    printed = strict(
        run(data, "--instrument", "z", *probes, "--json", "--save", tmp_path / "fit").stdout
    )
    assert (len(printed["placebos"]), len(printed["subgroups"])) == (1, 3)
    assert civ.load(tmp_path / "fit").to_dict() == printed


@pytest.mark.parametrize(
    ("code", "others"),
    [
        (
            "from pycausal_iv.cli import app; app(['report', '--help'], standalone_mode=False)",
            {"numpy"},
        ),
        (
            "import pycausal_iv as c; c.estimate_effect(c.simulate.draw(n=500).data, 'w', 'y')",
            set(),
        ),
    ],
)
def test_heavy_libraries_load_only_when_needed(code, others):
    heavy = {"torch", "pyro", "econml", "numba", "rpy2", "matplotlib", "sklearn", *others}
    script = f"{code}; import sys; print({heavy} & set(sys.modules))"
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert done.stdout.splitlines()[-1] == "set()"
