"""Error rates overall and by group, and the gaps between groups."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ..encoding import Hidden, Inline
from ..metrics.arrays import Array
from ..metrics.cells import Cells
from ..metrics.design import Design
from ..metrics.folds import Spread, accuracy_spread
from ..metrics.rates import Curve, FairnessSummaries, fairness_summaries, highest_over_lowest
from ..metrics.scores import Measurement
from ..metrics.shapes import ErrorName, Interval, PerError
from .clusters import CellSums, Clusters
from .disparity import error_test
from .gaps import ByStratum
from .inference import Inference
from .ratios import ErrorBounds, ErrorCounts
from .tallies import Tally


@dataclass(frozen=True)
class OperatingPoint:
    target: float | None  # the overall FMR that was aimed at
    threshold: float | None  # None: above every score
    fmr: float
    tar: float


@dataclass(frozen=True)
class Unreached:
    """A target FMR for which there are too few pairs."""

    target: float
    threshold: None = None
    fmr: None = None
    tar: None = None


@dataclass(frozen=True)
class ErrorTest:
    """Whether a group has more or less than its share of the errors."""

    p_value: float | None  # under like conditions
    unadjusted_p_value: float | None


@dataclass(frozen=True)
class GroupErrors:
    """One kind of error in one group. A ratio is to the rate of all groups together."""

    errors: int = 0
    pairs: int = 0
    rate: float | None = None
    interval: Interval | None = None
    ratio: float | None = None
    ratio_interval: Interval | None = None
    adjusted_ratio: float | None = None  # under like conditions
    adjusted_ratio_interval: Interval | None = None
    test: Inline[ErrorTest | None] = None  # at the shared threshold only


@dataclass(frozen=True)
class GroupRates:
    group: str
    errors: Inline[PerError[GroupErrors]]


@dataclass(frozen=True)
class SharedGroupRates(GroupRates):
    accuracy: float | None  # the share of right decisions


@dataclass(frozen=True)
class ThresholdRates:
    point: Inline[OperatingPoint]
    groups: list[GroupRates]
    highest_over_lowest: PerError[float | None]
    ratio_bound: PerError[float | None]  # the most times the others' rate that a group could have


@dataclass(frozen=True)
class Rates:
    eer: float
    tar_at_fmr: list[OperatingPoint | Unreached]
    shared_threshold: OperatingPoint
    groups: list[SharedGroupRates]
    highest_over_lowest: PerError[float | None]
    ratio_bound: PerError[float | None]
    p_value: PerError[float | None]
    unadjusted_p_value: PerError[float | None]
    summaries: Inline[FairnessSummaries]
    spread: Inline[Spread]
    by_threshold: list[ThresholdRates]
    has_mixed_strangers: Hidden[bool]  # False: every negative pair lies within a group


FMR_TARGETS = (1e-2, 1e-3, 1e-4, 1e-5)
_LONG_LIST_TARGET = 1e-6  # papers on IJB-B and IJB-C give it. Few other lists could
_SWEEP = (1e-1, 1e-2, 1e-3, 1e-4)
_SUPPORT = 3  # false matches that a target must allow, by the rule of three
_PER_GROUP = 30  # false matches wanted for each group at the shared threshold
NEAR_TARGET = 0.5  # tied scores can leave the FMR far below its target


@dataclass(frozen=True)
class _Gaps:
    """One kind of error at one threshold, by each group's code."""

    rows: dict[int, GroupErrors]
    bound: float | None
    tally: Tally | None = None  # in the order of `rows`

    @property
    def counts(self) -> tuple[Array, Array]:
        rows = self.rows.values()
        return np.array([row.errors for row in rows]), np.array([row.pairs for row in rows])

    @property
    def highest_over_lowest(self) -> float | None:
        return highest_over_lowest(*self.counts)


@dataclass(frozen=True)
class _Tests:
    overall: float | None
    by_group: dict[int, float | None]


def _count(sums: CellSums, wrong: Array) -> _Gaps:
    """Only `Clusters` know the people, and so only they give intervals."""
    wrong, codes = wrong.take(sums.cells.rows), sums.cells.groups.tolist()
    counts = ErrorCounts.of(sums, wrong)
    rows = [
        GroupErrors(int(errors), int(pairs), errors / pairs if pairs else None, ratio=ratio)
        for errors, pairs, ratio in zip(
            counts.errors.tolist(), counts.pairs.tolist(), counts.ratios(), strict=True
        )
    ]
    if not isinstance(sums, Clusters):
        return _Gaps(dict(zip(codes, rows, strict=True)), None)
    bounds = ErrorBounds.of(sums, wrong, counts)
    rows = [
        replace(row, interval=interval, ratio_interval=ratio_interval)
        for row, interval, ratio_interval in zip(
            rows, bounds.rate_intervals(), bounds.ratio_intervals(), strict=True
        )
    ]
    return _Gaps(dict(zip(codes, rows, strict=True)), bounds.largest_hidden(), bounds.tally)


