"""Paired differences between systems that were scored on the same pairs."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from statistics import NormalDist
from typing import Any

import numpy as np

from ..inputs.reference import Reference
from ..inputs.submission import Predictions
from ..metric.cells import SIDES
from ..metric.placements import Placements
from ..metric.scores import SCORES
from ..result import Facts
from .clusters import Clusters, divide
from .disparity import normal_scores
from .evaluation import Evaluation, evaluate, with_intervals, with_rates
from .influence import GroupMeans, accuracy_influence, effective_people, person_totals
from .intervals import LEVEL, TINY, covariance_of, difference_errors, guard_variance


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


def bias_difference_interval(a: GroupMeans, b: GroupMeans, alpha: float) -> list[float]:
    if not a.estimable:
        return [-1.0, 1.0]
    return [max(_lower_bound(a, b, alpha), -1.0), min(-_lower_bound(b, a, alpha), 1.0)]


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


def _row(difference: float, interval: list[float], higher_wins: bool) -> dict[str, Any]:
    low, high = interval
    if_above, if_below = "AB" if higher_wins else "BA"
    better = if_above if low > TINY else if_below if high < -TINY else None
    return {
        "difference": difference,
        "interval": interval,
        "better": better,
        "basis": better and "score",
    }


def _with_shifts(row: dict[str, Any], a: GroupMeans, b: GroupMeans, alpha: float) -> dict[str, Any]:
    """Near AUC 1 a bias score is mostly noise, so the ranks may decide where it cannot."""
    spread = {"a": float(np.ptp(a.mean)), "b": float(np.ptp(b.mean))}
    interval = [_lower_bound(a, b, alpha), -_lower_bound(b, a, alpha)] if a.estimable else None
    change = spread["a"] - spread["b"]
    better = interval and _row(change, interval, False)["better"]
    row = row | {"shift_range": spread | {"interval": interval, "better": better}}
    if better and not row["better"] and change * row["difference"] > 0:
        return row | {"better": better, "basis": "ranks"}
    return row


def _verdict(differences: dict[str, dict[str, Any]]) -> str:
    def phrase(key: str) -> str:
        if key == "accuracy":
            return "is more accurate"
        how = (
            "is less biased" if differences[key]["basis"] == "score" else "treats groups more alike"
        )
        return f"{how} on {key.removeprefix('bias_')} pairs"

    sentences = [
        f"{entry} {' and '.join(wins)}."
        for entry in "AB"
        if (wins := [phrase(key) for key in SCORES if differences[key]["better"] == entry])
    ]
    if not sentences:
        return "These pairs cannot tell A and B apart: every difference could be chance."
    if any(row["better"] is None for row in differences.values()):
        sentences.append("Any other difference could be chance.")
    return " ".join(sentences)


def _differences(systems: Sequence[Evaluation], alpha: float) -> dict[tuple[int, int], Facts]:
    """For every two systems, by their places: a row for each score."""
    people, placements = systems[0].reference.people, [s.measured.placements for s in systems]
    moves = [accuracy_influence(own, people) for own in placements]
    means = [system.group_means() for system in systems]
    shifts = [_shift_means(clusters, placements) for clusters in systems[0].clusters]
    found = {}
    for i, j in combinations(range(len(systems)), 2):
        change = {k: systems[i].measured.scores[k] - systems[j].measured.scores[k] for k in SCORES}
        margin = NormalDist().inv_cdf(1 - alpha / 2) * float(np.linalg.norm(moves[i] - moves[j]))
        gain = change["accuracy"]
        rows = {"accuracy": _row(gain, [gain - margin, gain + margin], True)}
        for side, name in enumerate(SIDES):
            interval = bias_difference_interval(means[i][side], means[j][side], alpha)
            row = _row(change[f"bias_{name}"], interval, False)
            rows[f"bias_{name}"] = _with_shifts(row, shifts[side][i], shifts[side][j], alpha)
        found[i, j] = rows
    return found


@dataclass(frozen=True)
class Comparison:
    systems: dict[str, Evaluation]
    facts: Facts


def compare_systems(
    entries: Mapping[str, Predictions], reference: Reference, fmr: float | None = None
) -> Comparison:
    """With three systems or more, the intervals hold for all differences at once (Bonferroni)."""
    systems = {
        name: with_rates(with_intervals(evaluate(entry, reference), 0), fmr)
        for name, entry in entries.items()
    }
    return comparison_of(systems)


def comparison_of(systems: dict[str, Evaluation]) -> Comparison:
    names, evaluations = list(systems), list(systems.values())
    reference = evaluations[0].reference
    tests = len(SCORES) * math.comb(len(names), 2) if len(names) > 2 else 1
    is_testable = len(names) > 1 and not reference.images.protocol.unknown
    pairs = _differences(evaluations, (1 - LEVEL) / tests) if is_testable else {}
    said = Counter(text for system in evaluations for text in system.facts["warnings"])
    warnings = [text for text in said if said[text] == len(names)] + [
        f"{name}: {text}"
        for name, system in systems.items()
        for text in system.facts["warnings"]
        if said[text] < len(names)
    ]
    facts: Facts = {
        "systems": [{"name": name, **system.facts} for name, system in systems.items()],
        "comparisons": [
            {"a": names[i], "b": names[j], "differences": rows} for (i, j), rows in pairs.items()
        ],
        "level": 1 - (1 - LEVEL) / tests,
        "signature": reference.signature,
        "warnings": warnings,
    }
    if len(names) == 2 and is_testable:
        a, b = (system.measured.scores for system in evaluations)
        facts = {
            "a": a,
            "b": b,
            "differences": pairs[0, 1],
            "verdict": _verdict(pairs[0, 1]),
        } | facts
    return Comparison(systems, facts)


def compare_predictions(first: Predictions, second: Predictions, reference: Reference) -> Facts:
    return compare_systems({"A": first, "B": second}, reference).facts
