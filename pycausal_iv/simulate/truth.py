"""A simulated table, with the truth that estimators must not see."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pycausal_iv.inference.sample import Array


@dataclass(frozen=True, kw_only=True)
class Simulation:
    """`data` has the treatment in column "w", the outcome in "y", and covariates in the rest."""

    data: pd.DataFrame
    effect: float  # where it varies, weighted by how much the instruments move each row
    instruments: tuple[str, ...]  # the columns that are valid instruments
    latent_instruments: Array  # (n, k): the hidden sources behind them

    @classmethod
    def of(
        cls,
        covariates: Mapping[str, Array],
        *,
        w: Array,
        y: Array,
        effect: Array | float,
        instruments: Sequence[str],
        latent: Array,
        movement: Array | float = 1.0,
    ) -> "Simulation":
        effects, weights = np.broadcast_arrays(effect, movement)
        return cls(
            data=pd.DataFrame({**covariates, "w": w, "y": y}),
            effect=float(effect if np.ndim(effect) == 0 else np.average(effects, weights=weights)),
            instruments=tuple(instruments),
            latent_instruments=latent,
        )
