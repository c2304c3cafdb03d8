"""The command that runs a simulation study."""

from pathlib import Path
from typing import Annotated

import typer

import pycausal_iv as civ
from pycausal_iv.cli import options
from pycausal_iv.cli.options import Texts, option
from pycausal_iv.cli.running import Output, computed, errors_exit


def study(
    *,
    designs: Annotated[
        list[str], typer.Argument(help="Such as paper, or your own as module:function.")
    ],
    size: Annotated[
        list[int] | None, option("A number of rows; repeatable. Default: 2000.")
    ] = None,
    draws: Annotated[int, typer.Option(help="The draws of each design and size.")] = 100,
    method: Annotated[Texts, option("A method; repeatable. Default: auto.")] = None,
    told: Annotated[Texts, option("A method that is given the true instruments.")] = None,
    setting: options.MethodSettings = None,
    level: options.Level = 0.95,
    path: Annotated[Path | None, option("A file that keeps each fit, to resume from.")] = None,
    timeout: options.Timeout = None,
    jobs: options.Jobs = -1,
    scheduler: options.Scheduler = None,
    output: Output,
) -> None:
    """Measure the methods' error and coverage on simulated data."""

    def work() -> object:
        return civ.run_study(
            designs,
            sizes=size or 2000,
            seeds=draws,
            methods=method or "auto",
            told=told or (),
            options=options.settings_by_method(setting),
            level=level,
            path=path,
            timeout=timeout,
            n_jobs=jobs,
        )

    with errors_exit():
        output.check(path)
        output.show(computed(work, scheduler))
