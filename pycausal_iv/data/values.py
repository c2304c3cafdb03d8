"""Read one column's values as numbers or as labels, the way its author meant them."""

import re
import unicodedata
from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd
from pandas.api import types

from pycausal_iv.errors import DataError, quoted

YES = frozenset({"yes", "y", "true", "t", "1"})
NO = frozenset({"no", "n", "false", "f", "0"})
MISSING_NUMBERS = frozenset({".", "na", "n/a", "nan", "null"})
BASELINES = NO | {
    *("control", "ctrl", "placebo", "untreated", "unexposed", "none", "never", "absent"),
    *("negative", "baseline", "standard", "sham", "vehicle", "wt", "wild type", "off", "low"),
    *("alive", "before", "pre"),
}
EXPOSED = YES | {"treated", "treatment", "active", "exposed", "case", "present", "positive"}
NEGATION = re.compile(r"(not?[\s_-]|non)")
FULL_STOP = re.compile(r"(?<=[^\W\d])\.$")
NUMBERING = re.compile(r"^\[?-?\d+[.:)=\]]\s+")  # as in "1. Yes"
GENOTYPE = re.compile(r"(([a-z])/?\2)+")  # case tells AA, Aa and aa apart
DRESSED_NUMBER = r"[-+\u2212]?[$€£¥]? ?[-+]?\d[\d., ]*[%$€£]?"
DATES = ("date", "datetime", "datetime64", "time", "timedelta", "timedelta64", "period")


def clean(series: pd.Series) -> pd.Series:
    """Return floats, or a categorical of tidy labels. Missing values stay missing."""
    if series.dtype != float:
        series = _as_floats_or_labels(series)
    if series.dtype != float:
        return series
    if count := np.count_nonzero(np.isinf(values := series.to_numpy())):
        raise DataError(
            f"{series.name!r} is infinite in {count:,} row(s), perhaps from the log of zero or a "
            "division by zero. Correct those values, or make them missing."
        )
    return pd.Series(values, name=series.name, copy=False)


def _as_floats_or_labels(series: pd.Series) -> pd.Series:
    name = series.name
    if types.infer_dtype(series, skipna=True) in DATES:
        raise DataError(
            f"{name!r} holds dates or times. Turn it into a number, such as a year or days since "
            "a start, or leave it out of the covariates."
        )
    if types.is_complex_dtype(series):
        raise DataError(f"{name!r} holds complex numbers. Use their real part, or leave it out.")
    if types.is_bool_dtype(series) or not types.is_numeric_dtype(series):
        return _from_labels(series)
    return pd.Series(series.to_numpy(float, na_value=np.nan), name=name, copy=False)


def _from_labels(series: pd.Series) -> pd.Series:
    declared = isinstance(series.dtype, pd.CategoricalDtype)
    try:
        codes, found = pd.factorize(series, sort=declared)
    except (TypeError, NotImplementedError):
        raise DataError(
            f"{series.name!r} holds lists or other nested values. Give each its own column."
        ) from None
    labels = pd.Series([" ".join(str(label).split()) for label in found], dtype=object)
    keys = labels.map(_folded).astype(object)
    if not declared:
        numbers = pd.to_numeric(labels, errors="coerce").to_numpy(float)
        words = np.isnan(numbers) & ~keys.isin(MISSING_NUMBERS | {""}).to_numpy()
        if not words.any():
            return pd.Series(np.append(numbers, np.nan)[codes], name=series.name)
        counts = np.bincount(codes[codes >= 0], minlength=len(labels))
        if counts[~np.isnan(numbers)].sum() > counts[words].sum() and not _is_yes_no(keys):
            raise DataError(
                f"{series.name!r} is mostly numbers, but also holds {quoted(labels[words])}. "
                "Correct those values or make them missing. If the numbers are only labels, give "
                "the column a categorical type. If the words are a file's value labels and their "
                "codes are real amounts, name the column in --codes."
            )
        dressed = labels.str.fullmatch(DRESSED_NUMBER).to_numpy(bool) & words
        if 2 * counts[dressed].sum() > counts[words].sum():
            raise DataError(
                f"{series.name!r} holds numbers written as text, such as "
                f"{quoted(labels[dressed][:2])}. Write them plainly, with a decimal point. If they "
                "are only labels, give the column a categorical type."
            )
    merged, levels = pd.factorize(_unify(labels, keys).mask(keys == ""))
    tidy = pd.Categorical.from_codes(
        np.append(merged, -1)[codes], levels, ordered=declared and series.dtype.ordered
    )
    return pd.Series(tidy, name=series.name)


def _folded(label: str) -> str:
    """Without case, full-width letters or a full stop after the last word."""
    return FULL_STOP.sub("", unicodedata.normalize("NFKC", label).casefold())


def _is_yes_no(keys: pd.Series) -> bool:
    return bool(keys.isin(YES | NO | {""}).all())


def _unify(labels: pd.Series, keys: pd.Series) -> pd.Series:
    """Give one spelling to labels that differ only in form, or in their way of saying yes."""
    if _is_yes_no(keys):
        keys = keys.isin(YES).mask(keys == "")
    elif keys.nunique() == 1 or all(GENOTYPE.fullmatch(key) for key in keys if key):
        return labels
    return labels.groupby(keys, dropna=False).transform("first")


def label_key(label: str) -> str:
    """What a label has in common with its other spellings."""
    key = _folded(label).removesuffix(".0")
    return "yes" if key in YES else "no" if key in NO else key


def baseline_first(labels: Sequence[Hashable], *, ordered: bool) -> list[Hashable]:
    """Order two labels as (no, yes): by their meaning, a declared order, or else the alphabet."""

    def rank(label: Hashable) -> tuple[int, float, str]:
        key = NUMBERING.sub("", str(label)).casefold()
        meaning = -1 if key in BASELINES or NEGATION.match(key) else int(key in EXPOSED)
        place = labels.index(label) if ordered else pd.to_numeric(key, errors="coerce")
        return meaning, float(np.nan_to_num(place)), key

    return sorted(labels, key=rank)


def is_constant(series: pd.Series) -> bool:
    """Is a cleaned series with no gaps the same in every row, up to rounding?"""
    if series.dtype == float:
        values = series.to_numpy()
        return bool(np.ptp(values) <= 1e-14 * np.abs(values).max())
    return bool(series.nunique() == 1)


def numbers_the_rows(series: pd.Series) -> bool:
    values = series.to_numpy()
    if series.dtype != float or not len(values) or values.min() not in (0, 1):
        return False
    return bool((np.diff(np.sort(values)) == 1).all())
