"""The `pycausal-iv` command."""

import json
import warnings
from pathlib import Path
from typing import Annotated

import typer

import pycausal_iv as civ
from pycausal_iv.compare.registry import METHODS

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.callback()
def main() -> None:
    """Causal effects under hidden confounding."""


def _option(text: str, *names: str) -> typer.models.OptionInfo:
    return typer.Option(*names, help=text, show_default=False)


@app.command()
def estimate(
    file: Annotated[Path, typer.Argument(help="A table, as delimited text or Parquet.")],
    treatment: Annotated[str, _option("The treatment's column.")],
    outcome: Annotated[str, _option("The outcome's column.")],
    covariate: Annotated[
        list[str] | None, _option("A covariate; repeat for more. Default: all other columns.")
    ] = None,
    instrument: Annotated[
        list[str] | None, _option("An instrument you vouch for; repeat for more. Default: search.")
    ] = None,
    not_instrument: Annotated[
        list[str] | None, _option("A covariate that may only be a control; repeat for more.")
    ] = None,
    method: Annotated[str, typer.Option(help=f"One of {', '.join(METHODS)}.")] = "auto",
    cluster: Annotated[str | None, _option("A column that groups dependent rows.")] = None,
    weights: Annotated[str | None, _option("A column of sampling weights.")] = None,
    level: Annotated[float, typer.Option(help="The confidence set's coverage.")] = 0.95,
    seed: Annotated[int, typer.Option(help="Fixes folds and training.")] = 0,
    device: Annotated[str | None, _option("Where DIV.VAE trains, such as cuda.")] = None,
    delimiter: Annotated[str | None, _option("The character between columns, or 'tab'.")] = None,
    decimal: Annotated[str | None, _option("The decimal mark: '.' or ','.")] = None,
    encoding: Annotated[str, typer.Option(help="The file's text encoding.")] = "utf-8",
    as_json: Annotated[bool, _option("Print strict JSON in place of a summary.", "--json")] = False,
) -> None:
    """Estimate a treatment's effect, searching for instruments unless you name some."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", civ.DataWarning)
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
                **({"device": device} if device and method.startswith("divvae") else {}),
            )
    except civ.DataError as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(2) from None
    for note in effect.notes:
        typer.echo(f"Note: {note}", err=True)
    typer.echo(json.dumps(effect.to_dict(), indent=2, allow_nan=False) if as_json else effect)
