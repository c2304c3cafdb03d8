"""Read the formats that store each column's type."""

from collections.abc import Callable, Hashable
from functools import partial
from pathlib import Path

import pandas as pd
import pyarrow as pa

from pycausal_iv.data.frames import require_columns
from pycausal_iv.data.limits import require_cells
from pycausal_iv.errors import DataError
from pycausal_iv.files.cells import plain_text, require_distinct
from pycausal_iv.files.labels import Read, with_labels
from pycausal_iv.files.r_data import read_r_data


def read_stored(file: Path, *, encoding: str | None, codes: tuple[Hashable, ...]) -> pd.DataFrame:
    kind, reader = READERS[file.suffix.lower()]
    try:
        frame, labels = reader(file, encoding)
    except (DataError, OSError, MemoryError):
        raise
    except Exception as error:  # each library has its own, and raises built-in ones too
        hint = ", or name its --encoding" if "cod" in str(error) else ""
        raise DataError(
            f"This is not valid {kind} ({error}). Export the table again{hint}."
        ) from None
    names = [plain_text(str(name)).strip() for name in frame.columns]
    require_distinct(names)
    columns = {}
    for name, (stored_name, values) in zip(
        names, frame.reset_index(drop=True).items(), strict=True
    ):
        if name not in codes and (own := labels.get(stored_name)):
            values = with_labels(values.rename(name), own)
        elif pd.api.types.infer_dtype(values) == "string":
            values = values.str.strip().replace("", None)
        columns[name] = values
    frame = pd.DataFrame(columns, copy=False)
    require_columns(frame, codes, "column in --codes")
    return frame


def _parquet(file: Path, encoding: str | None) -> Read:
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(file) as source:
        require_cells(source.metadata.num_rows, source.metadata.num_columns)
        return _from_arrow(source.read())


def _feather(file: Path, encoding: str | None) -> Read:
    with pa.memory_map(str(file)) as source:
        table = pa.ipc.open_file(source).read_all()
        require_cells(*table.shape)
        return _from_arrow(table)[0].copy(), {}


def _from_arrow(table: pa.Table) -> Read:
    frame = table.to_pandas()
    # pandas hides columns in its index; a named one is data, an unnamed one is row numbers.
    if named := [name for name in frame.index.names if name not in (None, *frame.columns)]:
        frame = frame.reset_index(named)
    decimals = [field.name for field in table.schema if pa.types.is_decimal(field.type)]
    return frame.astype({name: float for name in decimals if name in frame}), {}


def _readstat(function: str, file: Path, encoding: str | None) -> Read:
    import pyreadstat

    read = partial(getattr(pyreadstat, function), file, encoding=encoding)
    _, facts = read(metadataonly=True)
    require_cells(facts.number_rows or 0, facts.number_columns)
    frame, facts = read()
    if len(frame) < (facts.number_rows or 0):
        raise ValueError("it is cut short")
    return frame.infer_objects(), facts.variable_value_labels


READERS: dict[str, tuple[str, Callable[[Path, str | None], Read]]] = {
    **dict.fromkeys((".parquet", ".pq"), ("Parquet", _parquet)),
    **dict.fromkeys((".feather", ".arrow"), ("Feather", _feather)),
    ".dta": ("Stata data", partial(_readstat, "read_dta")),
    **dict.fromkeys((".sav", ".zsav"), ("SPSS data", partial(_readstat, "read_sav"))),
    ".sas7bdat": ("SAS data", partial(_readstat, "read_sas7bdat")),
    ".xpt": ("SAS transport data", partial(_readstat, "read_xport")),
    **dict.fromkeys((".rds", ".rda", ".rdata"), ("R data", read_r_data)),
}
