"""Error, coverage and width on the DIV.VAE paper's two designs.

./run python benchmarks/accuracy.py
"""

import argparse

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import special

import pycausal_iv as civ

FIRST_SEED = 7_000_000  # nothing was tuned on seeds from here up
ROLES = {"treatment": "w", "outcome": "y"}


def told_everything(data: pd.DataFrame, design: str) -> pd.DataFrame:
    """The true chance of treatment as the instrument, with exactly the outcome's own controls.

    The hidden part of the index is normal with variance 12.1, and a logistic adds about 2.9.
    """
    index = -2 + 0.32 * data.X1 + 0.8 * data.X2 + 3 * data.X4 + data.X5
    index += 2 / 2.25 * data.S + 1.8 / 1.61 * data.X6
    shape = data.X6**2 if design == "paper_nonlinear" else data.X6
    return data.drop(columns=["S", "X5"]).assign(chance=special.ndtr(index / 15**0.5), X6=shape)


def one_draw(design: str, n: int, seed: int, networks: list[str]) -> list[dict[str, object]]:
    truth = civ.simulate.draw(design, n=n, seed=seed)
    effects = {
        "auto": civ.estimate_effect(truth.data, **ROLES),
        "ols": civ.estimate_effect(truth.data, **ROLES, method="ols"),
    }
    for method in ("tsls", "ortho_iv", "auto"):
        effects[f"{method}, told"] = civ.estimate_effect(
            truth.data, **ROLES, instruments=truth.instruments, method=method
        )
    effects["the limit"] = civ.estimate_effect(
        told_everything(truth.data, design), **ROLES, instruments="chance", method="tsls"
    )
    correlations = {}
    for objective in networks:
        model = civ.DIVVAE(objective, seed=seed, progress=False).fit(truth.data, **ROLES)
        z, _ = model.transform(truth.data)
        effects[model.effect_.method] = model.effect_
        correlations[model.effect_.method] = np.corrcoef(z.T, truth.latent_instruments.T)[0, 1]
    return [
        {
            "design": design,
            "method": method,
            "answered": effect.status in ("supported", "unchecked"),
            "error": abs(effect.estimate / truth.effect - 1),
            "covers": truth.effect in effect.confidence_set,
            "width": effect.confidence_set.width,
            "oracle_width": effects["ortho_iv, told"].confidence_set.width,
            "correlation": correlations.get(method, np.nan),
        }
        for method, effect in effects.items()
    ]


def summarise(rows: pd.DataFrame) -> pd.Series:
    answered = rows[rows.answered]
    return pd.Series(
        {
            "draws": len(rows),
            "answered %": 100 * rows.answered.mean(),
            "error %": 100 * answered.error.mean(),
            "its SE": 100 * answered.error.sem(),
            "coverage %": 100 * answered.covers.mean(),
            "width ratio": answered.width.median() / answered.oracle_width.median(),
            "Z correlation": rows.correlation.mean(),
            "lowest": rows.correlation.min(),
        }
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--n", type=int, default=10_000)
    parser.add_argument("--seeds", type=int, default=200)
    parser.add_argument("--anchored-seeds", type=int, default=100)
    parser.add_argument("--paper-seeds", type=int, default=20)
    args = parser.parse_args()
    limits = {"anchored": args.anchored_seeds, "paper": args.paper_seeds}
    draws = Parallel(n_jobs=-1)(
        delayed(one_draw)(design, args.n, FIRST_SEED + i, [o for o in limits if i < limits[o]])
        for design in ("paper", "paper_nonlinear")
        for i in range(args.seeds)
    )
    rows = pd.DataFrame([row for draw in draws for row in draw])
    print(rows.groupby(["design", "method"]).apply(summarise).round(2).to_string())


if __name__ == "__main__":
    main()
