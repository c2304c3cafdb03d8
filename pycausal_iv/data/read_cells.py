"""Find the table in delimited text and split it into cells, losing no row."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from itertools import chain, islice
from string import ascii_lowercase

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pycausal_iv.errors import DataError, quoted

DELIMITERS = "\t;|,"  # a tie goes to the earlier one, since commas also occur inside numbers
SAMPLE_ROWS = 200
BATCH_ROWS = 500
MISSING = (
    *("", ".", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "#NULL!"),
    *(f".{letter}" for letter in ascii_lowercase),  # Stata's extended missing values
)
NUMBER_LIKE = re.compile(r"[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?")
SUMMARY = re.compile(r"((grand )?totals?|sum|mean|average):?", re.IGNORECASE)
UNNAMED = re.compile(r"|Unnamed: \d+|\.\.\.\d+")  # as pandas and readr save a blank name again

Row = tuple[int, list[str]]  # the line on which a row starts, and its cells


@dataclass(frozen=True, kw_only=True)
class Cells:
    """A table of stripped strings and nulls, and the line of the file on which each row starts."""

    table: pa.Table
    lines: list[int]
    delimiter: str


def split_cells(text: str, *, delimiter: str | None) -> Cells:
    """Split text into named columns, leaving out titles, empty rows and row labels."""
    source = text.split("\n")
    delimiter = delimiter or _find_delimiter(source)
    rows = _rows(source, delimiter)
    sample = [(line, [c.strip() for c in cells]) for line, cells in islice(rows, SAMPLE_ROWS)]
    if len(sample) < 2:
        raise DataError("The file has no rows of data. Export the table again.")
    width, _ = _usual_width(sample)
    if width == 1:
        raise DataError("Only one column was found. Name the separator with --delimiter.")
    at = _find_header(sample, width)
    header_line, header = sample[at]
    named = max(i for i, name in enumerate(header) if name) + 1

    body = chain(sample[at + 1 :], rows)
    lines, chunks = [], []
    while batch := list(islice(body, BATCH_ROWS)):
        values = []
        for line, cells in batch:
            # One stray delimiter shifts the values, even when the cell it pushes out is empty.
            even = len(cells) == named or len(cells) == width > named
            if not even or "".join(cells[named:]).strip():
                raise _uneven((line, cells), header_line, named)
            lines.append(line)
            values += cells[:named]
        chunks.append(pc.utf8_trim_whitespace(pa.array(values, pa.large_string())))
    if not lines:
        raise DataError("The file has no rows of data. Export the table again.")
    flat = pa.concat_arrays(chunks)
    columns = [flat.take(np.arange(i, len(flat), named)) for i in range(named)]
    return Cells(table=_table(header[:named], columns, lines), lines=lines, delimiter=delimiter)


def _rows(source: list[str], delimiter: str) -> Iterator[Row]:
    """Yield the rows that hold anything."""
    padding = " " if delimiter == " " else ""
    reader = csv.reader(
        (line.strip(padding) + "\n" for line in source), delimiter=delimiter, skipinitialspace=True
    )
    start = 0
    try:
        for cells in reader:
            if reader.line_num > start + 1:
                _check_line_break(source[start : reader.line_num], delimiter, len(cells))
            if any(map(str.strip, cells)):
                yield start + 1, cells
            start = reader.line_num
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


def _usual_width(rows: list[Row]) -> tuple[int, int]:
    """Return the commonest number of cells, and how many rows have it."""
    counts = Counter(len(cells) for _, cells in rows)
    return max(counts.items(), key=lambda item: (item[1], item[0] > 1), default=(1, 0))


def _find_delimiter(source: list[str]) -> str:
    """Pick the delimiter that splits the most rows evenly; spaces are the last resort."""
    scores = {}
    for delimiter in DELIMITERS:
        sample: list[Row] = []
        # Quotes pair up wrongly under a wrong delimiter. Under the right one, reading reports it.
        with suppress(DataError):
            sample.extend(islice(_rows(source, delimiter), SAMPLE_ROWS))
        width, count = _usual_width(sample)
        if width > 1:
            scores[delimiter] = count
    return max(scores, key=scores.__getitem__, default=" ")


def _find_header(sample: list[Row], width: int) -> int:
    """Locate the first row that fills most columns, and check that it alone names them."""
    used = {i for _, cells in sample if len(cells) == width for i, c in enumerate(cells) if c}
    wide = (i for i, (_, cells) in enumerate(sample) if 2 * sum(map(bool, cells)) > len(used))
    at = next(wide, 0)
    line, header = sample[at]
    if not _words_over_numbers(sample[at:]) and (at or any(map(NUMBER_LIKE.fullmatch, header))):
        raise DataError(
            f"Line {line} may be data and not the header: {quoted(header, limit=4)}. Start the "
            "file with a row that names every column in words, or name the separator with "
            "--delimiter."
        )
    below = sample[at + 1 :]
    if _words_over_numbers(below) > 1 and not any(map(NUMBER_LIKE.fullmatch, below[0][1])):
        raise DataError(
            f"Lines {line} and {below[0][0]} both look like headers. Keep the one that names the "
            "columns, and delete titles, group names and units."
        )
    return at


def _words_over_numbers(rows: list[Row]) -> int:
    """Count the words in the first row that stand above a column of mostly numbers."""
    count = 0
    for i, top in enumerate(rows[0][1] if rows else []):
        if top not in MISSING and not NUMBER_LIKE.fullmatch(top):
            under = [cells[i] for _, cells in rows[1:] if cells[i:] and cells[i] not in MISSING]
            count += 2 * len(list(filter(NUMBER_LIKE.fullmatch, under))) > len(under)
    return count


def _table(header: list[str], columns: list[pa.Array], lines: list[int]) -> pa.Table:
    """Name the columns and mark missing values, refusing rows that are not observations."""
    repeats = reduce(pc.and_, map(pc.equal, columns, header))
    if (row := pc.index(repeats, True).as_py()) >= 0:
        raise DataError(f"Line {lines[row]} repeats the header. Delete it.")
    label = columns[0][-1].as_py()
    if SUMMARY.fullmatch(label) and pc.index(columns[0], label).as_py() == len(lines) - 1:
        raise DataError(f"Line {lines[-1]} is a {label!r} row, not an observation. Delete it.")

    names = []
    kept: list[pa.Array] = []
    for i, (name, column) in enumerate(zip(header, columns, strict=True)):
        column = pc.if_else(pc.is_in(column, pa.array(MISSING)), None, column)
        if UNNAMED.fullmatch(name):
            if column.null_count == len(column) or (not kept and _labels_rows(column)):
                continue
            name = f"column_{i + 1}"
        names.append(" ".join(name.split()))
        kept.append(column)
    return pa.table(kept, names=names)


def _labels_rows(column: pa.Array) -> bool:
    """Recognise R's row names or a pandas index: all different, and not measurements."""
    fractions = pc.match_substring_regex(column, r"^-?\d*[.,]\d+$")
    return pc.count_distinct(column).as_py() == len(column) and not pc.all(fractions).as_py()


def _uneven(row: Row, header_line: int, named: int) -> DataError:
    line, cells = row
    return DataError(
        f"Line {line} has {len(cells)} cell(s), but the header on line {header_line} names "
        f"{named} columns: {quoted(cells, limit=4)}. Give each column one name and one cell (in R, "
        "write with row.names = FALSE), put quotes around a value that contains the separator, or "
        "delete the line if it is a note."
    )
