"""The commands that learn graphs."""

from pathlib import Path
from typing import Annotated

import typer

import pycausal_iv as civ
from pycausal_iv.cli import shared
from pycausal_iv.cli.shared import option
from pycausal_iv.comparison.registry import GRAPH_METHODS, load_method

Columns = Annotated[list[str] | None, option("A variable; repeat for more. Default: all.")]
Sinks = Annotated[list[str] | None, option("A column that causes no other; repeatable.")]
Sources = Annotated[list[str] | None, option("A column that no other causes; repeatable.")]
Required = Annotated[list[str] | None, option("An edge that must be there, as 'a->b'.")]
Forbidden = Annotated[list[str] | None, option("An edge that must not be there.")]
MaxParents = Annotated[int | None, option("The most parents that a column may have.")]


def discover(
    file: shared.File,
    method: Annotated[
        str, typer.Option(help=f"One of {', '.join(GRAPH_METHODS)}.")
    ] = "residual_em",
    setting: shared.Settings = None,
    column: Columns = None,
    sink: Sinks = None,
    source: Sources = None,
    require: Required = None,
    forbid: Forbidden = None,
    max_parents: MaxParents = None,
    n_latents: Annotated[
        int | None, option("How many hidden causes. Default: the data decide.")
    ] = None,
    bootstrap: Annotated[int | None, option("Resamples behind each edge's strength.")] = None,
    straighten: Annotated[
        bool | None, option("Put skewed columns on normal scores. Default: except in R methods.")
    ] = None,
    seed: shared.Seed = 0,
    delimiter: shared.Delimiter = None,
    decimal: shared.Decimal = None,
    encoding: shared.Encoding = "utf-8",
    as_json: shared.Json = False,
    dot: Annotated[bool, option("Print the graph for Graphviz.", "--dot")] = False,
    dagitty: Annotated[bool, option("Print the graph for dagitty.", "--dagitty")] = False,
) -> None:
    """Learn a causal graph over the columns, with its hidden confounders."""
    with shared.errors_exit():
        if as_json + dot + dagitty > 1:
            raise civ.DataError("Choose one of --json, --dot and --dagitty.")
        options = shared.settings(setting)
        load_method(GRAPH_METHODS, method, options)
        graph = civ.discover_graph(
            civ.read_table(file, delimiter=delimiter, decimal=decimal, encoding=encoding),
            method,
            columns=column or None,
            sinks=sink,
            sources=source,
            required=_edges(require),
            forbidden=_edges(forbid),
            max_parents=max_parents,
            n_latents=n_latents,
            bootstrap=bootstrap,
            straighten=straighten,
            seed=seed,
            **options,
        )
        if dot or dagitty:
            typer.echo(graph.to_dot() if dot else graph.to_dagitty(), nl=False)
        else:
            typer.echo(shared.json_text(graph) if as_json else graph.summary(edges=None))


def compare_graphs(
    file: shared.File,
    truth: Annotated[Path | None, option("A table of true edges: source and target.")] = None,
    method: shared.Methods = None,
    setting: shared.MethodSettings = None,
    column: Columns = None,
    sink: Sinks = None,
    source: Sources = None,
    require: Required = None,
    forbid: Forbidden = None,
    max_parents: MaxParents = None,
    seed: shared.Seed = 0,
    timeout: shared.Timeout = None,
    jobs: shared.Jobs = -1,
    delimiter: shared.Delimiter = None,
    decimal: shared.Decimal = None,
    encoding: shared.Encoding = "utf-8",
    as_json: shared.Json = False,
) -> None:
    """Learn a graph by several methods, and score each against the truth if you have one."""
    with shared.errors_exit():
        comparison = civ.compare_graphs(
            civ.read_table(file, delimiter=delimiter, decimal=decimal, encoding=encoding),
            None if truth is None else civ.read_table(truth, encoding=encoding),
            methods=method or None,
            options=shared.settings_by_method(setting),
            columns=column or None,
            sinks=sink,
            sources=source,
            required=_edges(require),
            forbidden=_edges(forbid),
            max_parents=max_parents,
            seed=seed,
            timeout=timeout,
            n_jobs=jobs,
        )
    typer.echo(shared.json_text(comparison) if as_json else comparison.summary())


def _edges(texts: list[str] | None) -> list[tuple[str, str]]:
    edges = []
    for text in texts or ():
        source, arrow, target = text.partition("->")
        if not arrow:
            raise civ.DataError(
                f"{text!r} is not an edge. Write it in quotes, as 'source->target'."
            )
        edges.append((source.strip(), target.strip()))
    return edges
