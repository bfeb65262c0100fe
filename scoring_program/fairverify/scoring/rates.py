"""A list's operating threshold, and its error rates as `score` reports them."""

from dataclasses import dataclass, replace

import numpy as np

from ..encoding import Hidden, Inline
from ..errors import Notice
from ..metrics.arrays import Array
from ..metrics.folds import Spread, accuracy_spread
from ..metrics.ranked import ByStratum, Decisions, RankedSystem, can_show, cut_below, rank_listed
from ..metrics.rates import Curve, FairnessSummaries, fairness_summaries, highest_over_lowest
from ..metrics.scores import Measurement
from ..metrics.shapes import ERRORS, ErrorName, Interval, PerError
from ..stats.finding import Finding
from ..stats.inference import Inference
from ..stats.performance import Performance
from ..stats.ratios import ErrorShares
from ..stats.tallies import adjusted_tally
from ..stats.worst_group import usual_target

FMR_TARGETS = (1e-2, 1e-3, 1e-4, 1e-5)
_LONG_LIST_TARGET = 1e-6  # papers on IJB-B and IJB-C give it. Few other lists could
_OTHER_THRESHOLDS = (1e-1, 1e-2, 1e-3, 1e-4)
_PER_GROUP = 30  # false matches wanted for each group at the operating threshold
NEAR_TARGET = 0.5  # tied scores can leave the FMR far below its target


@dataclass(frozen=True)
class OperatingPoint:
    target: float | None  # the overall FMR that was aimed at
    threshold: float | None  # None: above every score
    fmr: float
    tar: float
    decisions: Inline[Decisions | None]  # where any comparison failed


@dataclass(frozen=True)
class Unreached:
    """A target FMR for which there are too few pairs."""

    target: float
    threshold: None = None
    fmr: None = None
    tar: None = None


@dataclass(frozen=True)
class GroupErrors:
    """One kind of error in one group. A ratio is to the rate of all groups together."""

    errors: int
    pairs: int
    rate: float | None
    interval: Interval | None
    ratio: float | None
    ratio_interval: Interval | None
    adjusted_ratio: float | None  # under like conditions
    adjusted_ratio_interval: Interval | None
    p_value: Hidden[float | None] = None


@dataclass(frozen=True)
class TestedErrors(GroupErrors):
    """At the operating threshold, where the finding sets the group against the others."""

    p_value: float | None = None


@dataclass(frozen=True)
class GroupRates:
    group: str
    errors: Inline[PerError[GroupErrors]]


@dataclass(frozen=True)
class OperatingGroupRates(GroupRates):
    accuracy: float | None  # the share of right decisions
    decisions: Inline[Decisions | None]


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
    groups: list[OperatingGroupRates]
    highest_over_lowest: PerError[float | None]
    ratio_bound: PerError[float | None]
    p_value: PerError[float | None]  # of the gap that the finding names
    unadjusted_p_value: PerError[float | None]  # the same, as that test ignores conditions
    summaries: Inline[FairnessSummaries]
    spread: Inline[Spread]
    by_threshold: list[ThresholdRates]
    typed_threshold: Hidden[str]
    has_mixed_non_mated: Hidden[bool]  # False: every negative pair lies within a group


def _point(system: RankedSystem, cut: float, target: float | None) -> OperatingPoint:
    fmr, fnmr = (system.everyone.rate(kind, cut) or 0.0 for kind in ERRORS)
    decisions = system.decisions(system.everyone, cut)
    return OperatingPoint(target, system.threshold(cut), fmr, 1 - fnmr, decisions)


def _at_fmr(system: RankedSystem, target: float) -> OperatingPoint:
    return _point(system, system.everyone.cut(target), target)


def _reaches(system: RankedSystem, target: float) -> bool:
    return _at_fmr(system, target).fmr >= NEAR_TARGET * target


def _ample_targets(system: RankedSystem, groups: int) -> list[float]:
    """The usual ones that allow false matches enough to compare groups, the stricter first."""
    negatives = system.everyone.attempts
    return [target for target in (1e-3, 1e-2) if target * negatives >= _PER_GROUP * groups]


def _every_group_target(system: RankedSystem, inference: Inference | None) -> float | None:
    """It depends on the list alone, so that all systems have the same."""
    if inference and inference.reference.rules.fmr:
        return inference.reference.rules.fmr
    sizes = [group.attempts for group in system.groups if group.attempts]
    return usual_target(sizes, strictest=min(_ample_targets(system, len(sizes)), default=1e-2))


def _adjusted_effects(listed: "ListedErrors", kind: ErrorName, cut: float) -> Array:
    """Each group's design effect under like conditions."""
    performance, design = listed.performance, listed.measured.design
    if not (listed.inference and design.stratum.any()):  # there are no conditions
        return performance.tallies(cut)[kind].design_effects()
    clusters, placements = listed.inference.sides[kind == "fmr"], listed.measured.placements
    is_accepted = (placements.values > cut).take(placements.level.take(clusters.cells.rows))
    names = design.names(clusters.cells)
    tally = adjusted_tally(names, clusters, is_accepted != clusters.cells.positive)
    by_name = dict(zip(names, tally.design_effects(), strict=True))
    return np.array([by_name.get(group.name, 1) for group in performance.system.groups])


