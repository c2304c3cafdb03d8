"""Let commands share sets of options."""

from collections.abc import Callable
from dataclasses import is_dataclass
from functools import wraps
from inspect import Signature, signature
from typing import Any


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Typer sees the fields of each dataclass parameter, and the command gets the dataclass."""
    own = signature(command).parameters
    groups: dict[str, Any] = {n: p.annotation for n, p in own.items() if is_dataclass(p.annotation)}
    flat = [
        part.replace(kind=part.KEYWORD_ONLY)
        for name, parameter in own.items()
        for part in (signature(groups[name]).parameters.values() if name in groups else [parameter])
    ]

    @wraps(command)
    def grouped(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{key: given.pop(key) for key in signature(group).parameters})
        command(**given)

    vars(grouped)["__signature__"] = Signature(flat)
    grouped.__annotations__ = {part.name: part.annotation for part in flat}
    return grouped
