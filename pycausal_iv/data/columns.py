"""Encode a column as a block of numbers that does not depend on its units or labels."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from pycausal_iv.data.values import label_key
from pycausal_iv.errors import DataError, quoted
from pycausal_iv.inference.sample import Array

Kind = Literal["continuous", "binary", "categorical"]
MAX_LEVELS = 2000


@dataclass(frozen=True, kw_only=True)
class Column:
    """One standardised column, or an indicator for each level after the commonest."""

    name: Hashable
    levels: tuple[Hashable, ...] = ()
    centre: float = 0.0
    scale: float = 1.0  # signed, so that the encoded column is skewed to the right

    @classmethod
    def fit(cls, series: pd.Series, ends: Array | None = None) -> "Column":
        """Learn the encoding of a cleaned series that varies and has no gaps.

        Equally common levels are ordered by their means of the centred columns in `ends`.
        """
        if series.dtype == float and not is_binary(series.to_numpy()):
            centre = float(series.mean())
            centred = series.to_numpy() - centre
            scale = float(centred.std())
            skew = float(np.square(centred / scale) @ centred)
            return cls(name=series.name, centre=centre, scale=-scale if skew < 0 else scale)
        codes, levels = pd.factorize(series)
        if len(levels) > min(MAX_LEVELS, max(2, len(series) // 2)):
            raise DataError(
                f"{series.name!r} has {len(levels):,} different labels in {len(series):,} rows, "
                f"such as {quoted(levels[:2])}, so it looks like an identifier, a date or free "
                "text. Leave it out of the covariates, or group its labels."
            )
        ties = [] if ends is None else [np.abs(np.bincount(codes, end)).round(6) for end in ends.T]
        order = np.lexsort([*ties, -np.bincount(codes)])
        return cls(name=series.name, levels=tuple(levels[order].tolist()))

    @property
    def kind(self) -> Kind:
        if not self.levels:
            return "continuous"
        return "binary" if len(self.levels) == 2 else "categorical"

    @property
    def width(self) -> int:
        return max(len(self.levels) - 1, 1)

    def encode(self, series: pd.Series) -> Array:
        """Return the (n, d) block for a cleaned series with no gaps."""
        if not self.levels:
            if series.dtype != float:
                raise DataError(
                    f"{self.name!r} held numbers when the model was fitted, but now holds labels "
                    f"such as {series.iloc[0]!r}. Pass it as numbers."
                )
            return ((series.to_numpy() - self.centre) / self.scale)[:, None]
        codes, found = pd.factorize(series)
        place = {label_key(str(level)): i for i, level in enumerate(self.levels)}
        exact = {level: i for i, level in enumerate(self.levels)}
        places = [exact.get(label, place.get(label_key(str(label)))) for label in found]
        if unseen := [label for label, i in zip(found, places, strict=True) if i is None]:
            raise DataError(
                f"{self.name!r} holds {quoted(unseen)}, but the model was fitted on "
                f"{quoted(self.levels)}. Recode or remove those rows."
            )
        return (np.array(places)[codes, None] == np.arange(1, len(self.levels))).astype(float)


def is_binary(values: Array) -> bool:
    if len(np.unique(values[:64])) > 2:
        return False
    return bool(((values == values.min()) | (values == values.max())).all())
