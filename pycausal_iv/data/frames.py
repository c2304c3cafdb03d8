"""Accept any kind of data frame, and settle which column plays which role."""

import difflib
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from pycausal_iv.errors import DataError, quoted

Names = Iterable[Hashable] | str | None


def to_pandas(data: Any) -> pd.DataFrame:
    """Return pandas, polars or Arrow data, or a dict of columns, as a pandas frame."""
    if isinstance(data, Mapping):
        try:
            data = pd.DataFrame(data)
        except ValueError as error:
            raise DataError(f"The columns do not form a table: {error}.") from None
    elif not isinstance(data, pd.DataFrame):
        import narwhals

        try:
            frame = narwhals.from_native(data)
        except TypeError:
            raise DataError(
                f"The data is a {type(data).__name__}. Pass a pandas, polars or Arrow table with "
                "named columns; read_table(path) reads one from a file."
            ) from None
        data = (frame.collect() if isinstance(frame, narwhals.LazyFrame) else frame).to_pandas()
    if repeated := [name for name, count in Counter(map(str, data.columns)).items() if count > 1]:
        raise DataError(f"More than one column is called {quoted(repeated)}. Rename them.")
    return data


def require_columns(frame: pd.DataFrame, names: Iterable[Hashable], role: str) -> None:
    for name in names:
        if not isinstance(name, Hashable):
            raise DataError(f"The {role} must be one column's name, not a {type(name).__name__}.")
        if name not in frame.columns:
            known = {str(column).casefold(): column for column in frame.columns}
            close = difflib.get_close_matches(str(name).casefold(), known, n=1)
            hint = f"Did you mean {known[close[0]]!r}?" if close else ""
            raise DataError(
                f"The {role} {name!r} is not a column. "
                + (hint or f"The columns are {quoted(frame.columns, limit=20)}.")
            )


@dataclass(frozen=True, kw_only=True)
class Roles:
    """Column names by role. `covariates` includes the instruments and the columns ruled out."""

    treatment: Hashable
    outcome: Hashable
    covariates: tuple[Hashable, ...]
    instruments: tuple[Hashable, ...]
    not_instruments: tuple[Hashable, ...]
    cluster: Hashable | None
    weights: Hashable | None
    implied: frozenset[Hashable]  # covariates that the user did not ask for by name


def assign_roles(
    frame: pd.DataFrame,
    *,
    treatment: Hashable,
    outcome: Hashable,
    covariates: Names = None,
    instruments: Names = None,
    not_instruments: Names = None,
    cluster: Hashable | None = None,
    weights: Hashable | None = None,
) -> Roles:
    listed, ruled_in, ruled_out = map(as_tuple, (covariates, instruments, not_instruments))
    named = {
        "treatment": (treatment,),
        "outcome": (outcome,),
        "weights": () if weights is None else (weights,),
        "cluster": () if cluster is None else (cluster,),
        "instrument": ruled_in,
        "column ruled out": ruled_out,
        "covariate": listed,
    }
    role_of: dict[Hashable, str] = {}
    for role, names in named.items():
        require_columns(frame, names, role)
        for name in names:
            earlier = role_of.get(name, role)
            is_covariate = earlier in ("instrument", "column ruled out") and role == "covariate"
            if earlier not in (role, "cluster") and not is_covariate:
                raise DataError(
                    f"{name!r} is given as both the {earlier} and the {role}. Give it one role."
                )
            role_of[name] = role
    implied = [name for name in frame.columns if name not in role_of] if covariates is None else []
    wanted = {*listed, *ruled_in, *ruled_out, *implied}
    return Roles(
        treatment=treatment,
        outcome=outcome,
        covariates=tuple(name for name in frame.columns if name in wanted),
        instruments=tuple(dict.fromkeys(ruled_in)),
        not_instruments=ruled_out,
        cluster=cluster,
        weights=weights,
        implied=frozenset(implied),
    )


def as_tuple(names: Names) -> tuple[Hashable, ...]:
    if names is None:
        return ()
    return (names,) if isinstance(names, str) or not isinstance(names, Iterable) else tuple(names)
