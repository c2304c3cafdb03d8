"""Read the formats that store each column's type."""

import warnings
from collections.abc import Callable, Hashable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from pycausal_iv.data.frames import require_columns
from pycausal_iv.data.limits import require_cells
from pycausal_iv.errors import DataError, quoted
from pycausal_iv.files.cells import plain_text, require_distinct
from pycausal_iv.files.labels import with_labels

Labels = Mapping[str, Mapping[Any, str]]  # by column, and then by code
Read = tuple[pd.DataFrame, Labels]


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


def _r(file: Path, encoding: str | None) -> Read:
    import rdata

    def times(unit: str, values: Any, attributes: Any) -> Any:
        return pd.to_datetime(pd.Series(values, dtype=float), unit=unit).array

    def table(columns: Any, attributes: Any) -> pd.DataFrame:
        for name, values in columns.items():
            if isinstance(values, _Labelled):
                columns[name], labels[name] = values.codes, values.labels
        return known["data.frame"](columns, attributes)

    known, labels = rdata.conversion.DEFAULT_CLASS_MAP, dict[str, Any]()
    own: dict[Any, Any] = {
        "data.frame": table,
        "haven_labelled": _Labelled,
        "Date": partial(times, "D"),
        "POSIXct": partial(times, "s"),
    }
    read = rdata.read_rds if file.suffix.lower() == ".rds" else rdata.read_rda
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Missing constructor")  # as for a tibble's classes
        found = read(
            file,
            constructor_dict={**known, **own},
            default_encoding=encoding or "utf-8",
            expand_altrep=True,
        )
    objects = found if read is rdata.read_rda else {"": found}
    tables = {str(name): x for name, x in objects.items() if isinstance(x, pd.DataFrame)}
    if len(tables) != 1:
        raise DataError(
            f"It holds {f'the data frames {quoted(tables)}' if tables else 'no data frame'}. In R, "
            "write one with saveRDS(as.data.frame(x), 'x.rds')."
        )
    return next(iter(tables.values())), labels


class _Labelled:
    """A column that R's haven read from Stata or SPSS."""

    def __init__(self, values: Any, attributes: Mapping[str, Any]) -> None:
        self.codes = pd.Series(values).mask(lambda x: x.isin(attributes.get("na_values", ()))).array
        named = attributes.get("labels")
        self.labels = {} if named is None else {v: k for k, v in named.to_series().items()}


READERS: dict[str, tuple[str, Callable[[Path, str | None], Read]]] = {
    **dict.fromkeys((".parquet", ".pq"), ("Parquet", _parquet)),
    **dict.fromkeys((".feather", ".arrow"), ("Feather", _feather)),
    ".dta": ("Stata data", partial(_readstat, "read_dta")),
    **dict.fromkeys((".sav", ".zsav"), ("SPSS data", partial(_readstat, "read_sav"))),
    ".sas7bdat": ("SAS data", partial(_readstat, "read_sas7bdat")),
    ".xpt": ("SAS transport data", partial(_readstat, "read_xport")),
    **dict.fromkeys((".rds", ".rda", ".rdata"), ("R data", _r)),
}
