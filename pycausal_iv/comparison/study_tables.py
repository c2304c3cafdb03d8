"""What a study returns."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np
import pandas as pd

from pycausal_iv.comparison.ledger import KEYS, Cell
from pycausal_iv.results import Status

NUMBERS = [
    *("truth", "estimate", "std_error", "covers", "width"),
    *("n_valid", "valid_listed", "invalid_used", "seconds"),
]
ANSWERS = ["supported", "unchecked"]


@dataclass(frozen=True, repr=False, eq=False)
class Study:
    """`draws` has a row per fit. docs/studies.md describes both tables."""

    draws: pd.DataFrame

    @classmethod
    def of(cls, rows: Mapping[Cell, Mapping[str, Any]]) -> "Study":
        records = [dict(zip(KEYS, cell, strict=True)) | dict(row) for cell, row in rows.items()]
        draws = pd.DataFrame(records, columns=[*KEYS, "status", *NUMBERS, "reason"])
        draws = draws.astype(dict.fromkeys(NUMBERS, float)).fillna({"reason": ""})
        draws.loc[draws.covers.notna() & draws.width.isna(), "width"] = np.inf
        return cls(draws)

    @property
    def table(self) -> pd.DataFrame:
        """A row per design, size and method. Shares are of all the draws."""
        draws = self.draws
        answered = draws.status.isin(ANSWERS)
        gap = (draws.estimate - draws.truth).where(answered)
        measures = draws[["design", "n", "method"]].assign(
            **{status: draws.status == status for status in get_args(Status)},
            no_result=~draws.status.isin(get_args(Status)),
            wrong=(draws.status == "supported") & (draws.covers == 0),
            coverage=draws.covers,
            error=gap.abs() / draws.truth.abs().replace(0, np.nan),
            bias=gap,
            rmse=gap**2,
            width=draws.width.where(answered),
            seconds=draws.seconds,
        )
        cells = measures.groupby(["design", "n", "method"], sort=False)
        table = cells.mean().assign(width=cells.width.median(), rmse=lambda t: t.rmse**0.5)
        table.insert(0, "draws", cells.size())
        table.insert(table.columns.get_loc("bias"), "error_sd", cells.error.std())
        return table.reset_index()

    def summary(self) -> str:
        table, failures = self.table, self.draws[self.draws.reason != ""]
        lines = [table.to_string(index=False, float_format="{:.3g}".format, na_rep="-")]
        for (method, status), rows in failures.groupby(["method", "status"], sort=False):
            lines.append(f"{method}: {status} in {len(rows):,} draw(s). {rows.reason.iloc[0]}")
        return "\n".join(lines)

    def __repr__(self) -> str:
        return self.summary()
