"""Value labels, as Stata and SPSS attach them to numbers."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from pycausal_iv.data.values import NUMBERING

Read = tuple[pd.DataFrame, Mapping[str, Mapping[Any, str]]]  # labels by column, then by code

NO_ANSWER = re.compile(r"refus|declin|know|missing|answer|applic|skip|\b(dk|n/?a)\b", re.IGNORECASE)


def with_labels(values: pd.Series, labels: Mapping[Any, str]) -> pd.Series:
    """Categories if every value has a label, and numbers if the labels only explain a scale.

    Otherwise each label stays among the numbers as a word, since its code may be no quantity, as
    in 99 for "Refused". Using that column is then an error that names the word.
    """
    present = sorted(values.dropna().unique().tolist())
    used = {code: str(labels[code]).strip() for code in present if code in labels}
    if not used or _explain_a_scale(present, used):
        return values
    if len(used) < len(present):
        return values.astype(object).replace(used)
    names = list(dict.fromkeys(used.values()))
    # With two levels, their order says which is the baseline.
    return values.map(used).astype(pd.CategoricalDtype(names, ordered=len(names) == 2))


def _explain_a_scale(present: list[Any], used: Mapping[Any, str]) -> bool:
    """They name the two ends of even steps, or are limits such as "89 or older"."""
    if any(isinstance(code, str) or NO_ANSWER.search(used.get(code, "")) for code in present):
        return False
    if len(used) == len(present):
        return all(label == f"{code:g}" for code, label in used.items())
    steps, ends = np.diff(present), {present[0], present[-1]}
    if ends <= set(used) <= {*ends, np.mean(list(ends))} and (steps == 1).all():
        return True
    usual = np.diff([code for code in present if code not in used]).max(initial=1)
    return steps.max() <= usual and all(
        f"{code:g}" in re.findall(r"-?\d+(?:\.\d+)?", NUMBERING.sub("", label))
        for code, label in used.items()
    )
