"""Choose the curves and products that a regression needs, by forward selection."""

import numpy as np
from scipy import special

from pycausal_iv.inference.basis import Basis, Terms
from pycausal_iv.inference.projection import RIDGE, solve, stack
from pycausal_iv.inference.sample import Array, Indices, Sample

CURVE_LEVEL = 0.05  # the chance of taking any needless curve
PRODUCT_LEVEL = 0.01
SHORTLIST = 24
ROUNDS = 4
ROWS_PER_TERM = 20
MIN_NEW_VARIANCE = 1e-6


def select_terms(
    basis: Basis, *, target: Array, fixed: Array, root: Array, sample: Sample
) -> Terms:
    """Return the terms that explain `target` beyond an intercept and the `fixed` columns.

    `target` is already weighted, and `root` holds the row multipliers that weigh the rest. Each
    round shortlists products by their score against the current residuals, then adds curves and
    shortlisted products one at a time while the best clears a Bonferroni threshold.
    """
    chosen = basis.curves[:0]
    if not len(basis.lines):
        return chosen
    curve_bar = special.chdtri(1, CURVE_LEVEL / max(len(basis.curves), 1))
    product_bar = special.chdtri(1, PRODUCT_LEVEL / max(len(basis.factors) ** 2 / 2, 1))
    for _ in range(ROUNDS):
        known = stack(np.ones(sample.n), fixed, chosen.values)
        known *= root[:, None]
        residual = target - known @ solve(known.T @ known, known.T @ target)
        pool = Terms.join(basis.curves, basis.products(_shortlist(basis, residual * root)))
        bars = np.where(pool.is_product, product_bar, curve_bar)
        room = sample.n // ROWS_PER_TERM - len(chosen)
        taken = _forward(known, pool.values * root[:, None], residual, bars, room, sample)
        if not len(taken):
            break
        chosen = Terms.join(chosen, pool[taken])
    return chosen


def _shortlist(basis: Basis, scores: Array) -> Indices:
    """The pairs of factors whose products line up best with the residuals."""
    factors, owners = basis.factors.values, basis.factors.owners[:, 0]
    scored = factors * scores[:, None]
    variance = np.square(factors).T @ np.square(scored)
    pairs = np.argwhere(np.triu(owners[:, None] != owners) & (variance > 0))
    left, right = pairs.T
    strength = (factors.T @ scored)[left, right] ** 2 / variance[left, right]
    return pairs[np.argsort(-strength)[:SHORTLIST]]


def _forward(
    known: Array, pool: Array, residual: Array, bars: Array, room: int, sample: Sample
) -> Indices:
    """Greedy selection on the Gram matrix, with gains deflated for unequal or clustered noise."""
    size = np.einsum("ij,ij->j", pool, pool)
    pool -= (solve(known.T @ known, known.T @ pool).T @ known.T).T
    gram, moments, total = pool.T @ pool, pool.T @ residual, residual @ residual
    floor = RIDGE * total
    scores = sample.totals(pool * residual[:, None])
    robust = np.einsum("ij,ij->j", scores, scores)
    plain = np.diag(gram) * total / sample.n
    bars = bars * np.maximum(1, np.divide(robust, plain, out=np.ones(len(bars)), where=plain > 0))
    taken: list[int] = []
    while len(taken) < min(room, len(bars)) and total > floor:
        fresh = np.diag(gram) > MIN_NEW_VARIANCE * size
        gains = np.divide(moments**2, np.diag(gram), out=np.zeros(len(bars)), where=fresh)
        gains[gains * (sample.n - known.shape[1] - len(taken)) <= bars * total] = 0
        best = int(gains.argmax())
        if not gains[best]:
            break
        taken.append(best)
        step = gram[best] / gram[best, best]
        total -= gains[best]
        moments = moments - step * moments[best]
        gram = gram - np.outer(step, gram[best])
    return np.array(taken, dtype=np.intp)
