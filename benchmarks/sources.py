"""Instruments in images or spread over columns, and latents as controls."""

from functools import partial

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from studies import main, seeds_of, show, study

import pycausal_iv as civ
from pycausal_iv.simulate import draw_digits

DIGIT_DRAWS = {("balanced", 10_000): 30, ("balanced", 2000): 10, ("none", 10_000): 10}
DIGIT_DRAWS |= {("paper", 10_000): 30, ("paper", 2000): 10}


def _digits(design: str, n: int, seed: int) -> list[dict[str, object]]:
    truth = draw_digits(design, n=n, seed=seed)
    known = truth.data.join(truth.digits)
    fit = partial(civ.estimate_effect, treatment="w", outcome="y")
    effects = {
        "auto": (found := fit(truth.data, images=truth.images)),
        "regression on the true ones digit": fit(known, covariates="ones", method="ols"),
        "IV on the true digits": fit(known, instruments="tens"),
    }
    if found.status == "ambiguous" and design != "none":
        effects["auto, told the part"] = fit(
            truth.data, images=truth.images, instruments="image part 1"
        )
    if found.status == "supported" and seed % 3 == 0:
        effects["divvae"] = fit(truth.data, images=truth.images, method="divvae", progress=False)
    return [
        {
            "design": design,
            "n": n,
            "method": name,
            "supported %": 100 * (effect.status == "supported"),
            "error %": 100 * abs(effect.estimate / truth.effect - 1),
            "the oracle's, on those draws": np.sign(abs(effect.estimate))
            * 100
            * abs(effects["IV on the true digits"].estimate / truth.effect - 1),
            "coverage %": 100 * (truth.effect in effect.confidence_set),
        }
        for name, effect in effects.items()
    ]


def digits() -> None:
    """The paper's figure 9, and two harder designs."""
    cells = [(*cell, seed) for cell, k in DIGIT_DRAWS.items() for seed in seeds_of("digits", k)]
    draws = Parallel(n_jobs=-1)(delayed(_digits)(*cell) for cell in cells)
    groups = pd.DataFrame([row for rows in draws for row in rows]).groupby(
        ["design", "n", "method"]
    )
    show("Two-digit numbers", groups.mean().assign(draws=groups.size()), 2)


def _with_and_without(option: str, designs: list[str], draws: int) -> None:
    methods = {"auto": "auto", option: partial(civ.estimate_effect, **{option: True})}
    table = study(designs, sizes=10_000, draws=draws, methods=methods).table
    shown = ["supported", "ambiguous", "wrong", "coverage", "error"]
    show(f"`{option}`, in percent", 100 * table.set_index(["design", "method"])[shown])


def composites() -> None:
    _with_and_without("composites", ["spread", "spread_none", "mixed"], 50)


def latents() -> None:
    _with_and_without("latent_controls", ["shared_cause", "plain"], 50)


if __name__ == "__main__":
    main(__doc__, digits, composites, latents)
