"""Fill in missing values from a normal model of the columns."""

import numpy as np

from pycausal_iv.graphs.constraints import Constraints
from pycausal_iv.inference.basis import standardised
from pycausal_iv.inference.sample import Array
from pycausal_iv.latents.choice import best_fit
from pycausal_iv.latents.em import StructuralEm

SEARCHES = 2
DRAWS = 4


def fill(values: Array, precision: Array, rng: np.random.Generator | None = None) -> Array:
    """Replace each row's NaNs by their mean given the rest or, with a generator, by a draw."""
    gaps, filled = np.isnan(values), np.nan_to_num(values)
    for row in np.flatnonzero(gaps.any(axis=1)):
        missing = np.flatnonzero(gaps[row])
        block, pull = precision[np.ix_(missing, missing)], -precision[missing] @ filled[row]
        if rng is not None:
            pull += np.linalg.cholesky(block) @ rng.normal(size=len(missing))
        filled[row, missing] = np.linalg.solve(block, pull)
    return filled


def complete(values: Array, constraints: Constraints, rng: np.random.Generator) -> Array:
    """Alternate fitting the graph with its latents and drawing the gaps from it.

    Draws, unlike means, leave the columns as noisy as they are, so they invent no edges.
    """
    if not np.isnan(values).any():
        return values
    n, filled = len(values), standardised(np.nan_to_num(values))
    for _ in range(SEARCHES):
        em = StructuralEm(filled.T @ filled / n, n, constraints, rng=rng)
        fit = best_fit(em, em.from_factors(0))
        for _ in range(DRAWS):
            filled = standardised(fill(values, fit.model.precision(), rng))
            em = StructuralEm(filled.T @ filled / n, n, constraints, rng=rng)
            fit = em.fit(fit.dag, fit.shared)
    return fill(values, fit.model.precision(), rng)
