"""The worker's side: start R through rpy2, and run shims in it. Only this module imports rpy2."""

from collections.abc import Callable
from typing import Any

import numpy as np

from r_bridge.locations import SHIMS
from r_bridge.process import serve


class _EmbeddedR:
    def __init__(self) -> None:
        from rpy2 import rinterface

        rinterface.initr(interactive=False)
        self.r = rinterface
        rinterface.baseenv["source"](self.to_r(str(SHIMS / "dispatch.R")))
        self.dispatch = rinterface.globalenv["dispatch"]

    def __call__(self, request: dict[str, Any]) -> object:
        return self.from_r(self.dispatch(self.to_r(request)))

    def to_r(self, value: Any) -> Any:
        """Arrays are copied as whole buffers, which is far quicker than rpy2's converters."""
        r = self.r
        if value is None:
            return r.NULL
        if isinstance(value, bool | np.bool_):
            return r.BoolSexpVector([bool(value)])
        if isinstance(value, str):
            return r.StrSexpVector([value])
        if isinstance(value, list) and all(isinstance(item, str) for item in value):
            return r.StrSexpVector(value)
        if isinstance(value, dict):
            items = r.ListSexpVector([self.to_r(item) for item in value.values()])
            items.names = r.StrSexpVector(list(value))
            return items
        array = np.asarray(value, dtype=np.float64)
        vector = r.FloatSexpVector.from_memoryview(memoryview(array.ravel(order="F")))
        if array.ndim > 1:
            vector.do_slot_assign("dim", r.IntSexpVector(array.shape))
        return vector

    def from_r(self, value: Any) -> Any:
        """`dispatch` has left only named lists, text and doubles."""
        if isinstance(value, self.r.ListSexpVector):
            names: Any = value.names if len(value) else ()
            return {name: self.from_r(item) for name, item in zip(names, value, strict=True)}
        if isinstance(value, self.r.StrSexpVector):
            return list(value)
        return np.array(value)


def _start() -> Callable[[Any], object]:
    try:
        return _EmbeddedR()
    except Exception as error:  # rpy2 raises several kinds, and seldom ImportError
        message = f"rpy2 could not start R ({error}). Reinstall rpy2 for this R."
        return lambda request: {"unavailable": [message]}


if __name__ == "__main__":
    serve(_start)
