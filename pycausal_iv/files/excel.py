"""Read one sheet of a workbook."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pycausal_iv.errors import DataError, quoted
from pycausal_iv.files.cells import NO_ROWS, Cells, cells_below, find_header, plain_text
from pycausal_iv.files.numbers import typed_frame

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
EXACT = 2**53  # whole numbers up to here are exact as floats


def read_workbook(file: Path, *, sheet: str | int | None, decimal: str | None) -> pd.DataFrame:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_path(file) as book:
            merges = file.suffix.lower() != ".ods"  # calamine cannot list them there
            chosen = _choose(book, sheet, partial(book.get_sheet_by_name, load_merged_cells=merges))
            values = chosen.to_python(skip_empty_area=False)
            for (top, left), (bottom, right) in chosen.merged_cell_ranges if merges else ():
                if left == right and top < len(values) and left < len(values[top]):
                    for row in values[top + 1 : bottom + 1]:
                        row[left] = values[top][left]
    except CalamineError as error:
        raise DataError(
            f"This is not a workbook that can be read ({error}). Save it again, with no password."
        ) from None
    rows = ((line, list(map(_text, row))) for line, row in enumerate(values, 1))
    header = find_header(row for row in rows if any(map(str.strip, row[1])))
    return _typed(cells_below(header), values, decimal)


def _typed(cells: Cells, values: list[list[Any]], decimal: str | None) -> pd.DataFrame:
    """Stored numbers are exact, so only those typed as text have a decimal mark to work out."""
    rows, table = [values[line - 1] for line in cells.lines], cells.table
    stored = [pa.array([type(row[j]) in (int, float) for row in rows]) for j in cells.places]

    def part(*, numbers: bool) -> pd.DataFrame:
        columns = [
            pc.if_else(pc.equal(flags, numbers), column, None)
            for flags, column in zip(stored, table.columns, strict=True)
        ]
        chosen = replace(cells, table=pa.table(columns, names=table.column_names))
        return typed_frame(chosen, decimal="." if numbers else decimal)

    frame = part(numbers=True)
    for name, typed in part(numbers=False).items():
        if not pd.api.types.is_numeric_dtype(typed):
            frame[name] = table[name].to_pandas()
        elif typed.notna().any():
            frame[name] = typed.fillna(frame[name])
    return frame


def _choose(book: Any, sheet: str | int | None, load: Callable[[str], Any]) -> Any:
    names = book.sheet_names
    if sheet is None:
        shown = [item.name for item in book.sheets_metadata if "Hidden" not in str(item.visible)]
        filled = [each for each in map(load, shown) if each.width > 1]  # notes take one column
        if len(filled) > 1:
            raise DataError(
                f"The workbook has the sheets {quoted(each.name for each in filled)}. Name the "
                "one that holds the data with --sheet."
            )
    else:
        by_number = {str(i): name for i, name in enumerate(names, 1)}
        name = str(sheet) if sheet in names else by_number.get(str(sheet))
        if name is None:
            raise DataError(f"There is no sheet {sheet!r}. Give --sheet one of {quoted(names)}.")
        filled = [each for each in [load(name)] if each.start]
    if not filled:
        raise DataError(NO_ROWS)
    return filled[0]


def _text(value: Any) -> str:
    if isinstance(value, float) and value.is_integer() and abs(value) <= EXACT:
        return str(int(value))
    return plain_text(str(value))
