"""Graph discovery's time and memory, beside its peers, in one run.

    ./run python benchmarks/graph_speed.py [climbing] [loop] [flop] [large] [command]

`climbing` and `loop` need Rscript with bnlearn on the PATH, and `flop` needs flopsearch.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from timing import SEED, peak_memory, seconds

import pycausal_iv as civ
from pycausal_iv.graphs.climbing import gaussian_bic, hill_climb
from pycausal_iv.graphs.constraints import Constraints
from pycausal_iv.graphs.equivalence import pattern_of
from pycausal_iv.graphs.metrics import hamming_distance
from pycausal_iv.simulate import draw_graph


def bnlearn(job: str, data: pd.DataFrame) -> list[float]:
    with tempfile.TemporaryDirectory() as folder:
        data.to_csv(file := Path(folder, "data.csv"), index=False)
        command = ["Rscript", Path(__file__).with_name("bnlearn_peer.R"), job, file]
        return [float(word) for word in subprocess.check_output(command).split()]


def climb(values: np.ndarray) -> np.ndarray:
    n, p = values.shape
    return hill_climb(np.corrcoef(values.T), n, Constraints.none(p))


def climbing() -> None:
    for seed in range(SEED, SEED + 3):
        data = draw_graph(n=2000, p=200, n_latents=0, seed=seed).data
        ours, (theirs, score) = seconds(climb, data.to_numpy()), bnlearn("hc", data)
        gap = gaussian_bic(data.cov(ddof=0).to_numpy(), 2000, climb(data.to_numpy())) - score
        print(
            f"hc, p=200: {ours:.3f} s against {theirs:.1f} s, {theirs / ours:.0f}x; BIC {gap:+.4f}"
        )


def loop() -> None:
    for p in (50, 100, 200):
        draws = [draw_graph(p=p, seed=SEED + i).data for i in range(3)]
        ours = np.mean([seconds(civ.discover_graph, data, repeats=2) for data in draws])
        theirs = np.mean([bnlearn("loop", data)[0] for data in draws])
        print(f"EM, p={p}: {ours:.2f} s against {theirs:.1f} s, {theirs / ours:.0f}x")


def flop() -> None:
    import flopsearch

    for p in (50, 200, 500):
        rows = []
        for seed in range(SEED, SEED + (2 if p == 500 else 8)):
            truth = draw_graph(n=2000, p=p, n_latents=0, seed=seed)
            values = ((truth.data - truth.data.mean()) / truth.data.std()).to_numpy()
            start = time.perf_counter()
            pattern = flopsearch.flop(values, 2.0, restarts=20) > 0
            row = {"flop s": time.perf_counter() - start}
            row["flop SHD"] = hamming_distance(pattern, pattern_of(truth.weights.to_numpy() != 0))
            for label, k in (("told none", 0), ("default", None)):
                row[f"{label} s"] = seconds(civ.discover_graph, truth.data, n_latents=k, repeats=2)
                graph = civ.discover_graph(truth.data, n_latents=k)
                row[f"{label} SHD"] = civ.score_graph(graph, truth)["shd"]
            rows.append(row)
        print(f"No latents, p={p}:", pd.DataFrame(rows).mean().round(2).to_dict())


def large() -> None:
    setup = f"truth = civ.simulate.draw_graph(n=2000, p=1000, seed={SEED})"
    job = "civ.score_graph(civ.discover_graph(truth.data), truth)"
    print("p=1,000, n=2,000:", peak_memory(setup, job))


def command() -> None:
    for n, p in ((500, 50), (2000, 200)):
        with tempfile.TemporaryDirectory() as folder:
            draw_graph(n=n, p=p, seed=SEED).data.to_csv(
                file := Path(folder, "data.csv"), index=False
            )
            took = seconds(subprocess.check_output, ["pycausal-iv", "discover", file])
        print(f"Command line, p={p}, n={n}: {took:.1f} s")


if __name__ == "__main__":
    PARTS = {part.__name__: part for part in (climbing, loop, flop, large, command)}
    for name in sys.argv[1:] or PARTS:
        PARTS[name]()
