"""Score a learnt graph against a simulation's truth."""

import numpy as np

from pycausal_iv.graph import Graph
from pycausal_iv.graphs import metrics
from pycausal_iv.graphs.equivalence import pattern_of
from pycausal_iv.simulate import GraphSimulation


def score_graph(graph: Graph, truth: GraphSimulation) -> dict[str, float]:
    """Compare equivalence classes, standardised coefficients and latents."""
    pattern, weights = metrics.as_matrices(graph.edges, truth.weights.index)
    real = truth.weights.to_numpy()
    real_pattern, spread = pattern_of(real != 0), truth.data.std().to_numpy()
    standard = spread[:, None] / spread
    hidden = truth.latents.shape[1]
    return {
        "shd": metrics.hamming_distance(pattern, real_pattern),
        **metrics.skeleton_scores(pattern, real_pattern),
        "coefficient_error": metrics.coefficient_error(
            weights * standard, real * standard, real_pattern
        ),
        "extra_latents": graph.n_latents - hidden,
        "latent_r2": metrics.latent_r2(graph.latents.to_numpy(), truth.latents)
        if hidden
        else np.nan,
    }
