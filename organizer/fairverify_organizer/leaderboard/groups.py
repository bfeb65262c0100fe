"""How the ranked entries treat each group."""

from dataclasses import replace

import numpy as np

from fairverify import Reference
from fairverify.metric.arrays import Array
from fairverify.metric.design import Design
from fairverify.metric.placements import Placements

from .results import GroupTreatment, Standing
from .teams import Contender


def group_aucs(design: Design, placements: Placements) -> Array:
    """Each group's AUC against all pairs of the other kind, as the mean of its two sides.

    On its own pairs alone, a group would show no gain from a fairer shared threshold.
    """
    totals, sides = np.zeros((2, len(design.group_names)))
    for positive in (True, False):
        rows = np.flatnonzero((design.positive == positive) & (design.group >= 0))
        sizes = np.bincount(design.group[rows], minlength=len(totals))
        shares = np.bincount(design.group[rows], placements.shares(rows, positive), len(totals))
        totals += shares / sizes.clip(1)
        sides += sizes > 0
    return totals[sides > 0] / sides[sides > 0]


def is_worse_for_all(entry: Contender, other: Contender) -> bool:
    """A table of scores has no groups. There, the gap in accuracy must outreach both biases."""
    if entry.group_aucs is not None and other.group_aucs is not None:
        gains = np.round(other.group_aucs - entry.group_aucs, 10)
        return bool((gains >= 0).all() and gains.any())
    if not (entry.scores and other.scores):
        return False
    reach = sum(own.bias_positive + own.bias_negative for own in (entry.scores, other.scores)) / 2
    return other.scores.accuracy - entry.scores.accuracy > reach


def with_levelling(
    rows: list[Standing], entries: list[Contender]
) -> tuple[list[Standing], list[str]]:
    """For those who lead by mean rank: who serves every group better. Also warnings."""
    by_team, found, warnings = {entry.team: entry for entry in entries}, [], []
    ranked = [by_team[row.team] for row in rows if row.average_rank]
    first_eligible = next((row.position for row in rows if row.eligible), None)
    for row in rows:
        entry = by_team[row.team]
        leads = row.position == 1 or (row.eligible and row.position == first_eligible)
        better = [other.team for other in ranked if leads and is_worse_for_all(entry, other)]
        found.append(replace(row, worse_for_every_group_than=better))
        if better:
            verb = "is" if entry.group_aucs is not None else "by its three scores is likely"
            warnings.append(
                f"{entry.team} leads, but {verb} worse than {' and '.join(better)} for every "
                "group. The 2020 rule rewards levelling down: a gap also narrows when the "
                "better-served groups are served worse. --rule worst-group does not."
            )
    return found, warnings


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
