"""The `residual_em` method: maximum likelihood for the graph and its latents together."""

from dataclasses import replace
from functools import partial

import numpy as np

from pycausal_iv.graphs.learners import Learner, get_learner
from pycausal_iv.inference.sample import Array, Mask
from pycausal_iv.latents.choice import best_fit
from pycausal_iv.latents.em import StructuralEm
from pycausal_iv.latents.model import LatentModel
from pycausal_iv.latents.task import Discovery, Task, adjacency_share


def discover(task: Task, *, search: str | Learner = "order") -> Discovery:
    n = len(task.values)
    start = partial(
        StructuralEm, n=n, constraints=task.constraints, tick=task.tick, learner=get_learner(search)
    )
    em = start(task.correlation, rng=task.rng)
    confounded = em.from_factors(0)
    fit = best_fit(em, confounded, task.n_latents)

    def relearn(covariance: Array, rng: np.random.Generator) -> Mask:
        """Start the search afresh, so that a resample is not drawn to the edges already found."""
        again = start(covariance, rng=rng)
        first = again.alternate(again.fit(fit.dag, fit.shared).shared, None)
        return again.alternate(first.shared, first.dag, kicks=em.p).dag.edges

    dags = task.resampled(relearn, task.values, task.bootstrap or 0)
    model = _principal_axes(fit.model)
    return Discovery(
        model=model,
        confounded=confounded.dag.edges if model.k else model.edges,
        scorer=model.scores,
        adjusters=None,
        strength=adjacency_share(dags) if dags else None,
        diagnostics={
            "score": fit.score,
            "score_without_latents": confounded.score if model.k else fit.score,
            "edge_cost": em.edge_cost,
            "latent_cost": em.latent_cost,
            "max_leverage": float(model.leverage.max()),
        },
    )


def _principal_axes(model: LatentModel) -> LatentModel:
    """Pick one of the equally good rotations: strongest first, each with mostly positive loadings."""
    loadings = np.linalg.eigh(model.information)[1][:, ::-1].T @ model.loadings
    return replace(model, loadings=loadings * np.where(loadings.sum(axis=1) < 0, -1, 1)[:, None])
