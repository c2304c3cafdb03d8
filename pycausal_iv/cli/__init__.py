"""The `pycausal-iv` command."""

import typer

from pycausal_iv.cli import effects, graphs, r

app = typer.Typer(
    help="Causal effects and graphs under hidden confounding.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    effects.estimate,
    effects.compare,
    graphs.discover,
    graphs.compare_graphs,
    r.doctor,
    r.setup_r,
):
    app.command()(command)