def _test(sums: CellSums, wrong: Array) -> _Tests:
    if not isinstance(sums, Clusters):
        return _Tests(None, {})
    verdict = error_test(sums, wrong.take(sums.cells.rows))
    by_group = zip(sums.cells.groups.tolist(), verdict.group_p_values, strict=True)
    return _Tests(verdict.p_value, dict(by_group))


class _Kind:
    """One kind of error, over its side's pairs with the conditions kept apart and pooled."""

    def __init__(self, adjusted: CellSums, design: Design) -> None:
        one_stratum = np.zeros(len(design.group), np.int8)
        pooled = Cells.of(adjusted.cells.positive, design.positive, design.group, one_stratum, 1)
        self.adjusted, self.raw = adjusted, replace(adjusted, cells=pooled)

    def gaps(self, wrong: Array) -> _Gaps:
        raw, adjusted = _count(self.raw, wrong), _count(self.adjusted, wrong)
        rows = dict(raw.rows)
        for code, row in adjusted.rows.items():
            rows[code] = replace(
                rows[code], adjusted_ratio=row.ratio, adjusted_ratio_interval=row.ratio_interval
            )
        return _Gaps(rows, adjusted.bound, raw.tally)


def ample_targets(negatives: int, groups: int) -> list[float]:
    """The usual ones that allow false matches enough to compare groups, the stricter first."""
    return [target for target in (1e-3, 1e-2) if target * negatives >= _PER_GROUP * groups]


class _Thresholds:
    def __init__(self, measured: Measurement, inference: Inference | None) -> None:
        self.placements, self.design = measured.placements, measured.design
        self.curve = Curve.of(self.placements.positives, self.placements.negatives)
        self.negatives = self.placements.opponents(True)
        self.codes = np.flatnonzero(np.bincount(self.design.group + 1)[1:]).tolist()
        positive, negative = inference.sides if inference else map(CellSums, self.design.sides)
        self.kinds = PerError(fmr=_Kind(negative, self.design), fnmr=_Kind(positive, self.design))

    def point(self, level: int, target: float | None) -> OperatingPoint:
        values = self.placements.values
        return OperatingPoint(
            target=target,
            threshold=float(values[level]) if level < len(values) else None,
            fmr=float(self.curve.fmr[level]),
            tar=float(1 - self.curve.fnmr[level]),
        )

    def decides_all_alike(self, level: int) -> bool:
        return level in (0, len(self.placements.values))

    def supports(self, target: float) -> bool:
        return target * self.negatives >= _SUPPORT

    def reaches(self, target: float) -> bool:
        return bool(self.curve.fmr[self.curve.level_at(target)] >= NEAR_TARGET * target)

    def default_target(self) -> float | None:
        return next(filter(self.reaches, ample_targets(self.negatives, len(self.codes))), None)

    def wrong(self, level: int) -> Array:
        return (self.placements.level >= level) != self.design.positive

    def gaps(self, level: int) -> PerError[_Gaps]:
        wrong = self.wrong(level)
        return PerError.of(lambda kind: self.kinds[kind].gaps(wrong))

    def at_target(self, target: float) -> ThresholdRates:
        level = self.curve.level_at(target)
        gaps = self.gaps(level)
        return ThresholdRates(
            self.point(level, target),
            [GroupRates(self.design.group_names[c], _errors(gaps, c)) for c in self.codes],
            PerError.of(lambda kind: gaps[kind].highest_over_lowest),
            PerError.of(lambda kind: gaps[kind].bound),
        )


def _errors(gaps: PerError[_Gaps], code: int) -> PerError[GroupErrors]:
    return PerError.of(lambda kind: gaps[kind].rows.get(code, GroupErrors()))


def _right_decisions(errors: PerError[GroupErrors]) -> float | None:
    if not (errors.fmr.pairs and errors.fnmr.pairs):
        return None
    return 1 - (errors.fmr.errors + errors.fnmr.errors) / (errors.fmr.pairs + errors.fnmr.pairs)


