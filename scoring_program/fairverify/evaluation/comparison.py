"""Several systems on the same pairs. The JSON is what `fairverify compare --json` prints."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import combinations
from statistics import NormalDist

import numpy as np

from ..encoding import Inline
from ..errors import Notice
from ..io.reference import Reference
from ..metrics.scores import Measurement
from ..metrics.shapes import SCORES, Interval, PerScore
from ..scoring.assessment import Assessed, assess_entry, with_intervals, with_rates
from ..scoring.results import Assessment
from ..scoring.submission import Predictions
from ..stats.choice import Choice, choose
from ..stats.concentration import concentration_warnings
from ..stats.inference import Inference
from ..stats.influence import accuracy_influence
from ..stats.significance import ALPHA
from .cautions import merged_warnings, pipeline_warnings, twin_warnings
from .differences import (
    Difference,
    Pairing,
    _difference,
    _higher,
    _lower,
    _shift_means,
    _with_shifts,
    bias_difference_interval,
)


@dataclass(frozen=True)
class System:
    name: str
    assessment: Inline[Assessment]


@dataclass(frozen=True)
class SideBySide:
    systems: list[System]
    comparisons: list[Pairing]  # none without inference
    level: float
    signature: str
    warnings: list[Notice]
    choice: Choice | None  # None: no group has pairs enough


def pairings_of(
    systems: dict[str, Measurement], inference: Inference, alpha: float
) -> list[Pairing]:
    """Every two systems, in the order given."""
    names, measured = list(systems), list(systems.values())
    placements = [system.placements for system in measured]
    moves = [accuracy_influence(placed, inference.people) for placed in placements]
    means = [inference.group_means(system) for system in measured]
    shifts = [_shift_means(clusters, placements) for clusters in inference.sides]

    def accuracy(a: int, b: int) -> Difference:
        gain = measured[a].scores.accuracy - measured[b].scores.accuracy
        margin = NormalDist().inv_cdf(1 - alpha / 2) * float(np.linalg.norm(moves[a] - moves[b]))
        interval = Interval(gain - margin, gain + margin)
        return _difference(gain, interval, _higher(interval))

    def bias(a: int, b: int, side: int) -> Difference:
        change = measured[a].sides[side].bias - measured[b].sides[side].bias
        interval = bias_difference_interval(means[a][side], means[b][side], alpha)
        score = _difference(change, interval, _lower(interval))
        if side and (placements[a].has_failures or placements[b].has_failures):
            return score  # strangers who got no score would decide the ranks
        return _with_shifts(score, shifts[side][a], shifts[side][b], alpha)

    return [
        Pairing(names[a], names[b], PerScore(accuracy(a, b), bias(a, b, 0), bias(a, b, 1)))
        for a, b in combinations(range(len(names)), 2)
    ]


def without_verdict(pair: Pairing) -> Pairing:
    """A system that hardly works can score little bias, and is none the fairer for that."""

    def unjudged(bias: Difference) -> Difference:
        shifts = bias.shift_range and replace(bias.shift_range, better=None)
        return replace(bias, better=None, basis=None, shift_range=shifts)

    accuracy, *biases = pair.differences.values()
    return replace(pair, differences=PerScore(accuracy, *map(unjudged, biases)))


def _choice(systems: Mapping[str, Assessed]) -> Choice | None:
    points = [system.assessment.every_group for system in systems.values()]
    if len(points) < 2 or not points[0] or points[0].worst_fnmr is None:  # the list decides that
        return None
    merits = {name: one.performance.merits() for name, one in systems.items() if one.performance}
    choice = choose(merits, points[0].target)
    failed = systems[choice.best].assessment.failed or ()
    has_dropped = any(row.is_own and row.treatment == "drop" for row in failed)
    return replace(choice, failures_dropped=has_dropped or None)


@dataclass(frozen=True, eq=False)
class Compared:
    """The result, with the arrays that its plots need."""

    side_by_side: SideBySide
    measured: dict[str, Measurement]


def compare_systems(
    entries: Mapping[str, Predictions], reference: Reference, fmr: float | None = None
) -> Compared:
    inference, systems = Inference.of(reference), {}
    for name, entry in entries.items():
        # Who is in which cell is the same for every system, so it is worked out once.
        scored = replace(assess_entry(entry, reference), inference=inference, systems=len(entries))
        systems[name] = with_rates(with_intervals(scored, 0), fmr)
    return set_side_by_side(systems)


def set_side_by_side(systems: Mapping[str, Assessed]) -> Compared:
    """With three systems or more, the intervals hold for all differences at once (Bonferroni)."""
    assessments = {name: system.assessment for name, system in systems.items()}
    measured = {name: system.measured for name, system in systems.items()}
    first = next(iter(systems.values()))
    alpha = ALPHA / (len(SCORES) * math.comb(len(systems), 2) if len(systems) > 2 else 1)
    warnings = merged_warnings({name: one.warnings for name, one in assessments.items()})
    warnings += pipeline_warnings({name: one.embedding for name, one in assessments.items()})
    pairings = []
    if (inference := first.inference) and len(systems) > 1:
        failing = {name for name, one in assessments.items() if one.gaps and not one.gaps.works}
        pairings = [
            without_verdict(pair) if {pair.a, pair.b} & failing else pair
            for pair in pairings_of(measured, inference, alpha)
        ]
        warnings += concentration_warnings([one.placements for one in measured.values()], inference)
    named, signature = (
        list(map(System, assessments, assessments.values())),
        first.assessment.signature,
    )
    return Compared(
        SideBySide(named, pairings, 1 - alpha, signature, warnings, _choice(systems)), measured
    )


def with_twin_warnings(compared: Compared) -> Compared:
    orders = {name: system.placements.level for name, system in compared.measured.items()}
    twins = twin_warnings(orders, np.array_equal, "put all the pairs in the same order")
    warned = replace(compared.side_by_side, warnings=compared.side_by_side.warnings + twins)
    return replace(compared, side_by_side=warned)
