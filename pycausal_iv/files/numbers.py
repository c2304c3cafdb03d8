"""Turn columns of text cells into numbers, guessing nothing about the decimal mark."""

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pycausal_iv.errors import DataError
from pycausal_iv.files.cells import SAMPLE_ROWS, Cells

GROUPERS = {".": ", '\u2019", ",": ". '\u2019"}  # what may group thousands, by decimal mark
CURRENCIES = "$€£¥"
ACCOUNTING = rf"^\([{CURRENCIES}]?\d[\d.,]*\)$|^\d[\d.,]*-$"  # (2.75) and 2.75-


def typed_frame(cells: Cells, *, decimal: str | None, commas: bool = False) -> pd.DataFrame:
    """Make each column numeric if all of its values are numbers, and leave it as text if not.

    `commas` says that they separate the columns.
    """
    columns = {name: cells.table[name] for name in cells.table.column_names}
    bare, proven = {}, set()
    for name, column in columns.items():
        if (numbers := _plain_numbers(column, decimal)) is not None:
            columns[name] = numbers
            proven |= {"."} if numbers.type == pa.float64() else set()
        else:
            bare[name] = _without_currency(column)
    # The decimal marks under which the whole column reads as numbers: none, one or both.
    marks = {
        name: [mark for mark in decimal or ".," if _all_match(column, _number(mark))]
        for name, column in bare.items()
    }
    proven |= {fits[0] for fits in marks.values() if len(fits) == 1}
    for name, fits in marks.items():
        if len(fits) == 2:
            fits = [_settle(bare[name], name, proven, cells, commas=commas)]
        if fits:
            columns[name] = _to_numbers(bare[name], fits[0])
        else:
            _refuse_near_numbers(bare[name], name, cells, decimal=decimal)
    return pd.DataFrame({name: _to_series(column) for name, column in columns.items()}, copy=False)


def _plain_numbers(column: pa.ChunkedArray, decimal: str | None) -> pa.ChunkedArray | None:
    """Whole numbers, or fractions whose first rows prove the point, need no pattern matched."""
    start = column[:SAMPLE_ROWS]
    whole = _all_match(start, r"^-?\d+$")
    if not whole and (
        decimal == "," or _all_match(start, _number(",")) or not _all_match(start, _number("."))
    ):
        return None
    try:
        fractions = column.cast(pa.float64())  # refuses 0x10, which passes as a whole number
        return column.cast(pa.int64()) if whole else fractions
    except pa.ArrowInvalid:
        return None


def _number(mark: str) -> str:
    grouped = [rf"[1-9]\d{{0,2}}([{grouper}]\d{{3}})+" for grouper in GROUPERS[mark]]
    if mark == ".":
        grouped.append(r"[1-9]\d?(,\d\d)+,\d{3}")  # lakhs and crores
    plain = rf"(\d+[{mark}]?\d*|[{mark}]\d+)([eE][-+]?\d+)?"
    return rf"^[-+]?({plain}|({'|'.join(grouped)})([{mark}]\d+)?|[Ii]nf)$"


def _first_unlike(column: pa.ChunkedArray, pattern: str) -> int:
    """Return the position of the first value that does not match, or -1."""
    return pc.index(pc.match_substring_regex(column, pattern), False).as_py()


def _all_match(column: pa.ChunkedArray, pattern: str) -> bool:
    return all(_first_unlike(part, pattern) < 0 for part in (column[:SAMPLE_ROWS], column))


def _without_currency(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Drop the currency sign that the column starts with. Any other sign keeps it text."""
    start = "".join(column.drop_null()[:SAMPLE_ROWS].to_pylist())
    for sign in CURRENCIES:
        if sign in start:
            return pc.replace_substring_regex(column, f"^(-?)[{sign}] ?| ?[{sign}]$", r"\1")
    return column


def _settle(
    column: pa.ChunkedArray, name: str, proven: set[str], cells: Cells, *, commas: bool
) -> str:
    """Choose the mark for a column such as 1,234 from what the rest of the file proves."""
    row = _first_unlike(column, "^[^.,]*$")
    if row < 0:
        return "."
    value = column[row].as_py()
    mark, other = ".," if "." in value else ",."
    if mark == "." and commas:
        proven = proven | {"."}
    if len(proven) == 1:
        return next(iter(proven))
    raise DataError(
        f"Line {cells.lines[row]}, column {name!r}: {value!r} can be read in two ways. Pass "
        f"--decimal '{mark}' if it has three decimals, or --decimal '{other}' if it means "
        f"{value.replace(mark, '')}."
    )


def _refuse_near_numbers(
    column: pa.ChunkedArray, name: str, cells: Cells, *, decimal: str | None
) -> None:
    """Stop numbers that are written in two styles from passing as a column of labels."""

    def shown(row: int) -> str:
        return f"{cells.table[name][row].as_py()!r} on line {cells.lines[row]}"

    number = "|".join(map(_number, decimal or ".,"))
    if _all_match(column, number):
        point, comma = (shown(_first_unlike(column, _number(mark))) for mark in ",.")
        raise DataError(f"Column {name!r} mixes decimal marks: {point} and {comma}. Use one.")
    if _all_match(column, f"{number}|{ACCOUNTING}") and not _all_match(column, ACCOUNTING):
        raise DataError(
            f"Column {name!r} has {shown(_first_unlike(column, number))} among numbers. "
            "If it is negative, write it with a minus sign in front."
        )


def _to_numbers(column: pa.ChunkedArray, mark: str) -> pa.ChunkedArray:
    extras = GROUPERS[mark] + "+"
    if not _all_match(column, f"^[^{extras}]*$"):
        column = pc.replace_substring_regex(column, f"[{extras}]", "")
    if mark == ",":
        column = pc.replace_substring(column, ",", ".")
    if not _all_match(column, r"^-?\d+$"):
        return column.cast(pa.float64())
    try:
        return column.cast(pa.int64())
    except pa.ArrowInvalid:
        return column  # Whole numbers beyond 64 bits are identifiers, which a float would merge.


def _to_series(column: pa.ChunkedArray) -> pd.Series:
    if column.type == pa.int64() and column.null_count:
        try:
            column = column.cast(pa.float64())
        except pa.ArrowInvalid:  # A float cannot hold these exactly.
            return column.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)
    return column.to_pandas()