def _at_score(at: _Thresholds, threshold: float) -> tuple[int, OperatingPoint, list[str]]:
    values = at.placements.values
    level = int(np.searchsorted(values, threshold))
    warning = (
        f"The threshold {threshold:g} {'rejects' if level else 'accepts'} every pair: the "
        f"scores run from {values[0]:.6g} to {values[-1]:.6g}. "
        "Imported distances are negated, and so must their threshold be."
    )
    point = replace(at.point(level, None), threshold=threshold)
    return level, point, [warning] if at.decides_all_alike(level) else []


def _at_fmr(at: _Thresholds, fmr: float | None) -> tuple[int, OperatingPoint, list[str]]:
    """With no target that the pairs support, the threshold makes the two rates most alike."""
    target = fmr or at.default_target()
    level = at.curve.nearest_equal if target is None else at.curve.level_at(target)
    point, warnings = at.point(level, target), []
    if target and not at.reaches(target):
        warnings.append(
            f"No threshold gives an FMR near {target:g}, since the scores are tied or the "
            f"pairs too few. The nearest one below it gives {point.fmr:.3g}."
        )
    return level, point, warnings


def _by_stratum(design: Design, wrong: Array, kind: ErrorName, group: str) -> ByStratum:
    cells, size = design.sides[kind == "fmr"], len(design.stratum_names)
    is_own = cells.groups[cells.group] == design.group_names.index(group)
    errors = np.bincount(cells.cell, wrong.take(cells.rows), len(cells.size))
    return ByStratum(
        *(np.bincount(cells.stratum[is_own], n[is_own], size) for n in (errors, cells.size))
    )


class Counted(NamedTuple):
    rates: Rates
    tallies: PerError[Tally] | None  # at the shared threshold, if anything can be tested there
    by_stratum: Callable[[ErrorName, str], ByStratum]
    warnings: list[str]


def error_rates(
    measured: Measurement,
    inference: Inference | None,
    fmr: float | None = None,
    threshold: float | None = None,
) -> Counted:
    """`fmr` or `threshold` sets the shared threshold."""
    at = _Thresholds(measured, inference)
    level, shared, warnings = _at_fmr(at, fmr) if threshold is None else _at_score(at, threshold)
    gaps, wrong = at.gaps(level), at.wrong(level)
    adjusted = PerError.of(lambda kind: _test(at.kinds[kind].adjusted, wrong))
    raw = PerError.of(lambda kind: _test(at.kinds[kind].raw, wrong))

    def tested(code: int) -> SharedGroupRates:
        errors = _errors(gaps, code)
        tests = PerError.of(
            lambda kind: ErrorTest(adjusted[kind].by_group.get(code), raw[kind].by_group.get(code))
        )
        return SharedGroupRates(
            measured.design.group_names[code],
            PerError.of(lambda kind: replace(errors[kind], test=tests[kind])),
            _right_decisions(errors),
        )

    def overall(tests: PerError[_Tests]) -> PerError[float | None]:
        if at.decides_all_alike(level):  # such a threshold tests nothing
            return PerError(None, None)
        return PerError(tests.fmr.overall, tests.fnmr.overall)

    groups, by_stratum = list(map(tested, at.codes)), partial(_by_stratum, at.design, wrong)
    rates = Rates(
        eer=at.curve.eer(),
        tar_at_fmr=[
            at.point(at.curve.level_at(target), target)
            if at.supports(target)
            else Unreached(target)
            for target in (*FMR_TARGETS, *filter(at.supports, [_LONG_LIST_TARGET]))
        ],
        shared_threshold=shared,
        groups=groups,
        highest_over_lowest=PerError.of(lambda kind: gaps[kind].highest_over_lowest),
        ratio_bound=PerError.of(lambda kind: gaps[kind].bound),
        p_value=overall(adjusted),
        unadjusted_p_value=overall(raw),
        summaries=fairness_summaries(gaps.fmr.counts, gaps.fnmr.counts),
        spread=accuracy_spread(group.accuracy for group in groups),
        by_threshold=[at.at_target(t) for t in _SWEEP if at.supports(t) and at.reaches(t)],
        has_mixed_strangers=bool((~at.design.positive & (at.design.group < 0)).any()),
    )
    tallies = [
        replace(own.tally, names=[at.design.group_names[code] for code in own.rows])
        for own in gaps.values()
        if own.tally and not at.decides_all_alike(level)
    ]
    return Counted(rates, PerError(*tallies) if tallies else None, by_stratum, warnings)
