"""Read a data frame that R saved."""

import warnings
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pycausal_iv.errors import DataError, quoted
from pycausal_iv.files.cells import require_distinct
from pycausal_iv.files.labels import Read

Attributes = Mapping[str, Any]


def read_r_data(file: Path, encoding: str | None) -> Read:
    import rdata

    labels: dict[str, Any] = {}

    def table(columns: dict[str, Any], attributes: Attributes) -> pd.DataFrame:
        require_distinct(list(map(str, attributes["names"])))
        for name, values in columns.items():
            if isinstance(values, _Labelled):
                columns[name], labels[name] = values.codes, values.labels
            elif getattr(values, "ndim", 1) > 1:
                if values.shape[1:] != (1,):
                    raise DataError(f"{str(name)!r} holds a table. Give each part its own column.")
                columns[name] = np.asarray(values)[:, 0]  # as from scale()
        return pd.DataFrame(columns)

    classes: dict[Any, Any] = {
        **rdata.conversion.DEFAULT_CLASS_MAP,
        "data.frame": table,
        "factor": _factor,
        "haven_labelled": _Labelled,
        "integer64": _integers,
        "Date": partial(_times, "D"),
        "POSIXct": partial(_times, "s"),
    }
    read = rdata.read_rds if file.suffix.lower() == ".rds" else rdata.read_rda
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Missing constructor")  # as for a tibble's classes
        found = read(file, constructor_dict=classes, default_encoding=encoding or "utf-8")
    objects = found if read is rdata.read_rda else {"": found}
    tables = {str(name): x for name, x in objects.items() if isinstance(x, pd.DataFrame)}
    if len(tables) != 1:
        raise DataError(
            f"It holds {f'the data frames {quoted(tables)}' if tables else 'no data frame'}. In R, "
            "write one with saveRDS(as.data.frame(x), 'x.rds')."
        )
    return next(iter(tables.values())), labels


def _factor(codes: Any, attributes: Attributes) -> pd.Categorical:
    """As in R's models, the first of two levels is the baseline."""
    levels = [None if level is None else str(level) for level in attributes["levels"]]
    names = [level for level in levels if level is not None]
    values = np.array([None, *levels], dtype=object)[np.ma.filled(codes, 0)]
    return pd.Categorical(values, names, ordered=len(names) == 2)


def _integers(bits: Any, attributes: Attributes) -> Any:
    values = np.asarray(bits, dtype=float).view(np.int64)
    return pd.arrays.IntegerArray(values, values == np.iinfo(np.int64).min)


def _times(unit: str, values: Any, attributes: Attributes) -> Any:
    return pd.to_datetime(pd.Series(values, dtype=float), unit=unit).array


class _Labelled:
    """A column that R's haven read from Stata or SPSS."""

    def __init__(self, values: Any, attributes: Attributes) -> None:
        codes = pd.Series(values)
        missing = codes.isin(attributes.get("na_values", ()))
        if "na_range" in attributes:
            missing |= codes.between(*attributes["na_range"])
        self.codes = codes.mask(missing).array
        named = attributes.get("labels")
        self.labels = {} if named is None else {v: k for k, v in named.to_series().items()}
