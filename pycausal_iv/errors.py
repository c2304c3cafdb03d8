"""The errors and warnings that callers are expected to catch."""

from collections.abc import Iterable


class DataError(ValueError):
    """Bad input. The message names the column, the cause and the remedy."""


class DataWarning(UserWarning):
    """Rows or columns were left out. The result's `notes` say the same."""


def quoted(names: Iterable[object], *, limit: int = 8) -> str:
    """List names or values for a message: 'a', 'b' and 'c'."""
    items = [repr(name) for name in names]
    if len(items) > limit:
        items = [*items[:limit], f"{len(items) - limit} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
