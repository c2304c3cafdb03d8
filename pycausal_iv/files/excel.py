"""Read one sheet of a workbook."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from pycausal_iv.errors import DataError, quoted
from pycausal_iv.files.cells import MISSING, NO_ROWS, cells_below, find_header, plain_text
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
    cells = cells_below(header)
    body = values[header.line :]
    stored = [
        name
        for name, place in zip(cells.table.column_names, cells.places, strict=True)
        if all(
            type(row[place]) in (int, float) or str(row[place]).strip() in MISSING for row in body
        )
    ]
    return typed_frame(cells, decimal=decimal, stored=stored)


def _choose(book: Any, sheet: str | int | None, load: Callable[[str], Any]) -> Any:
    names = book.sheet_names
    if sheet is None:
        shown = [item.name for item in book.sheets_metadata if "Hidden" not in str(item.visible)]
        filled = [each for each in map(load, shown) if each.start]
        if len(filled) > 1:
            raise DataError(
                f"The workbook has the sheets {quoted(each.name for each in filled)}. Name the "
                "one that holds the data with --sheet."
            )
    else:
        by_number = {str(i): name for i, name in enumerate(names, 1)}
        name = sheet if sheet in names else by_number.get(str(sheet))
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
