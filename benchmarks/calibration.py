"""How often `auto` is confidently wrong, on every simulated design.

./run python benchmarks/calibration.py
"""

import argparse

import numpy as np
import pandas as pd
from accuracy import FIRST_SEED, ROLES
from joblib import Parallel, delayed

import pycausal_iv as civ


def one_draw(design: str, n: int, seed: int) -> dict[str, object]:
    truth = civ.simulate.draw(design, n=n, seed=seed)
    row = {"design": design, "n": n}
    try:
        effect = civ.estimate_effect(truth.data, **ROLES)
    except civ.DataError:  # a rare treatment may leave too few treated rows
        return row | {"supported": False, "wrong": False, "union covers": np.nan}
    supported, covers = effect.status == "supported", truth.effect in effect.confidence_set
    return row | {
        "supported": supported,
        "wrong": supported and not covers,
        "union covers": float(covers) if effect.status == "ambiguous" else np.nan,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--n", type=int, nargs="+", default=[2000, 10_000])
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--designs", nargs="+", default=list(civ.simulate.DESIGNS))
    args = parser.parse_args()
    # Designs share their noise for a given seed, so each gets seeds of its own.
    rows = Parallel(n_jobs=-1)(
        delayed(one_draw)(design, n, FIRST_SEED * (2 + place) + i)
        for place, design in enumerate(civ.simulate.DESIGNS)
        if design in args.designs
        for n in args.n
        for i in range(args.seeds)
    )
    table = 100 * pd.DataFrame(rows).groupby(["n", "design"], sort=False).mean()
    print(table.unstack("n").round(0).to_string())
    print(table.groupby("n").wrong.mean().round(1).rename("wrong, over all designs").to_string())


if __name__ == "__main__":
    main()
