"""What a user can set about DIV.VAE."""

from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any, Literal

import torch

from pycausal_iv.errors import DataError, quoted

LEAST = {
    **dict.fromkeys(("z_size", "c_size", "width", "depth", "max_steps", "patience"), 1),
    **dict.fromkeys(("folds", "repeats", "batch_size"), 2),
}
# With room in C for all the covariates, the paper's objective leaves nothing useful for Z.
PAPER_DEFAULTS = {"c_size": 3, "orthogonality": 1.0}


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The ensemble has `folds * repeats` members. docs/divvae.md explains each setting."""

    objective: Literal["anchored", "paper"] = "anchored"
    z_size: int = 1
    c_size: int = 10
    width: int = 32
    depth: int = 1
    treatment_weight: float = 100.0
    outcome_weight: float = 100.0
    orthogonality: float = 10.0
    folds: int = 3
    repeats: int = 4
    max_steps: int = 1000
    batch_size: int = 256
    learning_rate: float = 0.01
    patience: int = 3
    device: str | torch.device = "cpu"
    progress: bool | None = None  # None shows a bar once training has taken two seconds

    @classmethod
    def of(cls, objective: Any, /, **chosen: Any) -> "Settings":
        """Fill in the defaults that suit the objective."""
        if unknown := set(chosen) - {item.name for item in fields(cls)[1:]}:
            raise DataError(
                f"DIV.VAE has no setting {quoted(sorted(unknown))}. Check the spelling."
            )
        defaults: dict[str, Any] = PAPER_DEFAULTS if objective == "paper" else {}
        return cls(objective=objective, **(defaults | chosen))

    def __post_init__(self) -> None:
        if self.objective not in ("anchored", "paper"):
            raise DataError(
                f"The objective cannot be {self.objective!r}. Give 'anchored' or 'paper'."
            )
        for name, least in LEAST.items():
            value = getattr(self, name)
            if not isinstance(value, Integral) or value < least:
                raise DataError(f"{name} cannot be {value!r}. Give a whole number from {least}.")
        for name in ("treatment_weight", "outcome_weight", "orthogonality", "learning_rate"):
            value = getattr(self, name)
            if not isinstance(value, Real) or not 0 <= float(value) < float("inf"):
                raise DataError(f"{name} cannot be {value!r}. Give a number that is not negative.")
        try:
            torch.zeros(1, device=self.device).cpu()
        except (AssertionError, RuntimeError) as error:
            cause = str(error).splitlines()[0]
            raise DataError(f"The device {self.device!r} cannot be used: {cause}") from None
