"""Read delimited text."""

import bz2
import csv
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from pycausal_iv.data.limits import MAX_TEXT, require_cells
from pycausal_iv.errors import DataError, quoted
from pycausal_iv.files.cells import (
    SAMPLE_ROWS,
    Cells,
    Header,
    Row,
    cells_below,
    find_header,
    first_row_of,
    named_cells,
    plain_text,
    usual_width,
)
from pycausal_iv.files.numbers import typed_frame

SUFFIXES = ("", ".csv", ".tsv", ".txt", ".tab", ".dat")
DELIMITERS = "\t;|,"  # a tie goes to the earlier one, since commas also occur inside numbers
DAMAGE = (EOFError, lzma.LZMAError, zlib.error, zipfile.BadZipFile, NotImplementedError)
CHUNK = 1 << 24
LINE = re.compile(r".*\n|.+")


def _zipped(file: Path) -> Any:
    with zipfile.ZipFile(file) as archive:
        # macOS adds hidden files of its own.
        items = [
            x for x in archive.infolist() if not (x.is_dir() or Path(x.filename).name[0] == ".")
        ]
        if (
            len(items) != 1
            or Path(items[0].filename).suffix.lower() not in SUFFIXES
            or items[0].flag_bits & 1
        ):
            raise DataError(
                f"The archive holds {quoted(x.filename for x in items) or 'nothing'}, but only "
                "one text file with no password can be read from one. Unzip it first."
            )
        return archive.open(items[0])


UNPACKERS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": lambda file: pa.input_stream(file, "zstd"),
    ".zip": _zipped,
}


def is_text(file: Path) -> bool:
    packed = file.suffix.lower() in UNPACKERS
    return (Path(file.stem) if packed else file).suffix.lower() in SUFFIXES


def read_text(
    file: Path, *, delimiter: str | None, decimal: str | None, encoding: str
) -> pd.DataFrame:
    text = _decode(file, encoding)
    delimiter = delimiter or _find_delimiter(text)
    header = find_header(_rows(text, delimiter))
    cells = _regular_cells(text, header, delimiter) or cells_below(header)
    del text, header  # they take more memory than the numbers will
    return typed_frame(cells, decimal=decimal, commas=delimiter == ",")


def _decode(file: Path, encoding: str) -> str:
    remedy = (
        "Export the table as CSV UTF-8, or name its encoding: Excel on Windows writes "
        "--encoding cp1252, and --encoding utf-16 for 'Unicode Text'."
    )
    chunks: list[str] = []
    try:
        with (
            UNPACKERS.get(file.suffix.lower(), lambda path: path.open("rb"))(file) as raw,
            io.TextIOWrapper(raw, encoding=encoding) as stream,
        ):
            while chunk := stream.read(CHUNK):
                chunks.append(chunk)
                if max(sum(map(len, chunks)), file.stat().st_size) > MAX_TEXT:
                    raise DataError(
                        f"The file holds more than the limit of {MAX_TEXT / 1e9:g} GB of text. "
                        "Export fewer columns, or use Parquet."
                    )
    except LookupError:
        raise DataError(f"There is no text encoding called {encoding!r}. {remedy}") from None
    except UnicodeError:
        raise DataError(f"The file is not {encoding} text. {remedy}") from None
    if "\0" in (text := "".join(chunks)):
        raise DataError(f"The file holds binary data, not {encoding} text. {remedy}")
    return plain_text(text)


def _rows(text: str, delimiter: str) -> Iterator[Row]:
    """Yield the rows that hold anything."""
    padding, span = " " if delimiter == " " else "", []

    def lines() -> Iterator[str]:
        for match in LINE.finditer(text):
            span.append(match[0].removesuffix("\n"))
            yield span[-1].strip(padding) + "\n"

    start = 0
    try:
        for cells in csv.reader(lines(), delimiter=delimiter, skipinitialspace=True):
            if len(span) > 1 or (cells and cells[-1].endswith("\n")):
                _check_line_break(span, delimiter, len(cells))
            if any(map(str.strip, cells)):
                yield start + 1, cells
            start += len(span)
            span.clear()
    except csv.Error:
        raise DataError(
            f'Line {start + 1} opens a quote (") that runs over the rows after it. '
            "Close or remove it."
        ) from None


def _check_line_break(span: list[str], delimiter: str, width: int) -> None:
    """Raise `csv.Error` unless these lines are one row, as opposed to rows inside a stray quote."""
    next(csv.reader(["\n".join(span)], delimiter=delimiter, skipinitialspace=True, strict=True))
    if sum(line.count(delimiter) >= width - 1 for line in span) > 1:
        raise csv.Error


def _find_delimiter(text: str) -> str:
    """Pick the delimiter that splits the most rows evenly; spaces are the last resort."""
    scores = {}
    for delimiter in DELIMITERS:
        sample: list[Row] = []
        # Quotes pair up wrongly under a wrong delimiter. Under the right one, reading reports it.
        with suppress(DataError):
            sample.extend(islice(_rows(text, delimiter), SAMPLE_ROWS))
        width, count = usual_width(sample)
        if width > 1:
            scores[delimiter] = count
    return max(scores, key=scores.__getitem__, default=" ")


def _regular_cells(text: str, header: Header, delimiter: str) -> Cells | None:
    """Let Arrow split the body, many times faster, if each line is one full row."""
    start = next(islice(LINE.finditer(text), header.line - 1, None)).end()
    count = text.count("\n", start) + (not text.endswith("\n"))
    quotes = text.count('"', start)
    if count < SAMPLE_ROWS or delimiter == " " or quotes % 2 or (quotes and ' "' in text):
        return None
    require_cells(count, len(header.names))
    names = [str(i) for i in range(len(header.names))]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(text.encode())[len(text[:start].encode()) :]),
            pyarrow.csv.ReadOptions(column_names=names, block_size=CHUNK),
            pyarrow.csv.ParseOptions(delimiter=delimiter),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        )
    except pa.ArrowInvalid:
        return None
    if len(table) != count:
        return None
    columns = table.columns
    del table
    for i, column in enumerate(columns):
        columns[i] = pc.utf8_trim_whitespace(column)
    if first_row_of([""] * len(names), columns) >= 0:
        return None
    return named_cells(header.names, columns, range(header.line + 1, header.line + 1 + count))
