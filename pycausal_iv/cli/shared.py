"""The options, output and exit statuses that the commands share."""

import json
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Any

import typer

import pycausal_iv as civ


def option(text: str, *names: str) -> typer.models.OptionInfo:
    return typer.Option(*names, help=text, show_default=False)


File = Annotated[Path, typer.Argument(help="A table, as delimited text or Parquet.")]
Seed = Annotated[int, typer.Option(help="Fixes everything random.")]
Delimiter = Annotated[str | None, option("The character between columns, or 'tab'.")]
Decimal = Annotated[str | None, option("The decimal mark: '.' or ','.")]
Encoding = Annotated[str, typer.Option(help="The file's text encoding.")]
Json = Annotated[bool, option("Print strict JSON in place of a summary.", "--json")]
Settings = Annotated[list[str] | None, option("A setting of the method, as name=value.", "--set")]
Methods = Annotated[
    list[str] | None, option("A method, or your own as module:function; repeatable. Default: all.")
]
MethodSettings = Annotated[
    list[str] | None, option("A setting of one method, as method.name=value.", "--set")
]
Timeout = Annotated[float | None, option("Seconds after which a method is stopped.")]
Jobs = Annotated[int, typer.Option(help="How many run at once; -1 is one on each core.")]


@contextmanager
def errors_exit() -> Iterator[None]:
    """Send notes to standard error. Bad input exits with 2, and trouble in R with 1."""
    with warnings.catch_warnings():
        warnings.simplefilter("always", civ.DataWarning)
        warnings.showwarning = lambda message, *_, **__: typer.echo(f"Note: {message}", err=True)
        try:
            yield
        except (civ.DataError, civ.RError, TimeoutError) as error:
            typer.echo(f"Error: {error}", err=True)
            raise typer.Exit(2 if isinstance(error, civ.DataError) else 1) from None


def settings(texts: list[str] | None) -> dict[str, Any]:
    """Values are numbers, true or false where they read as those, and otherwise text."""
    found = {}
    for text in texts or ():
        name, equals, value = map(str.strip, text.partition("="))
        if not equals:
            raise civ.DataError(f"{text!r} is not a setting. Write it as name=value.")
        found[name] = value
        with suppress(ValueError):
            found[name] = json.loads(value.lower())
    return found


def settings_by_method(texts: list[str] | None) -> dict[str, dict[str, Any]]:
    found: dict[str, dict[str, Any]] = {}
    for key, value in settings(texts).items():
        method, dot, name = key.rpartition(".")
        if not dot:
            raise civ.DataError(f"Say which method {key!r} is for, as in r_grf.trees=500.")
        found.setdefault(method, {})[name] = value
    return found


def json_text(result: Any) -> str:
    return json.dumps(result.to_dict(), indent=2, allow_nan=False)
