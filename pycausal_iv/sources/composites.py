"""Replace each set of columns that measure one thing by their first principal component."""

import numpy as np
from scipy.cluster import hierarchy

from pycausal_iv.data.dataset import Dataset
from pycausal_iv.errors import quoted
from pycausal_iv.inference.basis import standardised
from pycausal_iv.inference.projection import stack
from pycausal_iv.sources.table import Source, with_sources

MIN_ITEMS = 4
MIN_CORRELATION = 0.15  # the average between any two parts of a set


def with_composites(data: Dataset) -> Dataset:
    """Neither the treatment nor the outcome has a say in the sets or their weights."""
    free = data.others([*data.instruments, *data.ruled_out])
    items = np.array([j for j in free if data.blocks[j].shape[1] == 1])
    sources, scores, replaced = [], [], []
    if len(items) >= MIN_ITEMS:
        values = standardised(data.matrix(items))
        correlation = values.T @ values / len(values)
        gaps = 1 - np.abs(correlation[np.triu_indices(len(items), 1)]).clip(max=1)
        sets = hierarchy.fcluster(hierarchy.average(gaps), 1 - MIN_CORRELATION, "distance")
        for members in (np.flatnonzero(sets == label) for label in np.unique(sets)):
            if len(members) < MIN_ITEMS:
                continue
            sizes, axes = np.linalg.eigh(correlation[np.ix_(members, members)])
            if sizes[-2] < (1 + np.sqrt(len(members) / len(values))) ** 2:  # the rest is noise
                names = data.names(items[members])
                origin = f"the first principal component of {quoted(names, limit=50)}"
                sources.append(Source(name=f"{names[0]} and {len(names) - 1} more", origin=origin))
                scores.append(values[:, members] @ axes[:, -1])
                replaced += items[members].tolist()
    notes = [] if sources else [f"No {MIN_ITEMS} or more covariates measure one thing."]
    joined = stack(np.empty((data.sample.n, 0)), *scores)
    return with_sources(data, sources, joined, replacing=replaced, notes=notes)
