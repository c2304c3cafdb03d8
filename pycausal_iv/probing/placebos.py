"""Outcomes that the treatment cannot affect. Valid instruments find no effect on them."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from pycausal_iv.answers import fit_row
from pycausal_iv.data.dataset import Dataset
from pycausal_iv.data.prepare import as_variable
from pycausal_iv.data.values import clean
from pycausal_iv.errors import DataError, quoted
from pycausal_iv.inference.two_stage import TwoStage
from pycausal_iv.probing.rows import Rows
from pycausal_iv.results import Effect

ALARM_LEVEL = 0.01  # over all the placebos


def with_placebos(effect: Effect, data: Dataset, placebos: pd.DataFrame) -> Effect:
    """Test the result's instruments or, if it is ambiguous, each of its candidates."""
    choices: list[Sequence[Hashable]] = [[row.column] for row in effect.contenders]
    if effect.instruments and not choices:
        choices = [effect.instruments]
    if not choices:
        note = "The placebos were not tested, because the result rests on no instrument."
        return replace(effect, notes=(*effect.notes, note))
    rows = []
    for name, column in placebos[data.used].reset_index(drop=True).items():
        values = clean(column)
        kept = values.notna().to_numpy()
        for chosen in choices:
            part = Rows.of(data, kept, data.places(chosen))
            if part is None:
                raise DataError(
                    f"The placebo {name!r} has values in {kept.sum():,} of the rows used, which "
                    "are too few or too alike to test. Fill it in, or leave it out."
                )
            y = as_variable(values[kept], "placebo").values
            fit = TwoStage.given(part.controls(y), y=y, w=part.w, z=part.z, sample=part.sample)
            labels = {"placebo": name, "instruments": ", ".join(map(str, chosen))}
            numbers = fit_row(fit, effect.level) | {"p_value": fit.p_value(0.0)}
            rows.append(labels | {"n_rows": part.sample.n} | numbers)
    table, reason = pd.DataFrame(rows), effect.reason
    failed = table[table.p_value < ALARM_LEVEL / placebos.shape[1]]
    for instruments, names in failed.groupby("instruments", sort=False).placebo:
        reason += (
            f" But a placebo fails: {instruments} is linked to {quoted(np.unique(names).tolist())}"
            ", which the treatment cannot affect, so do not rely on it as an instrument."
        )
    return replace(effect, placebos=table, reason=reason)
