"""Run the search, and record what it finds about each covariate."""

from dataclasses import dataclass

from pycausal_iv.data.dataset import Dataset
from pycausal_iv.inference.two_stage import TwoStage
from pycausal_iv.instruments.evidence import Group
from pycausal_iv.instruments.groups import find_groups
from pycausal_iv.instruments.models import Models
from pycausal_iv.instruments.probe import Probe, is_relevant, probe, screen


@dataclass(frozen=True, kw_only=True)
class Findings:
    models: Models
    fits: dict[int, TwoStage]  # by each open covariate that has variation of its own
    probes: dict[int, Probe]  # of those that move the treatment
    groups: list[Group]  # of those that no test rejects

    @property
    def survivors(self) -> list[int]:
        return sorted(j for group in self.groups for j in group.members)

    @property
    def backed(self) -> list[Group]:
        return [group for group in self.groups if group.backed]

    @property
    def instruments(self) -> list[int]:
        """The covariates that the user named, or else the one group with evidence behind it."""
        if self.models.data.instruments:
            return list(self.models.data.instruments)
        return sorted(self.backed[0].members) if len(self.backed) == 1 else []


def search(data: Dataset) -> Findings:
    models = Models(data)
    candidates = data.others(data.ruled_out)
    fits = {j: fit for j in candidates if (fit := screen(models, j))}
    relevant = {j: fit.pooled() for j, fit in fits.items() if is_relevant(fit, len(fits))}
    probes = {j: probe(models, j, fit) for j, fit in relevant.items()}
    groups = [] if data.instruments else find_groups(models, list(probes.values()))
    return Findings(models=models, fits=fits | relevant, probes=probes, groups=groups)
