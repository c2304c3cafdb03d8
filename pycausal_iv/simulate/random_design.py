"""A design drawn afresh from each seed, so that nothing can be tuned to it."""

import numpy as np
from scipy.special import expit, ndtr

from pycausal_iv.inference.basis import standardised
from pycausal_iv.simulate.truth import Simulation


def random_design(n: int, rng: np.random.Generator, *, sources: int | None = None) -> Simulation:
    """Draw up to four instruments among 4 to 14 correlated, skewed or binary confounders.

    The link, the shape of the outcome, the noise and the effect's variation are drawn too.
    """
    sources = int(rng.integers(1, 5)) if sources is None else sources
    others = int(rng.integers(4, 15))

    def signed(count: int, low: float, high: float) -> np.ndarray:
        return rng.uniform(low, high, count) * rng.choice([-1, 1], count)

    def reshaped(rows: np.ndarray) -> np.ndarray:
        for row in rows:
            shapes = [row, row, row > rng.uniform(-0.8, 0.8), np.exp(0.5 * row), np.round(row)]
            row[:] = shapes[rng.integers(len(shapes))]
        return standardised(rows.T).T

    def sometimes(chance: float, count: int = 1) -> np.ndarray:
        return rng.random(count) < chance

    u, shared = rng.normal(size=(2, n))
    c = rng.normal(size=(others, n))
    c += np.outer(signed(others, 0.2, 0.8) * sometimes(0.4, others), shared)
    c = reshaped(c + np.outer(signed(others, 0.3, 0.8) * sometimes(0.2, others), u))
    z = reshaped(rng.normal(size=(sources, n)) + np.outer(0.5 * sometimes(0.3, sources), c[0]))

    a = (signed(others, 0.3, 0.9) * sometimes(0.7, others)) @ c
    t = signed(sources, 0.5, 1.3) @ z + a + rng.uniform(0.7, 1.5) * u + rng.uniform(-2, 1)
    scaled = t / t.std()
    link = rng.integers(5)
    if link < 2:
        w, movement = 1.0 * rng.binomial(1, expit(t)), expit(t) * expit(-t)
    elif link == 2:
        w, movement = 1.0 * rng.binomial(1, ndtr(t / 1.5)), np.exp(-((t / 1.5) ** 2) / 2)
    elif link == 3:
        w, movement = t + rng.normal(size=n), np.ones(n)
    else:
        w, movement = 1.0 * rng.poisson(np.exp(0.6 * scaled)), np.exp(0.6 * scaled)

    g = signed(others, 0.3, 1.3) @ c + rng.uniform(1, 2.5) * u
    bends = [c[0] * c[1], np.sin(2 * c[2]), 0.5 * c[3] ** 2, 2 * np.tanh(a)]
    g += sometimes(0.25, len(bends)) @ np.array(bends)
    noise = rng.standard_t(rng.choice([4, 100]), n) * np.exp(0.3 * sometimes(0.4) * np.tanh(c[1]))
    effect = signed(1, 0.5, 2) + 0.5 * sometimes(0.2) * c[2]
    names = [f"S{k + 1}" for k in range(sources)] + [f"C{k + 1}" for k in range(others)]
    return Simulation.of(
        dict(zip(names, np.vstack([z, c]), strict=True)),
        w=w,
        y=effect * w + g + noise,
        effect=effect,
        instruments=names[:sources],
        latent=z.T,
        movement=movement,
    )
