"""Find the table among a file's rows of cells, losing no row."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import chain, islice
from string import ascii_lowercase

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pycausal_iv.data.limits import require_cells
from pycausal_iv.errors import DataError, quoted

SAMPLE_ROWS = 200
BATCH_ROWS = 500
SUMMARY_ROWS = 6  # at the end of a table, where totals and means would stand
NO_ROWS = "The file has no rows of data. Export the table again."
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
    lines: Sequence[int]
    places: list[int]  # of the table's columns among the file's


@dataclass(frozen=True, kw_only=True)
class Header:
    line: int
    names: list[str]
    width: int  # the cells in a usual row, which may end in empty ones
    body: Iterator[Row]


def find_header(rows: Iterator[Row]) -> Header:
    """Look past any title, among rows that hold something."""
    sample = [(line, [c.strip() for c in cells]) for line, cells in islice(rows, SAMPLE_ROWS)]
    if len(sample) < 2:
        raise DataError(NO_ROWS)
    width, _ = usual_width(sample)
    if width == 1:
        raise DataError("Only one column was found. Name the separator with --delimiter.")
    at = _find_header(sample, width)
    line, cells = sample[at]
    named = max(i for i, name in enumerate(cells) if name) + 1
    return Header(line=line, names=cells[:named], width=width, body=chain(sample[at + 1 :], rows))


def cells_below(header: Header) -> Cells:
    named, lines, chunks = len(header.names), [], []
    while batch := list(islice(header.body, BATCH_ROWS)):
        values = []
        for line, cells in batch:
            # One stray delimiter shifts the values, even when the cell it pushes out is empty.
            even = len(cells) == named or len(cells) == header.width > named
            if not even or "".join(cells[named:]).strip():
                raise _uneven((line, cells), header.line, named)
            lines.append(line)
            values += cells[:named]
        require_cells(len(lines), named)
        chunks.append(pc.utf8_trim_whitespace(pa.array(values, pa.large_string())))
    if not lines:
        raise DataError(NO_ROWS)
    flat = pa.concat_arrays(chunks)
    columns = [flat.take(np.arange(i, len(flat), named)) for i in range(named)]
    return named_cells(header.names, columns, lines)


def usual_width(rows: list[Row]) -> tuple[int, int]:
    """Return the commonest number of cells, and how many rows have it."""
    counts = Counter(len(cells) for _, cells in rows)
    return max(counts.items(), key=lambda item: (item[1], item[0] > 1), default=(1, 0))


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


def named_cells(header: list[str], columns: list[pa.Array], lines: Sequence[int]) -> Cells:
    """Name the columns and mark missing values, refusing rows that are not observations."""
    if (row := first_row_of(header, columns)) >= 0:
        raise DataError(f"Line {lines[row]} repeats the header. Delete it.")
    end = max(len(lines) - SUMMARY_ROWS, 0)
    for column in columns:
        for row, label in enumerate(last := column[end:].to_pylist(), end):
            alone = SUMMARY.fullmatch(label) and last.count(label) == 1
            if alone and pc.index(column, label).as_py() == row:
                raise DataError(
                    f"Line {lines[row]} is a {label!r} row, not an observation. Delete it."
                )

    names = []
    kept: dict[int, pa.Array] = {}
    for i, (name, column) in enumerate(zip(header, columns, strict=True)):
        if pc.any(gaps := pc.is_in(column, pa.array(MISSING))).as_py():
            column = pc.if_else(gaps, None, column)
        if UNNAMED.fullmatch(name):
            if column.null_count == len(column) or (not kept and _labels_rows(column)):
                continue
            name = f"column_{i + 1}"
        names.append(" ".join(name.split()))
        kept[i] = column
    require_distinct(names)
    return Cells(table=pa.table(list(kept.values()), names=names), lines=lines, places=list(kept))


def first_row_of(cells: list[str], columns: list[pa.Array]) -> int:
    """The position of the first row that has exactly these cells, or -1."""
    if pc.index(columns[0], cells[0]).as_py() < 0:
        return -1
    return pc.index(reduce(pc.and_, map(pc.equal, columns, cells)), True).as_py()


def require_distinct(names: list[str]) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise DataError(f"The header repeats {quoted(repeated)}. Give each column its own name.")


def plain_text(text: str) -> str:
    """Characters that look alike read alike: accents, no-break spaces and the typographic minus."""
    if text.isascii():
        return text
    text = unicodedata.normalize("NFC", text.removeprefix("\ufeff"))
    return text.replace("\u00a0", " ").replace("\u202f", " ").replace("\u2212", "-")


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
