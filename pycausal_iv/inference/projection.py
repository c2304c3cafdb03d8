"""Least-squares residuals, safe when the regressors are collinear."""

import numpy as np

from pycausal_iv.inference.sample import Array, Mask

RANK_TOLERANCE = 1e-11  # on eigenvalues of the regressors' correlation matrix
RIDGE = 1e-9


def stack(*parts: Array) -> Array:
    """Join vectors and matrices side by side, with each column contiguous in memory."""
    return np.vstack([part.T for part in parts]).T


def orthonormal(values: Array, *, scale: Array | None = None) -> Array:
    """An orthonormal basis for the span of the columns.

    For residuals, `scale` gives the original columns' norms, so that rounding error is dropped.
    """
    gram = values.T @ values
    norms = _norms(gram) if scale is None else np.where(scale > 0, scale, 1.0)
    eigenvalues, vectors = np.linalg.eigh(gram / np.outer(norms, norms))
    kept = eigenvalues > RANK_TOLERANCE
    return values @ (vectors[:, kept] / np.sqrt(eigenvalues[kept]) / norms[:, None])


def without(values: Array, basis: Array) -> Array:
    """Remove the span of an orthonormal basis."""
    return values - basis @ (basis.T @ values)


def solve(gram: Array, moments: Array) -> Array:
    """Solve normal equations, with a ridge too small to matter unless they are singular."""
    norms = _norms(gram)
    scaled = gram / np.outer(norms, norms) + RIDGE * np.eye(len(gram))
    return (np.linalg.solve(scaled, (moments.T / norms).T).T / norms).T


def _norms(gram: Array) -> Array:
    squares = np.diag(gram)
    return np.sqrt(np.where(squares > 0, squares, 1.0))


class Projector:
    """Residuals on any subset of one wide matrix, from a Gram matrix computed once."""

    def __init__(self, values: Array) -> None:
        self.values = values
        self.gram = values.T @ values

    def residuals(self, targets: Array, use: Mask) -> Array:
        """Residuals of the (n, k) targets on the columns where `use` is true."""
        coefficients = np.zeros((len(use), targets.shape[1]))
        coefficients[use] = solve(self.gram[np.ix_(use, use)], (self.values.T @ targets)[use])
        return targets - (coefficients.T @ self.values.T).T
