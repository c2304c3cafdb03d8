"""Total effects from a learnt graph, by adjustment in the covariance left given the latents."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np

from pycausal_iv.graphs.equivalence import orientations, reachable
from pycausal_iv.inference.projection import solve, stack
from pycausal_iv.inference.sample import Array, Indices, Mask
from pycausal_iv.latents.model import LatentModel, fit_parameters
from pycausal_iv.latents.task import covariance, resample

RESAMPLES = 100
STEPS = 200
MAX_ORIENTATIONS = 2000


@dataclass(frozen=True)
class Reading:
    """What one way of directing the cause's open edges implies."""

    reaches: bool  # is there a path from the cause to the outcome?
    adjust: tuple[int, ...] | None  # None if the outcome is a parent of the cause


def readings(pattern: Mask, cause: int, outcome: int) -> list[Reading]:
    """The distinct readings, or none if there are too many orientations to list."""
    options = list(islice(orientations(pattern, cause), MAX_ORIENTATIONS + 1))
    if len(options) > MAX_ORIENTATIONS:
        return []
    return list(dict.fromkeys(_read(option, cause, outcome) for option in options))


def _read(pattern: Mask, cause: int, outcome: int) -> Reading:
    """Adjust for the cause's parents and, for precision, for the other causes of the outcome."""
    if pattern[outcome, cause]:
        return Reading(False, None)
    after = reachable(pattern, cause)
    between = after & reachable(pattern.T, outcome)
    between[[cause, outcome]] = True
    adjust = pattern[:, between].any(axis=1) & ~after
    adjust[outcome] = False
    return Reading(bool(after[outcome]), tuple(np.flatnonzero(adjust).tolist()))


@dataclass(frozen=True, kw_only=True)
class Adjustment:
    """Regressions given the latents, with errors from refitting the latents on resampled rows."""

    values: Array
    model: LatentModel
    adjusters: Array | None
    seed: int

    def _weights(self) -> Iterator[Array]:
        """Equal weights, and then each resample's."""
        n, rng = len(self.values), np.random.default_rng(self.seed)
        yield np.full(n, 1 / n)
        yield from (resample(n, rng) for _ in range(RESAMPLES))

    @cached_property
    def _shared(self) -> list[Array]:
        """The latents' E-step under each set of weights. It serves every pair of columns."""
        model, (n, p) = self.model, self.values.shape
        if self.adjusters is not None or not model.k:
            return [np.empty((0, p))] * (RESAMPLES + 1)
        start = model.shared(self.values.T @ self.values / n)
        matrices = (covariance(self.values, weights) for weights in self._weights())
        return [
            fit_parameters(m, model.edges, start, steps=STEPS, tolerance=1e-3 / n)[1]
            for m in matrices
        ]

    def slope(self, cause: int, outcome: int, controls: Indices) -> tuple[float, float]:
        """The coefficient of one node in the regression of another, and its standard error."""
        nodes = np.r_[outcome, cause, controls].astype(int)
        values = self.values[:, nodes]
        values = values if self.adjusters is None else stack(values, self.adjusters)
        slopes = []
        for weights, shared in zip(self._weights(), self._shared, strict=True):
            left = covariance(values, weights)
            left[: len(nodes), : len(nodes)] -= shared[:, nodes].T @ shared[:, nodes]
            if left[1, 1] > 1e-9:  # a resample can miss every row of a rare cause
                slopes.append(solve(left[1:, 1:], left[1:, 0])[0])
        return float(slopes[0]), float(np.std(slopes[1:], ddof=1))
