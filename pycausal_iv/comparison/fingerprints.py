"""Notice that a study's design or method has changed since its fits were kept."""

from collections.abc import Mapping
from functools import partial
from types import CodeType, FunctionType, MethodType
from typing import Any

import joblib
import numpy as np
import pandas as pd

PLAIN = (str, bytes, int, float, tuple, dict, np.generic, np.ndarray, pd.DataFrame, pd.Series)


def fingerprint(value: Any) -> str:
    """A digest that is the same in every process.

    A function counts with its code, its defaults, what it closes over and the constants that it
    names, but not with the other functions that it calls.
    """
    return str(joblib.hash(repr(_described(value, ()))))[:12]


def _described(value: Any, within: tuple[int, ...]) -> Any:
    if id(value) in within:
        return "itself"
    if (parts := _parts(value)) is not None:
        return [_described(part, (*within, id(value))) for part in parts]
    if isinstance(value, np.ndarray):
        return value.tolist() if value.dtype == object else joblib.hash(value.tobytes())
    if isinstance(value, pd.DataFrame | pd.Series):
        return int(pd.util.hash_pandas_object(value).sum())
    if isinstance(value, set | frozenset):
        return sorted(map(repr, value))
    return type(value).__qualname__ if " at 0x" in repr(value) else repr(value)


def _parts(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return value
    if isinstance(value, Mapping):
        return sorted(value.items(), key=lambda item: repr(item[0]))
    if isinstance(value, partial):
        return value.func, value.args, value.keywords
    if isinstance(value, MethodType):
        return value.__func__, getattr(value.__self__, "__dict__", None)
    if isinstance(value, CodeType):
        return value.co_code, value.co_names, value.co_consts
    if isinstance(value, FunctionType):
        named = (value.__globals__.get(name) for name in value.__code__.co_names)
        return (
            *(value.__code__, value.__defaults__, value.__kwdefaults__),
            [cell.cell_contents for cell in value.__closure__ or ()],
            [item for item in named if isinstance(item, PLAIN)],
        )
    return None
