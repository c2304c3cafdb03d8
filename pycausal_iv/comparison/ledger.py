"""The file in which a study keeps its fits: a line of JSON that names the format, then one each."""

import json
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import IO, Any

from pycausal_iv.errors import DataError

Cell = tuple[str, int, int, str]
KEYS = ("design", "n", "seed", "method")
HEADER = {"format": "pycausal-iv study", "version": 1}
# These say more about the machine than about the method, so they are tried again.
PASSING = ("timed_out", "not_installed", "failed")


class Ledger:
    """`setups` has a fingerprint for each design and method, so that stale fits are noticed."""

    def __init__(
        self, path: str | PathLike[str] | None, setups: Mapping[tuple[str, str], str]
    ) -> None:
        self.rows: dict[Cell, dict[str, Any]] = {}
        self._setups = setups
        self._file: IO[bytes] | None = None
        if path is None:
            return
        try:
            self._file = Path(path).open("a+b", buffering=0)  # noqa: SIM115
        except OSError as error:
            raise DataError(
                f"The study cannot be kept in {str(path)!r}: {error.strerror}."
            ) from None
        try:
            self._resume(self._file, str(path))
        except BaseException:
            self.close()
            raise

    def add(self, cell: Cell, row: dict[str, Any]) -> None:
        self.rows[cell] = row
        if self._file and row["status"] not in PASSING:
            setup = self._setups[cell[0], cell[3]]
            self._write(dict(zip(KEYS, cell, strict=True)) | {"setup": setup} | row)

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _write(self, record: Mapping[str, Any]) -> None:
        if self._file:
            self._file.write(json.dumps(record, allow_nan=False).encode() + b"\n")

    def _resume(self, file: IO[bytes], name: str) -> None:
        file.seek(0)
        content = file.read()
        if not content:
            return self._write(HEADER)
        *lines, unfinished = content.split(b"\n")
        try:
            header, *records = map(json.loads, lines)
            if header != HEADER:
                raise ValueError
            for record in records:
                cell, setup = tuple(record.pop(key) for key in KEYS), record.pop("setup")
                if self._setups.get((cell[0], cell[3]), setup) != setup:
                    raise _Stale(*cell)
                self.rows[cell] = record
        except _Stale as stale:
            raise DataError(
                f"{name!r} holds fits of {stale.args[3]!r} on {stale.args[0]!r} from other code or "
                "settings. Give a new path, or a new label to what changed."
            ) from None
        except (ValueError, KeyError, TypeError, AttributeError):
            raise DataError(
                f"{name!r} is not a study that this version can resume: it is another file, is "
                "damaged, or comes from a later version. Give a new path."
            ) from None
        if unfinished:
            file.truncate(len(content) - len(unfinished))


class _Stale(Exception):
    pass
