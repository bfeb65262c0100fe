"""How the ranked entries treat each group."""

import numpy as np

from fairverify import Reference

from .results import GroupTreatment
from .teams import Contender


def worst_groups(entries: list[Contender], reference: Reference) -> list[GroupTreatment]:
    """For each side and group: the entries in which it has the lowest AUC, and its shortfall."""
    known = [entry.group_means for entry in entries if entry.group_means]
    rows = []
    for place, cells in enumerate(reference.design.sides if known else ()):
        means = np.array([sides[place] for sides in known])
        shortfall = means.max(axis=1, keepdims=True) - means
        is_worst = (shortfall > 0) & (shortfall == shortfall.max(axis=1, keepdims=True))
        rows += [
            GroupTreatment(
                side=cells.name,
                group=reference.design.group_names[cells.groups[column]],
                worst_in=int(is_worst[:, column].sum()),
                entries=len(known),
                median_shortfall=float(np.median(shortfall[:, column])),
            )
            for column in np.argsort(-is_worst.sum(axis=0), kind="stable")
        ]
    return rows
