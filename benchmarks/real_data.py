"""The search on real data, with no instrument named and only covariates fixed before treatment."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from studies import main

import pycausal_iv as civ


@dataclass(frozen=True)
class Case:
    data: pd.DataFrame
    treatment: str
    outcome: str
    instruments: tuple[str, ...] = ()  # those of the literature


def cases(data_dir: Path | None) -> dict[str, Case]:
    """Card's `smsa` and `south` date from 1976, and Mroz's experience follows her schooling."""
    card = civ.datasets.card().drop(columns=["exper", "expersq", "smsa", "south", "weight"])
    regions = card.filter(like="reg66")
    card = card.drop(columns=regions.columns).assign(region=regions.idxmax(axis=1))
    mroz = civ.datasets.mroz()[["lwage", "educ", "motheduc", "fatheduc", "age"]]
    found = {
        "Card": Case(card, "educ", "lwage", ("nearc4",)),
        "Mroz": Case(mroz, "educ", "lwage", ("motheduc", "fatheduc")),
        "401(k)": Case(civ.datasets.k401(), "p401k", "nettfa", ("e401k",)),
    }
    if data_dir:
        vitd = civ.read_table(data_dir / "vitd.csv")[["death", "vitd", "age", "filaggrin"]]
        found["VitD"] = Case(vitd, "vitd", "death", ("filaggrin",))
        found["Sachs"] = Case(np.log(civ.read_table(data_dir / "sachs_cd3cd28.csv")), "Erk", "Akt")
    return found


def search(data_dir: Path | None) -> None:
    for name, case in cases(data_dir).items():
        print(f"\n== {name}\n{civ.estimate_effect(case.data, case.treatment, case.outcome)}")


if __name__ == "__main__":
    main(__doc__, search)
