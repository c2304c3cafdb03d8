"""The package as users get it: outside the checkout, with and without R."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SOURCES = ["pycausal_iv", "r_bridge", "R"]
FILES = ["pyproject.toml", "README.md", "LICENSE"]


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wheel(source):
    run(sys.executable, "-m", "build", source)  # by way of the source archive
    return next((source / "dist").glob("*.whl"))


def git_url(source):
    git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Test"]):
        run(*git, *step)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("route", [wheel, git_url])
def test_the_main_job_runs_with_and_without_r(route, table, tmp_path):
    source, home = tmp_path / "source", tmp_path / "home"
    for name in SOURCES:
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in FILES:
        shutil.copy(ROOT / name, source)
    venv.create(home, symlinks=True)
    # It borrows the dependencies, but not the .pth file that points to the checkout.
    (next(home.glob("lib/*/site-packages")) / "borrowed.pth").write_text(
        sysconfig.get_path("purelib")
    )
    run(
        home / "bin/python",
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--ignore-installed",
        route(source),
    )
    shutil.rmtree(source)

    table.to_csv(tmp_path / "data.csv")
    with_r = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    with_r["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    without_r = with_r | {"PATH": str(home / "bin"), "R_HOME": ""}

    def command(name, arguments, env):
        roles = "data.csv --treatment w --outcome y --instrument z --method tsls --method r_ivreg"
        return run(
            home / "bin/pycausal-iv", name, *f"{roles} {arguments}".split(), cwd=tmp_path, env=env
        )

    where = run(
        home / "bin/python",
        "-c",
        "import r_bridge.locations as x; print(x.SHIMS)",
        cwd=tmp_path,
        env=with_r,
    )
    assert Path(where.strip()).is_relative_to(home)
    ours, theirs = json.loads(command("compare", "--json", with_r))["table"]
    assert theirs["estimate"] == pytest.approx(ours["estimate"])
    command("report", "", without_r)
    page = (tmp_path / "report.html").read_text()
    assert f"{ours['estimate']:.4g}" in page
    assert "R was not found" in page


def test_run_builds_a_plain_venv_where_there_is_no_conda(tmp_path):
    """A stand-in project spares the gigabytes that torch takes from PyPI."""
    tools, project = tmp_path / "tools", tmp_path / "my project"
    tools.mkdir()
    for name in ("bash", "dirname", "cat", "cksum", "rm", "sed"):
        (tools / name).symlink_to(shutil.which(name))
    (tools / "python3").symlink_to(sys.executable)
    (project / "tiny").mkdir(parents=True)
    (project / "tiny/__init__.py").write_text("ANSWER = 42\n")
    for name in ("run", "environment.yml"):
        shutil.copy(ROOT / name, project)
    build_system = (ROOT / "pyproject.toml").read_text().partition("[project]")[0]
    (project / "pyproject.toml").write_text(
        f'{build_system}[project]\nname = "tiny"\nversion = "1"\noptional-dependencies.dev = []\n'
    )
    script = "import sys, tiny; print(tiny.ANSWER, sys.prefix)"
    options = {
        "env": os.environ | {"PATH": str(tools), "PYCAUSAL_IV_SETUP_R": "0"},
        "cwd": tmp_path,
    }
    assert run(project / "run", "python", "-c", script, **options) == f"42 {project / '.venv'}\n"
    built = (project / ".venv/pyvenv.cfg").stat().st_mtime_ns
    run(project / "run", "python", "-c", script, **options)
    assert (project / ".venv/pyvenv.cfg").stat().st_mtime_ns == built
