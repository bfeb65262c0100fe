"""Tests of "under the same conditions, no group differs". See docs/uncertainty.md.

Each group is set against the others in its strata. The evidence is summed over people, and the
smallest p-value is corrected for the number of groups.
"""

from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import TypeGuard

import numpy as np

from ..metrics.arrays import Array
from ..metrics.cells import Cells
from ..metrics.placements import Placements
from .clusters import LEAST_PEOPLE, CellSums, Clusters, divide

ALPHA = 0.05
POWER = 0.8
# A group's own variance is blended with all groups', which counts as this many of its people.
_BORROWED_PEOPLE = 10
# Between two pairs that share a person, as measured on real face models, by side.
_TYPICAL_CORRELATION = {"positive": 0.4, "negative": 0.05}
_TAIL = NormalDist().inv_cdf(0.98)  # the normal score past which a side's worst 2% lie
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Verdict:
    p_value: float | None
    group_p_values: list[float | None]  # each is corrected for the number of groups
    worse: list[bool]  # than the other groups, whether or not by chance


def is_clear(p_value: float | None) -> TypeGuard[float]:
    return p_value is not None and p_value <= ALPHA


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


def tests_in_family(groups: int) -> int:
    """With two groups, each against the other is the same test."""
    return groups if groups > 2 else 1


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
        own, plain = clusters.variance(
            restored, lambda parts: np.stack([self.combine(parts), clusters.by_group(parts)])
        )
        return excess, own, float(plain.sum())

    def verdict(self, tail: Array, worse: Array) -> Verdict:
        """From each group's one-sided tail, by Sidak's correction."""
        if self.testable.sum() < 2:
            return Verdict(None, [None] * len(tail), worse.tolist())
        tests = tests_in_family(int(self.testable.sum()))
        with np.errstate(divide="ignore"):
            corrected = -np.expm1(tests * np.log1p(-np.minimum(2 * tail, 1)))
        by_group = [
            p if ok else None for p, ok in zip(corrected.tolist(), self.testable, strict=True)
        ]
        return Verdict(float(corrected[self.testable].min()), by_group, worse.tolist())


def _shift_test(clusters: Clusters, values: Array) -> tuple[Verdict, Array]:
    """Do a group's scores lie nearer to errors? Also by how much, in standard deviations."""
    from scipy.special import ndtr

    contrasts = Contrasts(clusters, clusters.weights(clusters.correlation(values)))
    excess, own, total = contrasts.measure(values)
    pooled = contrasts.information * total / max(contrasts.weight.sum(), _ROUNDING)
    # A contrast is as poorly known as the smaller of its two parts.
    people = contrasts.people * (1 - divide(contrasts.people, contrasts.people.sum()))
    variance = (people * own + _BORROWED_PEOPLE * pooled) / (people + _BORROWED_PEOPLE)
    z = divide(excess, np.sqrt(variance) * (variance > _ROUNDING))
    return contrasts.verdict(ndtr(-np.abs(z)), z > 0), divide(excess, contrasts.information)


def smallest_shifts(clusters: Clusters) -> list[float | None]:
    """For each group, about the least shift that the test would find. It needs no scores."""
    from scipy.special import ndtri

    contrasts = Contrasts(clusters, clusters.weights(_TYPICAL_CORRELATION[clusters.cells.name]))
    tests = tests_in_family(int(contrasts.testable.sum()))
    needed = ndtri(1 - ALPHA / 4 / tests) + ndtri(POWER)
    return [
        float(needed / np.sqrt(information)) if testable else None
        for information, testable in zip(contrasts.information, contrasts.testable, strict=True)
    ]


def as_binomial(clusters: CellSums, errors: Array, share: Array) -> tuple[Array, Array]:
    """One binomial for each group's errors, with the mean and variance that all strata give.

    Takes each cell's errors and its share of its stratum. Returns the trials and their chance.
    """
    due = clusters.in_stratum(errors) * share
    expected = clusters.by_group(due)
    chance = divide(clusters.by_group(due * share), expected)
    return np.maximum(divide(expected, chance), clusters.by_group(errors)), chance


def error_test(clusters: Clusters, wrong: Array) -> Verdict:
    """Does a group get more than its share of the errors?

    Errors are few and come in clumps, so a normal tail would be wrong. They are counted in units
    of a clump, and the tail is a binomial's.
    """
    from scipy.special import betainc

    values = wrong.astype(float)
    contrasts = Contrasts(clusters, clusters.weights(clusters.correlation(values)))
    excess, own, total = contrasts.measure(values)
    errors = clusters.by_cell(contrasts.weight * values)
    trials, chance = as_binomial(clusters, errors, contrasts.share)
    unclumped = np.maximum(contrasts.combine(errors), trials * chance * (1 - chance))
    # A group that happened to draw none of the troublesome people looks steadier than it is.
    clump = np.maximum(divide(own, unclumped), total / max(errors.sum(), _ROUNDING))
    seen, trials = divide(clusters.by_group(errors), clump), divide(trials, clump)
    above = betainc(seen + 0.5, trials - seen + 0.5, chance)
    below = betainc(trials - seen + 0.5, seen + 0.5, 1 - chance)
    tail = np.where((trials > 0) & (clump > _ROUNDING), np.minimum(above, below), 0.5)
    return contrasts.verdict(tail, excess > 0)


def _without_failures(clusters: Clusters, placements: Placements) -> tuple[Verdict, Array]:
    """Strangers who got no score rank lowest, so all groups but theirs would seem nearer errors."""
    cells, size = clusters.cells, len(clusters.cells.groups)
    group, stratum = np.full((2, len(placements.level)), -1)
    group[cells.rows], stratum[cells.rows] = clusters.group, cells.stratum[cells.cell]
    group[placements.level == 0] = -1
    rest = Cells.of(False, placements.positive, group, stratum, 1)
    p_values, worse, shifts = np.full(size, None), np.zeros(size, bool), np.zeros(size)
    overall = None
    if rest.defined:
        scored = replace(
            placements, negatives=np.append(0, placements.negatives[1:]), has_failures=False
        )
        verdict, shifts[rest.groups] = disparity_test(Clusters(rest, clusters.people), scored)
        p_values[rest.groups], worse[rest.groups] = verdict.group_p_values, verdict.worse
        overall = verdict.p_value
    return Verdict(overall, p_values.tolist(), worse.tolist()), shifts


def disparity_test(clusters: Clusters, placements: Placements) -> tuple[Verdict, Array]:
    """The verdict on one side, and each group's shift.

    Two things are tested, since a group's scores can be worse in two ways. All of them can lie
    nearer to errors. Or only their tail can be longer, which is how real face models make more
    false matches for some groups.
    """
    if placements.has_failures and not clusters.cells.positive:
        return _without_failures(clusters, placements)
    values = normal_scores(placements, clusters.cells.rows, clusters.cells.positive)
    level, shifts = _shift_test(clusters, values)
    tail = error_test(clusters, values > _TAIL)
    p_values: list[float | None] = []
    worse = []
    for group in range(len(shifts)):
        both = [(test.group_p_values[group], test.worse[group]) for test in (level, tail)]
        found = [(p_value, is_worse) for p_value, is_worse in both if p_value is not None]
        least, is_worse = min(found, default=(None, False))
        p_values.append(None if least is None else least * (2 - least))  # Sidak, for two tests
        worse.append(is_worse)
    overall = min((p for p in p_values if p is not None), default=None)
    return Verdict(overall, p_values, worse), shifts
