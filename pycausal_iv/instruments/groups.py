"""Gather the covariates that no test rejects into groups that imply one effect."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from pycausal_iv.instruments.evidence import MIN_MEMBER_STRENGTH, Group, weigh
from pycausal_iv.instruments.models import Models
from pycausal_iv.instruments.probe import TEST_LEVEL, Probe, joint


def find_groups(models: Models, probes: Sequence[Probe]) -> list[Group]:
    """Split the survivors into groups, those with evidence first and then by strength."""
    left = [i for i, probe in enumerate(probes) if not probe.objection]
    if not left:
        return []
    moments = joint(*(probe.plain for probe in probes))
    effects = np.array([probe.plain.effect for probe in probes])
    errors = np.array([probe.fit.std_error for probe in probes])
    strong = [probe.plain.strength >= MIN_MEMBER_STRENGTH for probe in probes]

    @cache
    def agree(places: frozenset[int]) -> bool:
        return moments.subset(sorted(places)).hansen()[1] >= TEST_LEVEL

    def gather(seed: int) -> frozenset[int]:
        """Grow a group from the seed, nearest first, while all its members agree."""
        gaps = np.abs(effects - effects[seed]) / np.hypot(errors, errors[seed])
        places = frozenset([seed])
        for i in sorted(left, key=gaps.__getitem__):
            eligible = i != seed and strong[i] and strong[seed]
            if eligible and agree(frozenset([seed, i])) and agree(places | {i}):
                places |= {i}
        return places

    @cache
    def judge(places: frozenset[int]) -> Group:
        outsiders = [probe for i, probe in enumerate(probes) if i not in places]
        return weigh(models, [probes[i] for i in sorted(places)], outsiders)

    groups = []
    while left:
        chosen = max(map(gather, left), key=lambda o: (judge(o).backed, judge(o).strength))
        groups.append(judge(chosen))
        left = [i for i in left if i not in chosen]
    return groups
