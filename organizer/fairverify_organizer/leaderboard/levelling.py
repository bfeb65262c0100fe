"""The condition against levelling down: is one entry clearly better, and for no group worse?

A group's result is the area under its ROC curve, with the FMR on a log scale. The plain AUC of a
good model rests on a few hard photos, and so can seldom show that one model is clearly better.
"""

from dataclasses import dataclass
from itertools import permutations

import numpy as np
import scipy  # its parts load on first use

from fairverify.metrics.arrays import Array, rows_by_code
from fairverify.metrics.design import Design, People
from fairverify.metrics.placements import Placements
from fairverify.stats.clusters import effective_people
from fairverify.stats.influence import person_totals
from fairverify.stats.significance import ALPHA

# Noise harms a good model among its rarest false matches, and a weaker one among commoner ones.
_FLOORS = np.array([[0.001], [0.1]])
_LEAST_GAIN = 0.001  # a thousandth of the false matches: however steady, less is no difference


def _areas(placements: Placements, people: People, positives: Array, negatives: Array) -> Array:
    """For each floor, the mean of -log(FMR + floor) at the positives' scores, and then how each
    person moves it.
    """
    levels, rows = len(placements.values), []
    mated, non_mated = placements.level[positives], placements.level[negatives]
    shares = np.bincount(non_mated, minlength=levels) / len(negatives)
    for fmr in (1 - np.cumsum(shares) + shares / 2)[mated] + _FLOORS:
        gains = -np.log(fmr)
        # A negative pair raises the FMR at every positive one that it outscores.
        slopes = np.bincount(mated, 1 / fmr, levels) / len(positives)
        costs = (np.cumsum(slopes) - slopes / 2)[non_mated]
        influence = person_totals(people, positives, (gains - gains.mean()) / len(gains), True)
        influence -= person_totals(people, negatives, (costs - costs.mean()) / len(costs), False)
        rows.append(np.r_[gains.mean(), influence])
    return np.array(rows)


@dataclass(frozen=True)
class GroupAreas:
    """By floor, for each group that has both kinds of pair; and last for the groups' mean, which
    cannot be better unless some group is.
    """

    area: Array  # groups by floors
    influence: Array  # by people too
    people: Array  # the effective number

    @classmethod
    def of(cls, design: Design, people: People, placements: Placements) -> "GroupAreas | None":
        """Each side against all pairs of the other kind, as in the bias scores. On its own pairs
        alone, a group would show no harm from a threshold that suits it worse.
        """
        positives, negatives = np.flatnonzero(design.positive), np.flatnonzero(~design.positive)
        areas, sizes = [], []
        for rows in rows_by_code(design.group, len(design.group_names)):
            mated, non_mated = rows[design.positive[rows]], rows[~design.positive[rows]]
            if len(mated) and len(non_mated):
                sides = (mated, negatives), (positives, non_mated)
                areas.append(np.mean([_areas(placements, people, *side) for side in sides], axis=0))
                sizes.append(effective_people(np.bincount(people.first[mated])))
        if not areas:
            return None
        table = np.array([*areas, np.average(areas, axis=0, weights=sizes)])
        return cls(table[..., 0], table[..., 1:], np.c_[[*sizes, sum(sizes)]])

    def outclasses(self, other: "GroupAreas", rivals: int) -> bool:
        """Allowing for every group and every rival. A group's two areas are all but one test."""
        level = 1 - ALPHA / (len(self.area) * rivals)  # Sidak's would move who gets a prize
        errors = np.linalg.norm(self.influence - other.influence, axis=-1)
        margin = (
            scipy.special.stdtrit(np.maximum(self.people - 1, 0.1), level) * errors + _LEAST_GAIN
        )
        gain = self.area - other.area
        return bool((gain > margin).any() and not (gain < -margin).any())


def outclassed_by(areas: dict[str, GroupAreas]) -> dict[str, list[str]]:
    better: dict[str, list[str]] = {team: [] for team in areas}
    for team, rival in permutations(areas, 2):
        if areas[rival].outclasses(areas[team], len(areas) - 1):
            better[team].append(rival)
    return better


def leavers(better: dict[str, list[str]]) -> dict[str, list[str]]:
    """Who leaves the ranking, and for which entries that stay. Entries in a circle all stay."""
    left: dict[str, list[str]] = {}
    while True:
        staying = [team for team, rivals in better.items() if set(rivals) <= set(left)]
        causes = {team: [r for r in rivals if r in staying] for team, rivals in better.items()}
        if (leaving := {team: rivals for team, rivals in causes.items() if rivals}) == left:
            return left
        left = leaving
