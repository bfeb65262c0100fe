"""Paired differences between systems that were scored on the same pairs."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from statistics import NormalDist

import numpy as np

from ..errors import in_series
from ..io.reference import Reference
from ..metrics.placements import Placements
from ..metrics.scores import Measurement
from ..metrics.shapes import SCORES, Interval, PerScore, ScoreName
from ..scoring.assessment import Assessed, assess_entry, with_intervals, with_rates
from ..scoring.submission import Predictions
from ..stats.choice import Choice, Contest, choose
from ..stats.clusters import Clusters, divide
from ..stats.concentration import concentration_warnings
from ..stats.disparity import normal_scores
from ..stats.inference import Inference
from ..stats.influence import GroupMeans, accuracy_influence, effective_people, person_totals
from ..stats.intervals import LEVEL, TINY, covariance_of, difference_errors, guard_variance
from .cautions import merged_warnings, pipeline_warnings
from .comparison_results import (
    Difference,
    HeadToHead,
    Pairing,
    ShiftRange,
    SideBySide,
    System,
    Winner,
)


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
    found = []
    for values in scores:
        residuals = values - clusters.stratum_means(values, weight)
        mean = clusters.by_group(clusters.by_cell(share * residuals))
        parts = restored * (residuals - mean.take(clusters.group))
        influence = [
            person_totals(clusters.people, cells.rows[at], parts[at], cells.positive)
            for at in members
        ]
        found.append(
            GroupMeans(mean, np.stack(influence, axis=1), clusters.effective_people(weight))
        )
    return found


def _higher(a_less_b: Interval) -> Winner | None:
    if a_less_b.low > TINY:
        return "A"
    return "B" if a_less_b.high < -TINY else None


def _lower(a_less_b: Interval) -> Winner | None:
    return _higher(Interval(-a_less_b.high, -a_less_b.low))


def _difference(difference: float, interval: Interval, better: Winner | None) -> Difference:
    return Difference(difference, interval, better, basis="score" if better else None)


def _with_shifts(found: Difference, a: GroupMeans, b: GroupMeans, alpha: float) -> Difference:
    """Near AUC 1 a bias score is mostly noise, so the ranks may decide where it cannot."""
    shifts = ShiftRange(float(np.ptp(a.mean)), float(np.ptp(b.mean)), None, None)
    if a.estimable:
        interval = Interval(_lower_bound(a, b, alpha), -_lower_bound(b, a, alpha))
        shifts = replace(shifts, interval=interval, better=_lower(interval))
    found = replace(found, shift_range=shifts)
    do_both_agree = (shifts.a - shifts.b) * found.difference > 0
    if shifts.better and not found.better and do_both_agree:
        return replace(found, better=shifts.better, basis="ranks")
    return found


def _verdict(
    differences: PerScore[Difference],
    names: list[str],
    choice: Choice | None,
    failing: Collection[str],
) -> str:
    def phrase(key: ScoreName) -> str:
        if key == "accuracy":
            return "is more accurate"
        how = "is less biased" if differences[key].basis == "score" else "treats groups more alike"
        return f"{how} on {key.removeprefix('bias_')} pairs"

    sentences = []
    contests: dict[str, Choice | Contest] = (
        {"in its worst group": choice, "overall": choice.overall} if choice else {}
    )
    for entry, name in zip("AB", names, strict=True):
        wins = [
            f"has fewer misses {where}"
            for where, own in contests.items()
            if own.best == name and own.against[0].clear
        ]
        if wins := wins + [phrase(key) for key in SCORES if differences[key].better == entry]:
            sentences.append(f"{entry} {in_series(wins, len(wins))}.")
    if broken := [entry for entry, name in zip("AB", names, strict=True) if name in failing]:
        how = "hardly works" if len(broken) == 1 else "hardly work"
        return " ".join([*sentences, f"{' and '.join(broken)} {how}, so bias is not compared."])
    if not sentences:
        return "These pairs cannot tell A and B apart: every difference could be chance."
    if any(found.better is None for found in differences.values()):
        sentences.append("Any other difference could be chance.")
    return " ".join(sentences)


def _pairings(systems: dict[str, Measurement], inference: Inference, alpha: float) -> list[Pairing]:
    """Every two systems, in the order given."""
    names, measured = list(systems), list(systems.values())
    placements = [own.placements for own in measured]
    moves = [accuracy_influence(own, inference.people) for own in placements]
    means = [inference.group_means(own) for own in measured]
    shifts = [_shift_means(clusters, placements) for clusters in inference.sides]

    def accuracy(a: int, b: int) -> Difference:
        gain = measured[a].scores.accuracy - measured[b].scores.accuracy
        margin = NormalDist().inv_cdf(1 - alpha / 2) * float(np.linalg.norm(moves[a] - moves[b]))
        interval = Interval(gain - margin, gain + margin)
        return _difference(gain, interval, _higher(interval))

    def bias(a: int, b: int, side: int) -> Difference:
        change = measured[a].sides[side].bias - measured[b].sides[side].bias
        interval = bias_difference_interval(means[a][side], means[b][side], alpha)
        found = _difference(change, interval, _lower(interval))
        if side and (placements[a].has_failures or placements[b].has_failures):
            return found  # strangers who got no score would decide the ranks
        return _with_shifts(found, shifts[side][a], shifts[side][b], alpha)

    return [
        Pairing(names[a], names[b], PerScore(accuracy(a, b), bias(a, b, 0), bias(a, b, 1)))
        for a, b in combinations(range(len(names)), 2)
    ]


def _without_verdict(pair: Pairing) -> Pairing:
    """A system that hardly works can score little bias, and is none the fairer for that."""

    def unjudged(own: Difference) -> Difference:
        shifts = own.shift_range and replace(own.shift_range, better=None)
        return replace(own, better=None, basis=None, shift_range=shifts)

    accuracy, *biases = pair.differences.values()
    return replace(pair, differences=PerScore(accuracy, *map(unjudged, biases)))


def _choice(evaluations: Mapping[str, Assessed]) -> Choice | None:
    listed = {name: own.worst_group for name, own in evaluations.items() if own.worst_group}
    points = [own.point for own in listed.values() if own.point.worst_fnmr is not None]
    if len(points) < 2:
        return None
    return choose({name: own.merits() for name, own in listed.items()}, points[0].target)


@dataclass(frozen=True, eq=False)
class Compared:
    """The result, with the arrays that its plots need."""

    side_by_side: SideBySide
    measured: dict[str, Measurement]


def compare_systems(
    entries: Mapping[str, Predictions], reference: Reference, fmr: float | None = None
) -> Compared:
    inference, evaluations = Inference.of(reference), {}
    for name, entry in entries.items():
        # Who is in which cell is the same for every system, so it is worked out once.
        scored = replace(assess_entry(entry, reference), inference=inference, systems=len(entries))
        evaluations[name] = with_rates(with_intervals(scored, 0), fmr)
    return set_side_by_side(evaluations)


def _has_dropped(system: System) -> bool:
    return any(own.is_own and own.treatment == "drop" for own in system.assessment.failed or ())


def set_side_by_side(evaluations: Mapping[str, Assessed]) -> Compared:
    """With three systems or more, the intervals hold for all differences at once (Bonferroni)."""
    systems = [System(name, own.assessment) for name, own in evaluations.items()]
    measured = {name: own.measured for name, own in evaluations.items()}
    inference = next(iter(evaluations.values())).inference
    tests = len(SCORES) * math.comb(len(systems), 2) if len(systems) > 2 else 1
    alpha = (1 - LEVEL) / tests
    pairings = _pairings(measured, inference, alpha) if inference and len(systems) > 1 else []
    failing = {own.name for own in systems if own.assessment.gaps and not own.assessment.gaps.works}
    pairings = [_without_verdict(own) if {own.a, own.b} & failing else own for own in pairings]
    head_to_head, choice = None, _choice(evaluations)
    if choice and any(_has_dropped(own) for own in systems if own.name == choice.best):
        choice = replace(choice, failures_dropped=True)
    if len(pairings) == 1:
        a, b = (own.scores for own in measured.values())
        differences = pairings[0].differences
        verdict = _verdict(differences, list(measured), choice, failing)
        if dropped := [
            entry for entry, own in zip("AB", systems, strict=True) if _has_dropped(own)
        ]:
            verdict = f"Without the pairs on which {' or '.join(dropped)} failed: {verdict}"
        head_to_head = HeadToHead(a, b, differences, verdict)
    warnings = merged_warnings({own.name: own.assessment.warnings for own in systems})
    warnings += pipeline_warnings({own.name: own.assessment.embedding for own in systems})
    if inference and len(systems) > 1:
        warnings += concentration_warnings([own.placements for own in measured.values()], inference)
    signature = systems[0].assessment.signature
    found = SideBySide(head_to_head, systems, pairings, 1 - alpha, signature, warnings, choice)
    return Compared(found, measured)


def with_twin_warnings(found: Compared) -> Compared:
    measured = found.measured
    twins = [
        f"{a} and {b} put all the pairs in the same order, so they may be one system given twice."
        for a, b in combinations(measured, 2)
        if np.array_equal(measured[a].placements.level, measured[b].placements.level)
    ]
    warned = replace(found.side_by_side, warnings=found.side_by_side.warnings + twins)
    return replace(found, side_by_side=warned)
