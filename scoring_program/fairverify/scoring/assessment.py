"""One submission's assessment, and the steps that each add to it."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ..io.failures import failure_warning
from ..io.reference import Reference
from ..metrics.cells import Side
from ..metrics.design import Design
from ..metrics.scores import Measurement, measure
from ..metrics.shapes import Interval, PerBias, PerScore, PerSide
from ..stats.clusters import Clusters
from ..stats.concentration import concentration_warnings
from ..stats.disparity import disparity_test, is_clear
from ..stats.error_rates import error_rates
from ..stats.finding import BROKEN_AUC, SOUND_AUC, Errors, conclude, small_groups
from ..stats.inference import Inference
from ..stats.influence import GroupMeans, accuracy_influence
from ..stats.intervals import accuracy_interval, bias_uncertainty, noise_floor
from ..stats.listed_worst import ListedWorst
from ..stats.worst_group import left_out_warnings, overlooked_warnings
from .breakdown import breakdown
from .folds import fold_accuracy
from .results import (
    AgainstBaseline,
    Assessment,
    Coverage,
    GroupScore,
    GroupTest,
    SideScores,
    Uncertainty,
    WorstGroup,
)
from .submission import Predictions

_NEAR_CHANCE = 0.1


@dataclass(frozen=True, eq=False)
class Assessed:
    """An assessment, with the arrays that further steps need."""

    measured: Measurement
    inference: Inference | None
    assessment: Assessment
    errors: Errors | None = None  # with the rates
    worst_group: ListedWorst | None = None  # with the rates, where a group can show the target
    systems: int = 1  # how many are looked at together

    def updated(self, assessment: Assessment, warnings: list[str]) -> "Assessed":
        """The finding always follows from the figures beside it."""
        gaps = None
        if self.inference and assessment.uncertainty:
            small, has_conditions = small_groups(self.inference), assessment.has_conditions
            gaps = conclude(self.errors, assessment, small, has_conditions, self.systems)
        assessment = replace(assessment, warnings=assessment.warnings + warnings, gaps=gaps)
        return replace(self, assessment=assessment)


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


def _accuracy_warnings(measured: Measurement) -> list[str]:
    accuracy, warnings = measured.scores.accuracy, []
    if accuracy < 0.5:
        warnings.append(
            "Accuracy is under 0.5, so the scores may be distances, or random. Higher "
            "must mean the same person: if yours are distances, negate them."
        )
    if abs(accuracy - 0.5) < _NEAR_CHANCE and len(measured.placements.values) > 1:
        warnings.append(
            f"Accuracy is {accuracy:.3f}, which is near chance, so a low bias means nothing. "
            "Check that each score or vector belongs to its id. `build` renames images; "
            "`fairverify split` keeps their ids."
        )
    elif 0.5 + _NEAR_CHANCE <= accuracy < BROKEN_AUC:
        warnings.append(
            f"Accuracy is {accuracy:.3f}, so the system hardly works overall, and a low bias "
            "does not show that it is fair."
        )
    return warnings


def assess(measured: Measurement, signature: str, warnings: list[str]) -> Assessment:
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
    has_rejections = any(own.treatment == "reject" for own in failed)
    measured = measure(reference.design, predictions.scores, has_rejections)
    warnings = predictions.warnings + ([] if public else predictions.doubts + reference.warnings)
    found = assess(measured, reference.signature, warnings)
    found = replace(found, embedding=None if public else predictions.origin)
    if failed:
        found = replace(
            found, failed=failed, warnings=[*map(failure_warning, failed), *found.warnings]
        )
    if bar := reference.baseline:
        beaten, is_comparable = bar.beaten(measured.scores), bar.fits(reference.signature)
        found = replace(found, baseline=AgainstBaseline(bar.scores, beaten, is_comparable))
    if reference.folds is not None and not public:
        found = replace(found, folds=fold_accuracy(measured, reference.folds))
    return Assessed(measured, Inference.of(reference), found)


@dataclass(frozen=True)
class _TestedSide:
    scores: SideScores
    interval: Interval
    p_value: float | None
    noise_floor: float | None
    warnings: list[str]


def _test_side(evaluation: Assessed, side: Side, clusters: Clusters, seed: int) -> _TestedSide:
    placements, untested = evaluation.measured.placements, evaluation.assessment.sides
    means = GroupMeans.of(side, placements, clusters)
    bias = bias_uncertainty(means, side.discrimination)
    verdict, shifts = disparity_test(clusters, placements)
    gaps, name = side.discrimination - side.discrimination.min(), side.cells.name
    groups = []
    for place, group in enumerate(untested[name].groups):
        p_value, is_worse = verdict.group_p_values[place], verdict.worse[place]
        test = GroupTest(
            interval=bias.discrimination[place],
            gap=float(gaps[place]),
            gap_interval=bias.gap[place],
            effective_people=float(means.people[place]),
            shift=float(shifts[place]),
            worse=is_worse,
            p_value=p_value,
            is_harmed=is_worse and is_clear(p_value),
        )
        groups.append(replace(group, test=test))
    return _TestedSide(
        replace(untested[name], groups=groups),
        bias.interval,
        verdict.p_value,
        noise_floor(means, np.random.default_rng(seed)),
        means.warnings([group.group for group in groups], name),
    )


def with_intervals(evaluation: Assessed, seed: int) -> Assessed:
    """Add intervals, tests and noise floors, if they can be had and are not there yet."""
    measured, inference, found = evaluation.measured, evaluation.inference, evaluation.assessment
    if inference is None or found.uncertainty:
        return evaluation
    influence = accuracy_influence(measured.placements, inference.people)
    accuracy = accuracy_interval(found.accuracy, influence[inference.people.present])
    positive, negative = (
        _test_side(evaluation, side, clusters, seed)
        for side, clusters in zip(measured.sides, inference.sides, strict=True)
    )
    uncertainty = Uncertainty(
        intervals=PerScore(accuracy, positive.interval, negative.interval),
        p_value=PerBias(positive.p_value, negative.p_value),
        noise_floor=PerBias(positive.noise_floor, negative.noise_floor),
        seed=seed,
    )
    found = replace(found, uncertainty=uncertainty, sides=PerSide(positive.scores, negative.scores))
    if found.accuracy < SOUND_AUC:  # only then does the finding ask for them
        found = replace(found, own_aucs=measured.own_aucs())
    return evaluation.updated(found, positive.warnings + negative.warnings)


def with_breakdown(evaluation: Assessed) -> Assessed:
    if evaluation.inference is None:
        return evaluation
    found = breakdown(evaluation.measured, evaluation.inference)
    return evaluation.updated(replace(evaluation.assessment, breakdown=found), [])


def with_rates(
    evaluation: Assessed, fmr: float | None = None, threshold: float | None = None, seed: int = 0
) -> Assessed:
    measured, inference, found = evaluation.measured, evaluation.inference, evaluation.assessment
    rates, tallies, by_stratum, warnings = error_rates(measured, inference, fmr, threshold)
    found, worst_group = replace(found, rates=rates), None
    if found.has_groups:
        worst_group = ListedWorst.of(
            measured, inference, rates.shared_threshold.threshold, fmr, seed
        )
        points = [worst_group.point] if worst_group else []
        worst = worst_group.point.worst_fnmr if worst_group else None
        found = replace(found, worst_group=WorstGroup(worst, points))
        for point in points:
            warnings += left_out_warnings(point) + overlooked_warnings(point)
    fnmr = 1 - rates.shared_threshold.tar
    misses = {own.group: own.errors.fnmr.errors for own in rates.groups}
    lost = [row for own in found.failed or () if own.treatment == "reject" for row in own.groups]
    mostly_failed = [
        row.group for row in lost if row.group and 2 * row.positive > misses.get(row.group, 0)
    ]
    compared = {row.group: 1 - row.rate for row in lost if row.group}
    errors = (
        Errors(tallies, fnmr, found.every_group, by_stratum, mostly_failed, compared)
        if tallies
        else None
    )
    return replace(evaluation, errors=errors, worst_group=worst_group).updated(found, warnings)


def with_details(
    evaluation: Assessed, seed: int, fmr: float | None = None, threshold: float | None = None
) -> Assessed:
    """Add the intervals, the error rates and the breakdown. Its warnings may name people."""
    rated = with_rates(with_intervals(evaluation, seed), fmr, threshold, seed)
    detailed = with_breakdown(rated)
    if detailed.inference is None:
        return detailed
    warnings = concentration_warnings([detailed.measured.placements], detailed.inference)
    return detailed.updated(detailed.assessment, warnings)
