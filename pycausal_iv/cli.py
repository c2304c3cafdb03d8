"""The `pycausal-iv` command."""

import json
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

import pycausal_iv as civ
from pycausal_iv.comparison.registry import GRAPH_METHODS, METHODS

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _option(text: str, *names: str) -> typer.models.OptionInfo:
    return typer.Option(*names, help=text, show_default=False)


File = Annotated[Path, typer.Argument(help="A table, as delimited text or Parquet.")]
Seed = Annotated[int, typer.Option(help="Fixes everything random.")]
Delimiter = Annotated[str | None, _option("The character between columns, or 'tab'.")]
Decimal = Annotated[str | None, _option("The decimal mark: '.' or ','.")]
Encoding = Annotated[str, typer.Option(help="The file's text encoding.")]
Json = Annotated[bool, _option("Print strict JSON in place of a summary.", "--json")]


@app.callback()
def main() -> None:
    """Causal effects and graphs under hidden confounding."""


@app.command()
def estimate(
    file: File,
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
    device: Annotated[str | None, _option("Where DIV.VAE trains, such as cuda.")] = None,
    seed: Seed = 0,
    delimiter: Delimiter = None,
    decimal: Decimal = None,
    encoding: Encoding = "utf-8",
    as_json: Json = False,
) -> None:
    """Estimate a treatment's effect, searching for instruments unless you name some."""
    options: dict[str, Any] = {} if device is None else {"device": device}
    with _bad_input_exits():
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
    typer.echo(_json(effect) if as_json else effect.summary())


@app.command()
def discover(
    file: File,
    method: Annotated[
        str, typer.Option(help=f"One of {', '.join(GRAPH_METHODS)}.")
    ] = "residual_em",
    column: Annotated[
        list[str] | None, _option("A variable; repeat for more. Default: all.")
    ] = None,
    sink: Annotated[list[str] | None, _option("A column that causes no other; repeatable.")] = None,
    source: Annotated[
        list[str] | None, _option("A column that no other causes; repeatable.")
    ] = None,
    require: Annotated[list[str] | None, _option("An edge that must be there, as 'a->b'.")] = None,
    forbid: Annotated[list[str] | None, _option("An edge that must not be there.")] = None,
    max_parents: Annotated[int | None, _option("The most parents that a column may have.")] = None,
    n_latents: Annotated[
        int | None, _option("How many hidden causes. Default: the data decide.")
    ] = None,
    bootstrap: Annotated[int | None, _option("Resamples behind each edge's strength.")] = None,
    seed: Seed = 0,
    delimiter: Delimiter = None,
    decimal: Decimal = None,
    encoding: Encoding = "utf-8",
    as_json: Json = False,
    dot: Annotated[bool, _option("Print the graph for Graphviz.", "--dot")] = False,
    dagitty: Annotated[bool, _option("Print the graph for dagitty.", "--dagitty")] = False,
) -> None:
    """Learn a causal graph over the columns, with its hidden confounders."""
    with _bad_input_exits():
        if as_json + dot + dagitty > 1:
            raise civ.DataError("Choose one of --json, --dot and --dagitty.")
        graph = civ.discover_graph(
            civ.read_table(file, delimiter=delimiter, decimal=decimal, encoding=encoding),
            method,
            columns=column or None,
            sinks=sink,
            sources=source,
            required=[_edge(text) for text in require or ()],
            forbidden=[_edge(text) for text in forbid or ()],
            max_parents=max_parents,
            n_latents=n_latents,
            bootstrap=bootstrap,
            seed=seed,
        )
        if dot or dagitty:
            typer.echo(graph.to_dot() if dot else graph.to_dagitty(), nl=False)
        else:
            typer.echo(_json(graph) if as_json else graph.summary(edges=None))


@contextmanager
def _bad_input_exits() -> Iterator[None]:
    """Send notes on the data to standard error, and turn a `DataError` into exit status 2."""
    with warnings.catch_warnings():
        warnings.simplefilter("always", civ.DataWarning)
        warnings.showwarning = lambda message, *_, **__: typer.echo(f"Note: {message}", err=True)
        try:
            yield
        except civ.DataError as error:
            typer.echo(f"Error: {error}", err=True)
            raise typer.Exit(2) from None


def _edge(text: str) -> tuple[str, str]:
    source, arrow, target = text.partition("->")
    if not arrow:
        raise civ.DataError(f"{text!r} is not an edge. Write it in quotes, as 'source->target'.")
    return source.strip(), target.strip()


def _json(result: civ.Effect | civ.Graph) -> str:
    return json.dumps(result.to_dict(), indent=2, allow_nan=False)
