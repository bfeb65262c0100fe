"""Tests of "under the same conditions, no group differs". See docs/uncertainty.md.

Each group is set against the others in its strata. The evidence is summed over people.
"""

from dataclasses import astuple, dataclass, replace
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from ..metrics.arrays import Array, divide
from ..metrics.cells import Cells
from ..metrics.placements import Placements
from .clusters import LEAST_PEOPLE, Clusters
from .significance import FAMILIES, POWER, level_of_each, sidak

# A group's variance is blended with all groups', which counts as this many of its people.
_BORROWED_PEOPLE = 10
# Between two pairs that share a person, as measured on real face models, by side.
_TYPICAL_CORRELATION = {"positive": 0.4, "negative": 0.05}
_TAIL = NormalDist().inv_cdf(0.98)  # the normal score past which a side's worst 2% lie
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Disparity:
    """For each group of one side."""

    p_values: list[float | None]
    worse: list[bool]  # than the other groups, whether or not by chance
    shifts: list[float]  # of its scores towards errors, in standard deviations


class _Test(NamedTuple):
    tail: Array  # each group's one-sided chance, before any correction
    worse: Array
    testable: Array


def normal_scores(placements: Placements, rows: Array, positive: bool) -> Array:
    """Ranks within the side, as standard normal values. Higher is nearer to an error.

    Placements rank against the other side, and at AUC 0.999 nearly all of them are 1. These ranks
    spread out at any AUC, and a wrong label can move one by only a few units.
    """
    from scipy.special import ndtri

    counts = placements.positives if positive else placements.negatives
    middle = (np.cumsum(counts) - counts / 2) / placements.opponents(not positive)
    values = ndtri(middle.take(placements.level.take(rows)))
    return -values if positive else values


def _tests_made(testable: Array, systems: int) -> int:
    """Two for each group, in every family. With two groups, each against the other is one test."""
    groups = int(testable.sum())
    return 2 * (groups if groups > 2 else 1) * FAMILIES * systems


class Contrasts:
    """Each group against the other groups of its strata, with pairs weighted as given."""

    def __init__(self, clusters: Clusters, weight: Array) -> None:
        self.clusters, self.weight = clusters, weight
        mass = clusters.by_cell(weight)
        self.share = divide(mass, clusters.in_stratum(mass))  # each cell's, of its stratum
        self.information = clusters.by_group(mass * (1 - self.share))
        self.people = clusters.effective_people(weight)
        self.testable = self.people >= LEAST_PEOPLE

    def combine(self, parts: Array) -> Array:
        """From each cell's part of a variance, that of each group's contrast."""
        rest = self.clusters.in_stratum(parts) - parts
        return self.clusters.by_group((1 - self.share) ** 2 * parts + self.share**2 * rest)

    def measure(self, values: Array) -> tuple[Array, Array, float]:
        """Each group's excess, its variance, and all groups' variance of a weighted sum.

        Residuals are taken as if no group differed, which is the cautious choice with few people.
        """
        clusters = self.clusters
        residuals = self.weight * (values - clusters.stratum_means(values, self.weight))
        excess = clusters.by_group(clusters.by_cell(residuals))
        restored = residuals / np.sqrt(1 - clusters.leverage(self.weight))
        (spread, plain), _ = clusters.variances(
            restored, lambda parts: np.stack([self.combine(parts), clusters.by_group(parts)])
        )
        return excess, spread, float(plain.sum())


def _shift_test(clusters: Clusters, values: Array) -> tuple[_Test, Array]:
    """Do a group's scores lie nearer to errors? Also by how much, in standard deviations."""
    from scipy.special import ndtr

    contrasts = Contrasts(clusters, clusters.weights(clusters.correlation(values)))
    excess, spread, total = contrasts.measure(values)
    pooled = contrasts.information * total / max(contrasts.weight.sum(), _ROUNDING)
    # A contrast is as poorly known as the smaller of its two parts.
    people = contrasts.people * (1 - divide(contrasts.people, contrasts.people.sum()))
    variance = (people * spread + _BORROWED_PEOPLE * pooled) / (people + _BORROWED_PEOPLE)
    z = divide(excess, np.sqrt(variance) * (variance > _ROUNDING))
    return _Test(ndtr(-np.abs(z)), z > 0, contrasts.testable), divide(excess, contrasts.information)