def _group_errors(
    listed: "ListedErrors", kind: ErrorName, cut: float
) -> tuple[list[GroupErrors], float | None]:
    """Each group's, and the most times the others' rate that any group's could be."""
    system = listed.performance.system
    if not system.groups:
        return [], None
    errors, pairs = system.counts(kind, cut)
    plain = ErrorShares.of(list(map(ByStratum, errors[:, None], pairs[:, None])))
    adjusted = ErrorShares.of([system.by_stratum(group, kind, cut) for group in system.groups])
    intervals = plain_intervals = adjusted_intervals = list[Interval | None]([None] * len(pairs))
    bound = None
    if listed.inference:  # or the people are not known
        tally, effects = listed.performance.tallies(cut)[kind], _adjusted_effects(listed, kind, cut)
        intervals, plain_intervals = tally.intervals(), plain.intervals(tally.design_effects())
        adjusted_intervals, bound = adjusted.intervals(effects), adjusted.largest_hidden(effects)
    rates = [group.rate(kind, cut) for group in system.groups]
    ratios = plain.ratios(), plain_intervals, adjusted.ratios(), adjusted_intervals
    rows = zip(errors.tolist(), pairs.tolist(), rates, intervals, *ratios, strict=True)
    return [GroupErrors(*row) for row in rows], bound


def _at_cut(listed: "ListedErrors", cut: float, point: OperatingPoint) -> ThresholdRates:
    system = listed.performance.system
    (fmr, fmr_bound), (fnmr, fnmr_bound) = (_group_errors(listed, k, cut) for k in ERRORS)
    return ThresholdRates(
        point,
        list(map(GroupRates, [group.name for group in system.groups], map(PerError, fmr, fnmr))),
        PerError.of(lambda kind: highest_over_lowest(*system.counts(kind, cut))),
        PerError(fmr_bound, fnmr_bound),
    )


def _tested(
    group: GroupRates, finding: Finding | None, decisions: Decisions | None
) -> OperatingGroupRates:
    def with_p_value(kind: ErrorName) -> GroupErrors:
        p_value = finding.p_values[kind].get(group.group) if finding else None
        return replace(TestedErrors(**vars(group.errors[kind])), p_value=p_value)

    fmr, fnmr = group.errors.values()
    wrong = (fmr.errors + fnmr.errors) / (fmr.pairs + fnmr.pairs)
    accuracy = 1 - wrong if fmr.pairs and fnmr.pairs else None
    return OperatingGroupRates(group.group, PerError.of(with_p_value), accuracy, decisions)


def _p_value(finding: Finding | None, kind: ErrorName) -> float | None:
    if not (finding and finding.p_values[kind]):
        return None
    return ratio.p_value if (ratio := finding.ratios[kind]) else 1.0


class ListedErrors:
    def __init__(
        self,
        measured: Measurement,
        inference: Inference | None,
        fmr: float | None,
        threshold: float | None,
    ) -> None:
        """With no target that the pairs support, the threshold makes the two rates most alike."""
        self.measured, self.inference = measured, inference
        self.warnings: list[Notice] = []
        system = rank_listed(measured, inference.present_people if inference else None)
        curve, values = Curve.of(measured.placements), measured.placements.values
        ample = _ample_targets(system, len(system.groups))
        if threshold is not None:
            cut = cut_below(threshold)
            point = replace(_point(system, cut, None), threshold=threshold)
            if not values[0] < threshold <= values[-1]:
                text = (
                    f"The threshold {threshold:g} {'accepts' if point.fmr else 'rejects'} every "
                    f"pair: the scores run from {values[0]:.6g} to {values[-1]:.6g}. Imported "
                    "distances are negated, and so must their threshold be."
                )
                self.warnings.append(Notice("threshold-out-of-range", text))
        elif target := fmr or next((rate for rate in ample if _reaches(system, rate)), None):
            cut, point = system.everyone.cut(target), _at_fmr(system, target)
            if not _reaches(system, target):
                text = (
                    f"No threshold gives an FMR near {target:g}, since the scores are tied or the "
                    f"pairs too few. The nearest one below it gives {point.fmr:.3g}."
                )
                self.warnings.append(Notice("target-not-reached", text))
        else:
            cut = float(values[curve.nearest_equal - 1]) if curve.nearest_equal else -np.inf
            point = _point(system, cut, None)
        target = fmr or _every_group_target(system, inference)
        targets = [target] if target and measured.design.sides[0].defined else []
        bootstrap = inference.bootstrap() if inference else None
        self.performance = Performance(system, cut, targets, bootstrap)
        self.point, self.eer = point, curve.eer()

    def rates(self, finding: Finding | None) -> Rates:
        performance, system = self.performance, self.performance.system
        everyone, cut = system.everyone, performance.cut
        targets = (*FMR_TARGETS, _LONG_LIST_TARGET, *_OTHER_THRESHOLDS)
        shown = {
            rate: _at_fmr(system, rate) for rate in targets if can_show(everyone.negatives, rate)
        }
        operating = _at_cut(self, cut, self.point)
        groups = [
            _tested(row, finding, system.decisions(group, cut))
            for row, group in zip(operating.groups, system.groups, strict=True)
        ]
        p_value = PerError.of(lambda kind: _p_value(finding, kind))
        return Rates(
            eer=self.eer,
            tar_at_fmr=[
                shown.get(target, Unreached(target))
                for target in (*FMR_TARGETS, *shown.keys() & {_LONG_LIST_TARGET})
            ],
            shared_threshold=self.point,
            groups=groups,
            highest_over_lowest=operating.highest_over_lowest,
            ratio_bound=operating.ratio_bound,
            p_value=p_value,
            unadjusted_p_value=p_value,
            summaries=fairness_summaries(*(system.counts(kind, cut) for kind in ERRORS)),
            spread=accuracy_spread(group.accuracy for group in groups),
            by_threshold=[
                _at_cut(self, everyone.cut(target), shown[target])
                for target in _OTHER_THRESHOLDS
                if target in shown and _reaches(system, target)
            ],
            typed_threshold=system.typed_threshold(cut, self.point.threshold),
            has_mixed_non_mated=everyone.negatives > sum(g.negatives for g in system.groups),
        )
