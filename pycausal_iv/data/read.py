"""Read a data file into a frame, or say what is wrong with it."""

from __future__ import annotations

import io
import os
import unicodedata
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

from pycausal_iv.errors import DataError, quoted

if TYPE_CHECKING:
    import pandas as pd

TEXT_SUFFIXES = ("", ".csv", ".tsv", ".txt", ".tab", ".dat")
PARQUET_SUFFIXES = (".parquet", ".pq")


def read_table(
    path: str | os.PathLike[str],
    *,
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8",
) -> pd.DataFrame:
    """Read delimited text (optionally gzipped) or Parquet. Bad input raises `DataError`.

    `delimiter` (one character, or "tab") and `decimal` ("." or ",") are worked out from the file
    when left out. In text, a column whose values are all numbers becomes numeric and any other
    stays stripped text. Parquet keeps its stored types and ignores the options.
    """
    if delimiter in ("tab", r"\t"):
        delimiter = "\t"
    if delimiter is not None and (
        len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n\0'
    ):
        raise DataError(f"--delimiter cannot be {delimiter!r}. Give one character, such as ';'.")
    if decimal not in (None, ".", ","):
        raise DataError(f"--decimal cannot be {decimal!r}. Give '.' or ','.")

    file = Path(os.path.expanduser(path))
    try:
        frame = _read(file, delimiter=delimiter, decimal=decimal, encoding=encoding)
    except DataError as error:
        raise DataError(f"{file}: {error}") from None
    except FileNotFoundError:
        raise DataError(f"{file}: There is no such file. Check the name and the folder.") from None
    except OSError as error:
        raise DataError(
            f"{file}: The file cannot be read ({error}). Check its permissions, or export it again."
        ) from None
    if frame.empty:
        raise DataError(f"{file}: The file has no rows of data. Export the table again.")
    return frame


def _read(file: Path, *, delimiter: str | None, decimal: str | None, encoding: str) -> pd.DataFrame:
    if file.is_dir():
        raise DataError("This is a folder. Name one CSV or Parquet file.")
    if file.suffix.lower() in PARQUET_SUFFIXES:
        return _read_parquet(file)
    suffix = Path(file.name.lower().removesuffix(".gz")).suffix
    if suffix not in TEXT_SUFFIXES:
        raise DataError(
            f"Files of type {suffix} cannot be read. Export the table as CSV or Parquet."
        )

    from pycausal_iv.data.read_cells import split_cells
    from pycausal_iv.data.read_numbers import typed_frame

    cells = split_cells(_decode(file, encoding), delimiter=delimiter)
    _require_distinct(cells.table.column_names)
    return typed_frame(cells, decimal=decimal)


def _decode(file: Path, encoding: str) -> str:
    import pyarrow as pa

    remedy = (
        "Export the table as CSV UTF-8, or name its encoding: Excel on Windows writes "
        "--encoding cp1252, and --encoding utf-16 for 'Unicode Text'."
    )
    try:
        with io.TextIOWrapper(pa.input_stream(file), encoding=encoding) as stream:
            text = stream.read()
    except LookupError:
        raise DataError(f"There is no text encoding called {encoding!r}. {remedy}") from None
    except UnicodeError:
        raise DataError(f"The file is not {encoding} text. {remedy}") from None
    if "\0" in text:
        raise DataError(f"The file holds binary data, not {encoding} text. {remedy}")
    # Characters that look alike read alike: accents, no-break spaces and the typographic minus.
    text = unicodedata.normalize("NFC", text.removeprefix("\ufeff"))
    return text.replace("\u00a0", " ").replace("\u202f", " ").replace("\u2212", "-")


def _read_parquet(file: Path) -> pd.DataFrame:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(file) as source:
            table = source.read()
        frame = table.to_pandas()
    except pa.ArrowException as error:
        raise DataError(f"This is not valid Parquet ({error}). Export the table again.") from None
    # pandas hides columns in its index; a named one is data, an unnamed one is row numbers.
    if named := [name for name in frame.index.names if name not in (None, *frame.columns)]:
        frame = frame.reset_index(named)
    frame.columns = [str(name).strip() for name in frame.columns]
    _require_distinct(list(frame.columns))
    for field in table.schema:
        name = field.name.strip()
        if name not in frame:
            continue
        if pa.types.is_decimal(field.type):
            frame[name] = frame[name].astype(float)
        elif field.type in (pa.string(), pa.large_string()):
            frame[name] = frame[name].str.strip()
    return frame.reset_index(drop=True)


def _require_distinct(names: list[str]) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise DataError(f"The header repeats {quoted(repeated)}. Give each column its own name.")