def smallest_shifts(clusters: Clusters) -> list[float | None]:
    """For each group, about the least shift that the test would find. It needs no scores."""
    from scipy.special import ndtri

    contrasts = Contrasts(clusters, clusters.weights(_TYPICAL_CORRELATION[clusters.cells.name]))
    needed = ndtri(1 - level_of_each(_tests_made(contrasts.testable, 1)) / 2) + ndtri(POWER)
    return [
        float(needed / np.sqrt(information)) if testable else None
        for information, testable in zip(contrasts.information, contrasts.testable, strict=True)
    ]


def as_binomial(
    group: Array, stratum: Array, errors: Array, mass: Array, groups: int
) -> tuple[Array, Array]:
    """One binomial for each group's errors, with the mean and variance that all strata give.

    Each array has a value for each cell. Returns each group's trials, and their chance.
    """
    share = divide(mass, np.bincount(stratum, mass).take(stratum))
    due = np.bincount(stratum, errors).take(stratum) * share
    expected, seen = (np.bincount(group, counts, groups) for counts in (due, errors))
    chance = divide(np.bincount(group, due * share, groups), expected)
    return np.maximum(divide(expected, chance), seen), chance


def _tail_test(clusters: Clusters, in_tail: Array) -> _Test:
    """Does a group get more than its share of the worst scores?

    They are few and come several to a person, so a normal tail would be wrong. They are counted in
    units of the design effect, and the tail is a binomial's.
    """
    from scipy.special import betainc

    values = in_tail.astype(float)
    contrasts = Contrasts(clusters, clusters.weights(clusters.correlation(values)))
    excess, spread, total = contrasts.measure(values)
    errors = clusters.by_cell(contrasts.weight * values)
    cells, mass = clusters.cells, clusters.by_cell(contrasts.weight)
    trials, chance = as_binomial(cells.group, cells.stratum, errors, mass, len(excess))
    independent = np.maximum(contrasts.combine(errors), trials * chance * (1 - chance))
    # A group that happened to draw none of the troublesome people looks steadier than it is.
    effect = np.maximum(divide(spread, independent), total / max(errors.sum(), _ROUNDING))
    seen, trials = divide(clusters.by_group(errors), effect), divide(trials, effect)
    above = betainc(seen + 0.5, trials - seen + 0.5, chance)
    below = betainc(trials - seen + 0.5, seen + 0.5, 1 - chance)
    tail = np.where((trials > 0) & (effect > _ROUNDING), np.minimum(above, below), 0.5)
    return _Test(tail, excess > 0, contrasts.testable)


def _without_failures(clusters: Clusters, placements: Placements, systems: int) -> Disparity:
    """Pairs that got no score rank lowest, so all groups but theirs would seem nearer errors."""
    cells, size = clusters.cells, len(clusters.cells.groups)
    group, stratum = np.full((2, len(placements.level)), -1)
    group[cells.rows], stratum[cells.rows] = clusters.group, cells.stratum[cells.cell]
    group[placements.level == 0] = -1
    rest = Cells.of(False, placements.positive, group, stratum, 1)
    p_values, worse, shifts = np.full(size, None), np.zeros(size, bool), np.zeros(size)
    if rest.defined:
        scored = replace(
            placements, negatives=np.append(0, placements.negatives[1:]), has_failures=False
        )
        tested, places = (
            disparity_test(Clusters(rest, clusters.people), scored, systems),
            rest.groups,
        )
        p_values[places], worse[places], shifts[places] = astuple(tested)
    return Disparity(p_values.tolist(), worse.tolist(), shifts.tolist())


def disparity_test(clusters: Clusters, placements: Placements, systems: int = 1) -> Disparity:
    """Its p-values allow for every test of so many `systems`.

    Two things are tested, since a group's scores can be worse in two ways. All of them can lie
    nearer to errors. Or only their tail can be longer, which is how real face models make more
    false matches for some groups. The surer of the two speaks for the group.
    """
    if placements.has_failures and not clusters.cells.positive:
        return _without_failures(clusters, placements, systems)
    values = normal_scores(placements, clusters.cells.rows, clusters.cells.positive)
    (level, shifts), tail = _shift_test(clusters, values), _tail_test(clusters, values > _TAIL)
    chances = np.array([np.where(test.testable, test.tail, np.inf) for test in (level, tail)])
    testable = level.testable | tail.testable
    testable &= testable.sum() > 1
    p_values = sidak(2 * chances.min(axis=0), _tests_made(testable, systems))
    worse = np.where(chances.argmin(axis=0), tail.worse, level.worse) & testable
    return Disparity(
        np.where(testable, p_values, np.array(None)).tolist(), worse.tolist(), shifts.tolist()
    )
