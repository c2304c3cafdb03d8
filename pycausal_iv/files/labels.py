"""Value labels, as Stata and SPSS attach them to numbers."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd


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
    """Each repeats its number, as in "89 or older", or they name both ends of even steps."""
    if any(isinstance(code, str) for code in present):
        return False
    if all(f"{code:g}" in re.findall(r"-?\d+(?:\.\d+)?", label) for code, label in used.items()):
        return len(used) < len(present) or all(label == f"{c:g}" for c, label in used.items())
    ends = present[0] in used and present[-1] in used
    return len(used) < len(present) and ends and bool((np.diff(present) == 1).all())
