"""Every graph method on the simulation of Hayete and others. RFCI needs pcalg."""

import pandas as pd
from timing import SEED

import pycausal_iv as civ

DRAWS = 3


def one_draw(seed: int) -> pd.DataFrame:
    truth = civ.simulate.draw_graph("paper", seed=seed)
    comparison = civ.compare_graphs(truth.data, truth, timeout=60, progress=False)
    links = {name: graph.links() for name, graph in comparison.results.items()}
    at_z = {name: sum("Z" in link for link in found) for name, found in links.items()}
    return comparison.table.assign(edges_at_z=comparison.table.method.map(at_z))


if __name__ == "__main__":
    table = pd.concat(one_draw(SEED + i) for i in range(DRAWS))
    shown = ["edges", "edges_at_z", "shd", "recall", "latents", "seconds"]
    print(table.groupby(["method", "status"], sort=False)[shown].mean().round(2).to_string())
