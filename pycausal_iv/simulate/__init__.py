"""Simulated data with a known truth: `draw("paper", n=10_000, seed=0)`."""

from collections.abc import Callable
from functools import partial

import numpy as np

from pycausal_iv.errors import DataError, quoted
from pycausal_iv.simulate.graphs import GRAPH_DESIGNS, GraphSimulation, draw_graph
from pycausal_iv.simulate.paper import paper_design
from pycausal_iv.simulate.random_design import random_design
from pycausal_iv.simulate.stress import crowded_design, stress_design
from pycausal_iv.simulate.truth import Simulation

__all__ = ["DESIGNS", "GRAPH_DESIGNS", "GraphSimulation", "Simulation", "draw", "draw_graph"]

DESIGNS: dict[str, Callable[[int, np.random.Generator], Simulation]] = {
    "paper": paper_design,
    "paper_nonlinear": partial(paper_design, nonlinear=True),
    "two_siv": partial(paper_design, surrogates=2),
    "three_siv": partial(paper_design, surrogates=3),
    "wide_16": partial(paper_design, columns=16),
    "wide_32": partial(paper_design, columns=32),
    "wide_64": partial(paper_design, columns=64),
    "one_siv": partial(paper_design, x5_moves_treatment=False),
    "shared_proxy": partial(paper_design, x5_moves_treatment=False, continuous=True),
    "plain": stress_design,
    "interactions": partial(stress_design, outcome="interactions"),
    "index": partial(stress_design, outcome="index"),
    "heterogeneous": partial(stress_design, effect_varies="with covariates"),
    "heterogeneous_shifted": partial(stress_design, effect_varies="with covariates", shift=-1.5),
    "gains": partial(stress_design, effect_varies="with confounder"),
    "gains_shifted": partial(stress_design, effect_varies="with confounder", shift=-1.5),
    "conditional": partial(stress_design, sources=1, covariates="conditional"),
    "binary_outcome": partial(stress_design, outcome="binary"),
    "continuous": partial(stress_design, treatment="linear"),
    "continuous_curved": partial(stress_design, sources=1, treatment="curved"),
    "continuous_one": partial(stress_design, sources=1, treatment="linear"),
    "crowded": crowded_design,
    "none": partial(stress_design, sources=0),
    "continuous_none": partial(stress_design, sources=0, treatment="linear"),
    "rare": partial(stress_design, sources=0, covariates="lumpy", shift=-6.0),
    "mixed": partial(stress_design, covariates="mixed"),
    "random": random_design,
    "random_none": partial(random_design, sources=0),
}


def draw(design: str = "paper", *, n: int = 10_000, seed: int = 0) -> Simulation:
    """Draw `n` rows of one of the `DESIGNS`."""
    if design not in DESIGNS:
        raise DataError(f"There is no design {design!r}. Choose from {quoted(DESIGNS, limit=50)}.")
    return DESIGNS[design](n, np.random.default_rng(seed))
