"""Paired differences in the challenge's scores, between systems on the same pairs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from statistics import NormalDist
from typing import Literal, TypeAlias

import numpy as np

from ..encoding import IfAny
from ..metrics.arrays import divide
from ..metrics.placements import Placements
from ..metrics.shapes import Interval, PerScore
from ..scoring.results import System
from ..stats.clusters import Clusters, effective_people
from ..stats.disparity import normal_scores
from ..stats.inference import Inference
from ..stats.influence import GroupMeans, accuracy_influence, person_totals
from ..stats.intervals import TINY, covariance_of, difference_errors, guard_variance

Winner: TypeAlias = Literal["A", "B"]


@dataclass(frozen=True)
class ShiftRange:
    """How far apart each system puts the groups' ranks, in standard deviations."""

    a: float
    b: float
    interval: Interval | None  # of a - b
    better: Winner | None


@dataclass(frozen=True)
class Difference:
    """A's score less B's."""

    difference: float
    interval: Interval
    better: Winner | None  # None: it could be chance
    basis: Literal["score", "ranks"] | None
    shift_range: IfAny[ShiftRange] = None  # for a bias


@dataclass(frozen=True)
class Pairing:
    a: str
    b: str
    differences: PerScore[Difference]


def _lower_bound(a: GroupMeans, b: GroupMeans, alpha: float) -> float:
    """A lower bound on bias(A) - bias(B), which fails with a chance of `alpha` / 2.

    B's bias is its gap between some two groups k and l. A's bias is at least its own gap
    between k and l, and at least its gap between its apparent best and worst groups. The
    first comparison is paired, and so is tight for similar systems; the second serves when
    they harm different groups. As k and l are unknown, the least favourable choice counts.
    """
    from scipy.special import stdtrit

    # Where a few people hold most of the variance, it is as poorly known as from a few
    # (Satterthwaite).
    squares = (np.hstack([a.influence, b.influence]) ** 2).sum(axis=1)
    freedom = min(a.people.min() - 1, effective_people(squares + TINY**2))
    # Bonferroni over the gaps that can tie for A's largest: half the groups against the rest.
    critical = stdtrit(max(freedom, 1), 1 - alpha / 2 / (len(a.mean) ** 2 // 4))
    gaps_a, gaps_b = (means.mean[:, None] - means.mean for means in (a, b))
    change = a.influence - b.influence
    moved, of_a, of_b = ((part**2).sum(axis=0) for part in (change, a.influence, b.influence))
    # A lucky group is guarded as far as the two systems treat it differently.
    guard = np.minimum(divide(moved, of_a + of_b), 1) * (guard_variance(a) + guard_variance(b))
    paired = gaps_a - gaps_b - critical * difference_errors(change.T @ change + np.diag(guard))
    ends = [a.mean.argmax(), a.mean.argmin()]
    widest = a.influence[:, ends] @ [1, -1]
    shared = widest @ b.influence
    variance = (
        widest @ widest
        + guard_variance(a)[ends].sum()
        + difference_errors(covariance_of(b)) ** 2
        - 2 * (shared[:, None] - shared)
    )
    apart = np.ptp(a.mean) - gaps_b - critical * np.sqrt(np.maximum(variance, 0))
    bounds = np.maximum(paired, apart)
    np.fill_diagonal(bounds, np.inf)
    return float(bounds.min())


def bias_difference_interval(a: GroupMeans, b: GroupMeans, alpha: float) -> Interval:
    if not a.estimable:
        return Interval(-1.0, 1.0)
    return Interval(max(_lower_bound(a, b, alpha), -1.0), min(-_lower_bound(b, a, alpha), 1.0))


def _shift_means(clusters: Clusters, systems: Sequence[Placements]) -> list[GroupMeans]:
    """Each system's mean normal score by group, within strata, under weights that they share."""
    cells = clusters.cells
    scores = [normal_scores(system, cells.rows, cells.positive) for system in systems]
    weight = clusters.weights(float(np.mean([clusters.correlation(values) for values in scores])))
    share = divide(weight, clusters.by_group(clusters.by_cell(weight)).take(clusters.group))
    restored = share / np.sqrt(1 - clusters.leverage(weight))
    members = [np.flatnonzero(clusters.group == group) for group in range(len(cells.groups))]
    means = []
    for values in scores:
        residuals = values - clusters.stratum_means(values, weight)
        mean = clusters.by_group(clusters.by_cell(share * residuals))
        parts = restored * (residuals - mean.take(clusters.group))
        influence = [
            person_totals(clusters.people, cells.rows[at], parts[at], cells.positive)
            for at in members
        ]
        means.append(
            GroupMeans(mean, np.stack(influence, axis=1), clusters.effective_people(weight))
        )
    return means


def _higher(a_less_b: Interval) -> Winner | None:
    if a_less_b.low > TINY:
        return "A"
    return "B" if a_less_b.high < -TINY else None


def _lower(a_less_b: Interval) -> Winner | None:
    return _higher(Interval(-a_less_b.high, -a_less_b.low))


def _difference(difference: float, interval: Interval, better: Winner | None) -> Difference:
    return Difference(difference, interval, better, basis="score" if better else None)


def _with_shifts(score: Difference, a: GroupMeans, b: GroupMeans, alpha: float) -> Difference:
    """Near AUC 1 a bias score is mostly noise, so the ranks may decide where it cannot."""
    shifts = ShiftRange(float(np.ptp(a.mean)), float(np.ptp(b.mean)), None, None)
    if a.estimable:
        interval = Interval(_lower_bound(a, b, alpha), -_lower_bound(b, a, alpha))
        shifts = replace(shifts, interval=interval, better=_lower(interval))
    score = replace(score, shift_range=shifts)
    do_both_agree = (shifts.a - shifts.b) * score.difference > 0
    if shifts.better and not score.better and do_both_agree:
        return replace(score, better=shifts.better, basis="ranks")
    return score


def pairings_of(systems: Sequence[System], inference: Inference, alpha: float) -> list[Pairing]:
    """Every two systems, in the order given."""
    measured = [system.measured for system in systems]
    placements = [system.placements for system in measured]
    moves = [accuracy_influence(placed, inference.people) for placed in placements]
    means = [inference.group_means(system) for system in measured]
    shifts = [_shift_means(clusters, placements) for clusters in inference.sides]
    fails = [(gaps := system.assessment.gaps) is not None and not gaps.works for system in systems]

    def accuracy(a: int, b: int) -> Difference:
        gain = measured[a].scores.accuracy - measured[b].scores.accuracy
        margin = NormalDist().inv_cdf(1 - alpha / 2) * float(np.linalg.norm(moves[a] - moves[b]))
        interval = Interval(gain - margin, gain + margin)
        return _difference(gain, interval, _higher(interval))

    def bias(a: int, b: int, side: int) -> Difference:
        change = measured[a].sides[side].bias - measured[b].sides[side].bias
        interval = bias_difference_interval(means[a][side], means[b][side], alpha)
        score = _difference(change, interval, _lower(interval))
        # Non-mated pairs that got no score would decide the ranks.
        if not (side and (placements[a].has_failures or placements[b].has_failures)):
            score = _with_shifts(score, shifts[side][a], shifts[side][b], alpha)
        if not (fails[a] or fails[b]):
            return score
        # A system that hardly works can score little bias, and is none the fairer for that.
        ranks = score.shift_range and replace(score.shift_range, better=None)
        return replace(score, better=None, basis=None, shift_range=ranks)

    names = [system.name for system in systems]
    return [
        Pairing(names[a], names[b], PerScore(accuracy(a, b), bias(a, b, 0), bias(a, b, 1)))
        for a, b in combinations(range(len(names)), 2)
    ]
