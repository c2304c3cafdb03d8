"""The commands that estimate effects."""

from typing import Annotated, Any

import typer

import pycausal_iv as civ
from pycausal_iv.cli import shared
from pycausal_iv.cli.shared import option
from pycausal_iv.comparison.registry import METHODS, load_method

Treatment = Annotated[str, option("The treatment's column.")]
Outcome = Annotated[str, option("The outcome's column.")]
Covariates = Annotated[
    list[str] | None, option("A covariate; repeat for more. Default: all other columns.")
]
Instruments = Annotated[
    list[str] | None, option("An instrument you vouch for; repeat for more. Default: search.")
]
NotInstruments = Annotated[
    list[str] | None, option("A covariate that may only be a control; repeat for more.")
]
Cluster = Annotated[str | None, option("A column that groups dependent rows.")]
Weights = Annotated[str | None, option("A column of sampling weights.")]
Level = Annotated[float, typer.Option(help="The confidence set's coverage.")]


def estimate(
    file: shared.File,
    treatment: Treatment,
    outcome: Outcome,
    covariate: Covariates = None,
    instrument: Instruments = None,
    not_instrument: NotInstruments = None,
    method: Annotated[str, typer.Option(help=f"One of {', '.join(METHODS)}.")] = "auto",
    setting: shared.Settings = None,
    cluster: Cluster = None,
    weights: Weights = None,
    level: Level = 0.95,
    device: Annotated[str | None, option("Where a network trains, such as cuda.")] = None,
    seed: shared.Seed = 0,
    delimiter: shared.Delimiter = None,
    decimal: shared.Decimal = None,
    encoding: shared.Encoding = "utf-8",
    as_json: shared.Json = False,
) -> None:
    """Estimate a treatment's effect, searching for instruments unless you name some."""
    with shared.errors_exit():
        options: dict[str, Any] = shared.settings(setting) | (
            {} if device is None else {"device": device}
        )
        load_method(METHODS, method, options)
        effect = civ.estimate_effect(
            civ.read_table(file, delimiter=delimiter, decimal=decimal, encoding=encoding),
            treatment=treatment,
            outcome=outcome,
            covariates=covariate or None,
            instruments=instrument,
            not_instruments=not_instrument,
            method=method,
            cluster=cluster,
            weights=weights,
            level=level,
            seed=seed,
            **options,
        )
    typer.echo(shared.json_text(effect) if as_json else effect.summary())


def compare(
    file: shared.File,
    treatment: Treatment,
    outcome: Outcome,
    covariate: Covariates = None,
    instrument: Instruments = None,
    not_instrument: NotInstruments = None,
    method: shared.Methods = None,
    setting: shared.MethodSettings = None,
    cluster: Cluster = None,
    weights: Weights = None,
    level: Level = 0.95,
    seed: shared.Seed = 0,
    timeout: shared.Timeout = None,
    jobs: shared.Jobs = -1,
    delimiter: shared.Delimiter = None,
    decimal: shared.Decimal = None,
    encoding: shared.Encoding = "utf-8",
    as_json: shared.Json = False,
) -> None:
    """Estimate one effect by several methods, on the same rows."""
    with shared.errors_exit():
        comparison = civ.compare(
            civ.read_table(file, delimiter=delimiter, decimal=decimal, encoding=encoding),
            treatment=treatment,
            outcome=outcome,
            covariates=covariate or None,
            instruments=instrument,
            not_instruments=not_instrument,
            methods=method or None,
            options=shared.settings_by_method(setting),
            cluster=cluster,
            weights=weights,
            level=level,
            seed=seed,
            timeout=timeout,
            n_jobs=jobs,
        )
    typer.echo(shared.json_text(comparison) if as_json else comparison.summary())
