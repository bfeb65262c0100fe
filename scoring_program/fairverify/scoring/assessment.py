"""One submission's assessment, and the steps that each add to it."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..errors import Notice
from ..io.failures import failure_warning
from ..io.reference import Reference
from ..metrics.cells import Side
from ..metrics.design import Design
from ..metrics.scores import Measurement, measure
from ..metrics.shapes import Interval, PerBias, PerScore, PerSide
from ..stats.clusters import Clusters
from ..stats.concentration import concentration_warnings
from ..stats.disparity import disparity_test
from ..stats.finding import (
    BROKEN_AUC,
    SOUND_AUC,
    Finding,
    ScoreGap,
    ScoreTests,
    conclude,
    small_groups,
)
from ..stats.inference import Inference
from ..stats.influence import GroupMeans, accuracy_influence
from ..stats.intervals import accuracy_interval, bias_uncertainty, noise_floor
from ..stats.performance import Performance
from ..stats.significance import is_clear
from .breakdown import breakdown
from .folds import fold_accuracy
from .rates import ListedErrors
from .results import (
    AgainstBaseline,
    Assessment,
    Coverage,
    GroupScore,
    GroupTest,
    SideScores,
    Uncertainty,
    WorstGroupRates,
)
from .submission import Predictions

_NEAR_CHANCE = 0.1


@dataclass(frozen=True, eq=False)
class Assessed:
    """An assessment, with the arrays that further steps need."""

    measured: Measurement
    inference: Inference | None
    assessment: Assessment
    systems: int = 1  # how many are looked at together
    score_tests: ScoreTests | None = None  # with the intervals
    performance: Performance | None = None  # with the rates

    def updated(self, warnings: list[Notice], **fields: Any) -> "Assessed":
        warnings = self.assessment.warnings + warnings
        return replace(self, assessment=replace(self.assessment, warnings=warnings, **fields))

    def finding(self, errors: Performance | None) -> Finding | None:
        if not (self.inference and self.score_tests):
            return None
        small, has_conditions = small_groups(self.inference), self.assessment.has_conditions
        return conclude(errors, self.score_tests, small, has_conditions, self.systems)


def _side_scores(side: Side, design: Design) -> SideScores:
    cells = side.cells
    compared = cells.size[cells.grid].sum(axis=0)
    groups = map(GroupScore, design.names(cells), side.discrimination.tolist(), compared.tolist())
    coverage = Coverage(
        strata=len(set(cells.stratum.tolist())),
        complete_strata=len(cells.grid),
        pairs=int(np.count_nonzero(design.positive == cells.positive)),
        pairs_in_cells=len(cells.rows),
        pairs_in_complete_strata=int(compared.sum()),
    )
    return SideScores(list(groups), coverage)


def _accuracy_warnings(measured: Measurement) -> list[Notice]:
    accuracy, warnings = measured.scores.accuracy, []
    if accuracy < 0.5:
        text = (
            "Accuracy is under 0.5, so the scores may be distances, or random. Higher "
            "must mean the same person: if yours are distances, negate them."
        )
        warnings.append(Notice("below-chance", text))
    if abs(accuracy - 0.5) < _NEAR_CHANCE and len(measured.placements.values) > 1:
        text = (
            f"Accuracy is {accuracy:.3f}, which is near chance, so a low bias means nothing. "
            "Check that each score or vector belongs to its id. `build` renames images; "
            "`fairverify split` keeps their ids."
        )
        warnings.append(Notice("near-chance", text))
    elif 0.5 + _NEAR_CHANCE <= accuracy < BROKEN_AUC:
        text = (
            f"Accuracy is {accuracy:.3f}, so the system hardly works overall, and a low bias "
            "does not show that it is fair."
        )
        warnings.append(Notice("hardly-works", text))
    return warnings


def assess(measured: Measurement, signature: str, warnings: list[Notice]) -> Assessment:
    """What follows from the scores alone, with no knowledge of the people."""
    scores = measured.scores
    return Assessment(
        accuracy=scores.accuracy,
        bias_positive=None if math.isnan(scores.bias_positive) else scores.bias_positive,
        bias_negative=None if math.isnan(scores.bias_negative) else scores.bias_negative,
        signature=signature,
        pairs=len(measured.design.positive),
        sides=PerSide(*(_side_scores(side, measured.design) for side in measured.sides)),
        warnings=warnings + _accuracy_warnings(measured),
    )


def assess_entry(
    predictions: Predictions, reference: Reference, *, public: bool = False
) -> Assessed:
    """A `public` evaluation leaves out the warnings about the reference, which may quote labels.

    It also leaves out what the vectors' file says of itself, which is the participant's own text.
    """
    failed = (
        reference.failures.behind(predictions.scores) if reference.failures and not public else []
    )
    has_rejections = any(system.treatment == "reject" for system in failed)
    measured = measure(reference.design, predictions.scores, has_rejections)
    warnings = [*map(failure_warning, failed), *predictions.warnings]
    warnings += [] if public else predictions.caveats + reference.warnings
    baseline, folds = None, None if public else reference.folds
    if bar := reference.baseline:
        beaten, is_comparable = bar.beaten(measured.scores), bar.fits(reference.signature)
        baseline = AgainstBaseline(bar.scores, beaten, is_comparable)
    assessment = replace(
        assess(measured, reference.signature, warnings),
        baseline=baseline,
        folds=None if folds is None else fold_accuracy(measured, folds),
        embedding=None if public else predictions.provenance,
        failed=failed or None,
    )
    return Assessed(measured, Inference.of(reference), assessment)


class _TestedSide(NamedTuple):
    scores: SideScores
    interval: Interval
    noise_floor: float | None
    gaps: list[ScoreGap]
    warnings: list[Notice]

    @property
    def p_value(self) -> float | None:
        return min((gap.p_value for gap in self.gaps), default=None)


def _test_side(assessed: Assessed, side: Side, clusters: Clusters, seed: int) -> _TestedSide:
    placements, name = assessed.measured.placements, side.cells.name
    untested, means = assessed.assessment.sides[name], GroupMeans.of(side, placements, clusters)
    bias = bias_uncertainty(means, side.discrimination)
    disparity = disparity_test(clusters, placements, assessed.systems)
    groups, gaps = [], []
    for place, group in enumerate(untested.groups):
        p_value, is_worse = disparity.p_values[place], disparity.worse[place]
        test = GroupTest(
            interval=bias.discrimination[place],
            gap=float(side.discrimination[place] - side.discrimination.min()),
            gap_interval=bias.gap[place],
            effective_people=float(means.people[place]),
            shift=disparity.shifts[place],
            worse=is_worse,
            p_value=p_value,
            is_harmed=is_worse and is_clear(p_value),
        )
        groups.append(replace(group, test=test))
        if p_value is not None:
            gaps.append(ScoreGap(name, group.group, is_worse, p_value, group.pairs))
    floor = noise_floor(means, np.random.default_rng(seed))
    warnings = means.warnings([group.group for group in groups], name)
    return _TestedSide(replace(untested, groups=groups), bias.interval, floor, gaps, warnings)


def with_intervals(assessed: Assessed, seed: int) -> Assessed:
    """Add intervals, tests and noise floors, if they can be had and are not there yet."""
    measured, inference = assessed.measured, assessed.inference
    if inference is None or assessed.score_tests:
        return assessed
    accuracy = measured.scores.accuracy
    influence = accuracy_influence(measured.placements, inference.people)[inference.people.present]
    positive, negative = (
        _test_side(assessed, side, clusters, seed)
        for side, clusters in zip(measured.sides, inference.sides, strict=True)
    )
    intervals = accuracy_interval(accuracy, influence), positive.interval, negative.interval
    uncertainty = Uncertainty(
        intervals=PerScore(*intervals),
        p_value=PerBias(positive.p_value, negative.p_value),
        noise_floor=PerBias(positive.noise_floor, negative.noise_floor),
        seed=seed,
    )
    own_aucs = measured.own_aucs() if accuracy < SOUND_AUC else {}
    tests = ScoreTests(accuracy, negative.gaps + positive.gaps, own_aucs)
    assessed = replace(assessed, score_tests=tests)
    return assessed.updated(
        positive.warnings + negative.warnings,
        uncertainty=uncertainty,
        sides=PerSide(positive.scores, negative.scores),
        gaps=assessed.finding(None),
    )


def with_breakdown(assessed: Assessed) -> Assessed:
    if assessed.inference is None:
        return assessed
    return assessed.updated([], breakdown=breakdown(assessed.measured, assessed.inference))


def with_rates(
    assessed: Assessed, fmr: float | None = None, threshold: float | None = None
) -> Assessed:
    """Add the error rates and the worst group, and let the finding rest on them too."""
    listed = ListedErrors(assessed.measured, assessed.inference, fmr, threshold)
    performance, worst = listed.performance, None
    if assessed.assessment.has_groups:
        points = performance.every_group
        worst = WorstGroupRates(
            points[0].worst_fnmr if points else None, points, performance.recommended
        )
    # A threshold that rejects every pair tests nothing.
    can_test = assessed.inference and (listed.point.fmr or listed.point.tar)
    finding = assessed.finding(performance if can_test else None)
    return replace(assessed, performance=performance).updated(
        listed.warnings, rates=listed.rates(finding), worst_group=worst, gaps=finding
    )


def with_details(
    assessed: Assessed, seed: int, fmr: float | None = None, threshold: float | None = None
) -> Assessed:
    """Add the intervals, the error rates and the breakdown. Its warnings may name people."""
    detailed = with_breakdown(with_rates(with_intervals(assessed, seed), fmr, threshold))
    detailed = replace(detailed, performance=None)  # it is large, and cannot be pickled
    if detailed.inference is None:
        return detailed
    placements = detailed.measured.placements
    return detailed.updated(concentration_warnings([placements], detailed.inference))
