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
    chosen = basis.curves[np.arange(0)]
    if not len(basis.lines):
        return chosen
    curve_bar = special.chdtri(1, CURVE_LEVEL / max(len(basis.curves), 1))
    product_bar = special.chdtri(1, PRODUCT_LEVEL / max(len(basis.factors) ** 2 / 2, 1))
    curves = basis.curves.values if (root == 1).all() else basis.curves.values * root[:, None]
    among_curves = curves.T @ curves
    for _ in range(ROUNDS):
        known = stack(np.ones(sample.n), fixed, chosen.values)
        known *= root[:, None]
        among_known = known.T @ known
        residual = target - known @ solve(among_known, known.T @ target)
        shortlist = basis.products(_shortlist(basis, residual * root))
        products = shortlist.values * root[:, None]

        across = curves.T @ products
        gram = np.block([[among_curves, across], [across.T, products.T @ products]])
        overlap = np.hstack([known.T @ curves, known.T @ products])
        noise = np.concatenate([_noise(part, residual, sample) for part in (curves, products)])
        plain = np.diag(gram) * (residual @ residual) / sample.n
        bars = np.repeat([curve_bar, product_bar], [len(basis.curves), len(shortlist)])
        bars *= np.maximum(1, np.divide(noise, plain, out=np.ones(len(bars)), where=plain > 0))
        taken = _forward(
            gram - overlap.T @ solve(among_known, overlap),
            np.concatenate([residual @ curves, residual @ products]),
            total=float(residual @ residual),
            bars=bars / max(sample.n - known.shape[1], 1),
            floors=MIN_NEW_VARIANCE * np.diag(gram),
        )[: max(sample.n // ROWS_PER_TERM - len(chosen), 0)]
        if not len(taken):
            break
        place = taken - len(basis.curves)
        chosen = Terms.join(chosen, basis.curves[taken[place < 0]], shortlist[place[place >= 0]])
    return chosen


def _shortlist(basis: Basis, scores: Array) -> Indices:
    """The pairs of factors whose products line up best with the residuals."""
    factors, owners = basis.factors.values, basis.factors.owners[:, 0]
    scored = factors * scores[:, None]
    sums = factors.T @ scored
    scored *= factors
    variance = scored.T @ scored
    pairs = np.argwhere(np.triu(owners[:, None] != owners) & (variance > 0))
    left, right = pairs.T
    return pairs[np.argsort(-(sums[left, right] ** 2) / variance[left, right])[:SHORTLIST]]


def _noise(terms: Array, residual: Array, sample: Sample) -> Array:
    """The variance of each term's score, allowing for unequal or clustered noise."""
    scores = (sample.totals(term * residual) for term in terms.T)
    return np.array([score @ score for score in scores])


def _forward(gram: Array, moments: Array, *, total: float, bars: Array, floors: Array) -> Indices:
    """Take terms while one explains more than its bar's share of what is left of `total`."""
    taken: list[int] = []
    exhausted = RIDGE * total
    while len(bars) and total > exhausted:
        fresh = np.diag(gram) > floors
        gains = np.divide(moments**2, np.diag(gram), out=np.zeros(len(bars)), where=fresh)
        gains[gains <= bars * total] = 0
        best = int(gains.argmax())
        if not gains[best]:
            break
        taken.append(best)
        step = gram[best] / gram[best, best]
        total -= gains[best]
        moments = moments - step * moments[best]
        gram = gram - np.outer(step, gram[best])
    return np.array(taken, dtype=np.intp)
