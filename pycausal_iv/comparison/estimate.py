"""The one call that estimates an effect."""

from collections.abc import Hashable
from typing import Any

from pycausal_iv.comparison.registry import METHODS, load_method
from pycausal_iv.data.checks import check_settings
from pycausal_iv.data.frames import Names
from pycausal_iv.data.prepare import prepare
from pycausal_iv.results import Effect


def estimate_effect(
    data: Any,
    treatment: Hashable,
    outcome: Hashable,
    *,
    covariates: Names = None,
    instruments: Names = None,
    not_instruments: Names = None,
    method: str = "auto",
    cluster: Hashable | None = None,
    weights: Hashable | None = None,
    level: float = 0.95,
    seed: int = 0,
    **options: Any,
) -> Effect:
    """Estimate the effect of `treatment` on `outcome` when confounders may be hidden.

    Read the result's `status` before its `estimate`. Bad input raises `DataError`.

    Args:
        data: A pandas, polars or Arrow table. Rows with missing values are dropped and reported.
        treatment: A numeric column, or one with two labels.
        outcome: A numeric column, or one with two labels.
        covariates: Columns fixed before treatment. By default, all that have no other role.
        instruments: Columns that you vouch for. By default the covariates are searched.
        not_instruments: Covariates that may only be controls.
        method: "auto", "divvae", or another of those in docs/effects.md.
        cluster: A column that groups rows which are not independent.
        weights: A column of sampling weights.
        level: The coverage of the confidence set.
        seed: Fixes the folds and the training of the methods that have them.
        options: The method's own settings, such as those of `DIVVAE`.
    """
    check_settings(level=level, seed=seed)
    run = load_method(METHODS, method, options)
    dataset = prepare(
        data,
        treatment=treatment,
        outcome=outcome,
        covariates=covariates,
        instruments=instruments,
        not_instruments=not_instruments,
        cluster=cluster,
        weights=weights,
    )
    return run(dataset, level=level, seed=seed, **options)
