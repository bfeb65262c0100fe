"""How much each person moves an estimate. All uncertainty in the project starts here.

Every score is, to first order, a weighted mean of placements. Its error is then a sum of
per-pair residuals, and people, not pairs, are the independent units of that sum. Multiplying
each person's total by a standard normal is a resampling of people that needs no new sort.
"""

from dataclasses import dataclass

import numpy as np

from ..errors import Notice, first_few, quote
from ..metrics.arrays import Array
from ..metrics.cells import Side
from ..metrics.design import Design, People
from ..metrics.placements import Placements
from .clusters import LEAST_PEOPLE, Clusters, effective_people

FEW_PEOPLE = 20


def person_totals(people: People, rows: Array, values: Array, positive: bool) -> Array:
    """Sum the values of pairs of one class by person. A negative pair counts for both of its."""
    total = np.bincount(people.first.take(rows), values, people.size)
    return total if positive else total + np.bincount(people.second.take(rows), values, people.size)


@dataclass(frozen=True)
class GroupMeans:
    """Each group's mean AUC over the complete strata. The bias is the range of these."""

    mean: Array
    influence: Array  # people by groups
    people: Array  # the effective number behind each group

    @classmethod
    def of(cls, side: Side, placements: Placements, clusters: Clusters) -> "GroupMeans":
        cells, people = side.cells, clusters.people
        table, sizes = side.auc[cells.grid], cells.size[cells.grid]
        mean = side.group_means
        # Residuals are taken from "stratum effect + group effect". A cell's own mean would
        # leave nothing where a cell is one pair or one person, as many are.
        stratum_effect = np.average(table - mean, axis=1, weights=sizes)
        fitted = np.zeros(len(side.auc))
        fitted[cells.grid] = stratum_effect[:, None] + mean
        member = np.where(cells.complete, cells.group, -1).take(cells.cell)
        others = np.flatnonzero(placements.positive != cells.positive)
        other_levels = placements.level.take(others)
        residuals = placements.shares(cells.rows, cells.positive) - fitted.take(cells.cell)
        if len(table) > 1:  # each stratum effect past the first takes up some of the variance
            residuals /= np.sqrt(1 - clusters.plain_leverage * (1 - 1 / len(table)))
        influence, effective = [], []
        for group in range(len(mean)):
            at = np.flatnonzero(member == group)
            rows, cell = cells.rows.take(at), cells.cell.take(at)
            weight = 1 / (len(table) * cells.size.take(cell))
            weighted = weight * residuals.take(at)
            # The other class is a sample too: each of its pairs is placed against this group.
            mass = np.bincount(placements.level.take(rows), weight, len(placements.values))
            below = (np.cumsum(mass) - mass / 2).take(other_levels)
            background = ((1 - below if cells.positive else below) - mean[group]) / len(others)
            influence.append(
                person_totals(people, rows, weighted, cells.positive)
                + person_totals(people, others, background, not cells.positive)
            )
            effective.append(effective_people(person_totals(people, rows, weight, cells.positive)))
        return cls(mean, np.stack(influence, axis=1), np.array(effective))

    @property
    def estimable(self) -> bool:
        """A group of one person shows nothing of how people vary."""
        return bool(self.people.min() >= LEAST_PEOPLE)

    def warnings(self, names: list[str], side: str) -> list[Notice]:
        few = [
            f"{quote(name)} ({size:.0f})"
            for name, size in zip(names, self.people, strict=True)
            if size < FEW_PEOPLE
        ]
        text = (
            f"Too few people to trust the interval of the bias on {side} pairs. These groups rest "
            f"on fewer than {FEW_PEOPLE} effective people: {first_few(few, len(few))}."
        )
        return [Notice("few-effective-people", text)] if few else []


def thin_groups(phase: str, design: Design, people: People) -> list[Notice]:
    """Warnings for whoever has just drawn these pairs."""
    warnings, thin = list[Notice](), []
    for code, group in enumerate(design.group_names):
        warnings += [
            Notice(
                "group-without-pairs",
                f"The {phase} phase has no {cells.name} pairs of the group {group!r}, so that "
                "bias leaves it out. Merge it with another.",
            )
            for cells in design.sides
            if code not in cells.groups
        ]
        inside = design.group == code
        if 0 < (size := len(np.union1d(people.first[inside], people.second[inside]))) < FEW_PEOPLE:
            thin.append(f"{quote(group)} ({size})")
    if thin:
        text = (
            f"The {phase} phase's bias will be noisy. These groups have fewer than {FEW_PEOPLE} "
            f"people: {first_few(thin, len(thin))}."
        )
        warnings.append(Notice("small-groups", text))
    return warnings


def accuracy_influence(placements: Placements, people: People) -> Array:
    total = np.zeros(people.size)
    for positive in (True, False):
        rows = np.flatnonzero(placements.positive == positive)
        shares = placements.shares(rows, positive)
        total += person_totals(people, rows, (shares - shares.mean()) / len(rows), positive)
    return total
