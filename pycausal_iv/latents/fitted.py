"""The fitted model behind a `Graph`: scores for new rows, and effects in the user's units."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from pycausal_iv.confidence import WHOLE_LINE, ConfidenceSet
from pycausal_iv.data.checks import MIN_ARM, check_settings
from pycausal_iv.data.frames import require_columns
from pycausal_iv.data.measurements import Measurements, encode_new
from pycausal_iv.errors import DataError
from pycausal_iv.graph import GraphEffect
from pycausal_iv.inference.basis import standardised
from pycausal_iv.inference.sample import Array, Mask
from pycausal_iv.latents.dimension import spectrum
from pycausal_iv.latents.effects import RESAMPLES, Adjustment, Reading, readings
from pycausal_iv.latents.gaps import fill
from pycausal_iv.latents.task import Scorer

CONTRADICTION = 3.3  # standard errors


class _Answer(NamedTuple):
    value: float
    error: float
    ends: tuple[float, float]


@dataclass(frozen=True, kw_only=True)
class FittedGraph:
    method: str
    data: Measurements
    pattern: Mask  # over columns
    scorer: Scorer
    adjustment: Adjustment
    assumptions: tuple[str, ...]

    def scores(self, data: Any) -> pd.DataFrame:
        return self.scores_of(*encode_new(data, self.data.scales))

    def scores_of(self, values: Array, index: pd.Index) -> pd.DataFrame:
        gaps = np.isnan(values)
        scores = self.scorer.scores(
            fill(values, self.adjustment.model.precision()) if gaps.any() else values
        )
        scores[gaps.all(axis=1)] = np.nan
        prefix = "U"
        while any(f"{prefix}{i + 1}" in self.data.listed for i in range(scores.shape[1])):
            prefix = f"_{prefix}"
        return pd.DataFrame(scores, index, [f"{prefix}{i + 1}" for i in range(scores.shape[1])])

    def units(self) -> dict[Hashable, float]:
        return {scale.name: scale.unit for scale in self.data.scales}

    def spectrum(self) -> Array:
        values = self.adjustment.values
        return spectrum(standardised(values - values @ self.adjustment.model.weights))

    def effect(self, cause: Hashable, outcome: Hashable, level: float) -> GraphEffect:
        check_settings(level=level)
        a, b = self._places(cause, outcome)
        found = [x for r in readings(self.pattern, a, b) for x in self._answers(a, b, r, level)]
        values = sorted({answer.value for answer in found})
        bounds = ConfidenceSet.union(answer.ends for answer in found) if found else WHOLE_LINE
        # Answers that differ only by noise are one answer.
        single = len({value == 0 for value in values}) == 1 and all(
            answer.ends[0] <= values[0] and values[-1] <= answer.ends[1] for answer in found
        )
        estimate = error = np.nan
        reason = "The data leave edges or directions open that change the effect."
        if single:
            estimate, error, _ = max(found, key=lambda answer: answer.error)
            reason = "It is read from the learnt graph, whose directions nothing else checks."
            if estimate == 0:
                reason = (
                    f"The graph has no directed path from {cause!r} to {outcome!r}. That rests on "
                    "its learnt directions, which the set does not doubt. If you know that "
                    f"{outcome!r} comes later, forbid its edge to {cause!r} or make it a sink."
                )
        scale = self.data.scales[a]
        contrast = "per unit"
        if scale.labels:
            contrast = (
                "{1} against {0}".format(*scale.labels.levels)
                if scale.kind == "binary"
                else "per level"
            )
        return GraphEffect(
            method=self.method,
            treatment=cause,
            outcome=outcome,
            status="unchecked" if single else "ambiguous",
            reason=reason,
            estimate=estimate,
            std_error=error,
            confidence_set=bounds,
            possible_values=(estimate,) if single else tuple(values),
            level=level,
            contrast=contrast,
            estimand=f"The change in {outcome} due to {cause} ({contrast}), by every path.",
            instruments=(),
            n_rows=len(self.data.values),
            n_dropped=int((~self.data.used).sum()),
            assumptions=(f"The graph's edges at {cause!r} are right.", *self.assumptions),
            notes=self.data.notes,
        )

    def _places(self, cause: Hashable, outcome: Hashable) -> tuple[int, int]:
        require_columns(pd.DataFrame(columns=self.data.listed), (cause, outcome), "variable")
        if cause == outcome:
            raise DataError(f"{cause!r} is both the cause and the outcome. Name two columns.")
        a, b = self.data.names.index(cause), self.data.names.index(outcome)
        for place in (a, b):
            scale, node = self.data.scales[place], np.searchsorted(self.data.owners, place)
            values = self.data.values[:, node]
            if scale.kind == "binary" and min((values > 0).sum(), (values < 0).sum()) < MIN_ARM:
                raise DataError(
                    f"One value of {scale.name!r} is in fewer than {MIN_ARM} rows, too few to "
                    "measure an effect's uncertainty."
                )
            if scale.kind == "unordered":
                raise DataError(
                    f"{scale.name!r} has unordered labels, so no one number is its effect. Merge "
                    "them into two, or make the column an ordered categorical."
                )
        return a, b

    def _answers(self, a: int, b: int, reading: Reading, level: float) -> list[_Answer]:
        """The effect under one reading of the graph, and a second if the data contradict it."""
        if reading.adjust is None:
            return [_Answer(0.0, 0.0, (0.0, 0.0))]
        owners, scales = self.data.owners, self.data.scales
        ends, controls = owners.searchsorted([a, b]), np.isin(owners, reading.adjust)
        slope, error = self.adjustment.slope(ends[0], ends[1], np.flatnonzero(controls))
        missing = min(np.isnan(self.data.values[:, ends]).any(axis=1).mean(), 0.9)
        unit = scales[b].unit / scales[a].unit
        slope, error = unit * slope, float(unit * error * np.sqrt((1 + missing) / (1 - missing)))
        margin = special.stdtrit(RESAMPLES - 1, (1 + level) / 2) * error
        measured = _Answer(slope, error, (slope - margin, slope + margin))
        if reading.reaches:
            return [measured]
        # With no path in the graph, the interval still allows for one that the search missed.
        none = _Answer(0.0, error, (min(slope - margin, 0), max(slope + margin, 0)))
        return [none, measured] if abs(slope) > CONTRADICTION * error else [none]
