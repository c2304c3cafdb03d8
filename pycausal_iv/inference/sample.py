"""How rows are weighted and which of them are independent."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, special

Array = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]

LARGE_DEGREES = 200
LARGE_ROWS_PER_COEFFICIENT = 100


@dataclass(frozen=True)
class Sample:
    """Sampling weights with mean one, and cluster codes 0..G-1 or None.

    Arrays called *weighted* in this package have had their rows multiplied by `root`, so that
    plain least squares on them is weighted least squares.
    """

    weights: Array
    clusters: Indices | None = None

    @property
    def n(self) -> int:
        return len(self.weights)

    @cached_property
    def units(self) -> int:
        """The number of independent units: clusters, or else rows."""
        return self.n if self.clusters is None else int(self.clusters.max()) + 1

    @cached_property
    def root(self) -> Array:
        return np.sqrt(self.weights)

    @cached_property
    def _membership(self) -> sparse.csr_array:
        return sparse.csr_array((np.ones(self.n), (self.clusters, np.arange(self.n))))

    def weigh(self, values: Array) -> Array:
        return (values.T * self.root).T

    def totals(self, scores: Array) -> Array:
        """Sum row scores within each independent unit."""
        return scores if self.clusters is None else self._membership @ scores

    def per_row(self, totals: Array) -> Array:
        """Give each row the value of its unit."""
        return totals if self.clusters is None else totals[self.clusters]

    def variance_factor(self, coefficients: int) -> float:
        """The factor in HC1 or, with clusters, CR1 errors."""
        return self.units / (self.units - 1) * (self.n - 1) / (self.n - coefficients)

    def critical_value(self, level: float, *, basis: Array, coefficients: int) -> float:
        """The cut-off for an HC0 or CR0 Wald statistic on the orthonormal columns of `basis`.

        It is the chi-squared quantile in large samples. Where few units carry the leverage it is
        Hotelling's, with Satterthwaite's degrees of freedom, and where the regression has many
        coefficients it also makes up for the shrunken residuals.
        """
        k = basis.shape[1]
        leverage = self.totals(np.square(basis).sum(axis=1))
        degrees = min(k**2 / (leverage @ leverage), self.units - 1, self.n - coefficients)
        plenty = self.n >= LARGE_ROWS_PER_COEFFICIENT * coefficients
        if self.clusters is None and plenty and degrees >= LARGE_DEGREES:
            return float(special.chdtri(k, 1 - level))
        spare = max(degrees - k + 1, 1)
        shrinkage = self.variance_factor(coefficients) * self.n / (self.n - coefficients)
        return float(shrinkage * k * (spare + k - 1) / spare * special.fdtri(k, spare, level))

    def folds(self, count: int, rng: np.random.Generator) -> Indices:
        """Assign rows to folds at random, keeping each cluster whole."""
        folds = rng.permutation(self.units) % count
        return folds if self.clusters is None else folds[self.clusters]
