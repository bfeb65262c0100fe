"""The every-group threshold and the worst-group FNMR, with an interval over people."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ..metrics.arrays import Array
from ..metrics.ranked import USUAL_FMR, RankedPairs, RankedSystem, can_show
from ..metrics.shapes import Interval
from ..metrics.worst_group import worst_group
from .choice import Estimate
from .significance import ALPHA
from .tallies import tally


@dataclass(frozen=True)
class EveryGroupPoint:
    """At the loosest threshold that holds each group's FMR, as counted, to the target.

    The figures are None where no group has pairs enough.
    """

    target: float
    threshold: float | None
    worst_group: str | None  # None also where no group has a false non-match
    worst_fnmr: float | None
    worst_fnmr_interval: Interval | None
    fnmr: float | None  # overall
    left_out: list[str]  # the groups with no mated pair
    set_by: str | None = None  # the group whose false matches set the threshold
    group_fnmr: dict[str, float | None] = field(default_factory=dict)


USUAL_TARGETS = (USUAL_FMR, 1e-2, 1e-1)


def usual_target(negatives: Sequence[int], strictest: float = USUAL_FMR) -> float | None:
    """The strictest that two of the groups can show, or else one, from their negative pairs."""
    for groups in (2, 1):
        for target in USUAL_TARGETS:
            if target >= strictest and sum(can_show(n, target) for n in negatives) >= groups:
                return target
    return None


def is_measurable(groups: Sequence[RankedPairs], target: float) -> bool:
    """A few failures must not tip one system over the line, but most pairs must have a score."""
    has_pairs = any(can_show(min(g.attempts, 2 * g.negatives), target) for g in groups)
    return has_pairs and any(len(group.mated) for group in groups)


def _interval(groups: list[RankedPairs], cut: float, safe: float, draws: Array) -> Interval:
    """Draws cannot show an error that was never seen, so with few errors they are too sure.

    New people may need a threshold as strict as the `safe` cut, so the upper end is read there.
    """
    here, there = (filter(None, tally(groups, "fnmr", at).intervals()) for at in (cut, safe))
    low, high = np.quantile(draws, [ALPHA / 2, 1 - ALPHA / 2]).tolist()
    return Interval(min(low, max(e.low for e in here)), max(high, *(e.high for e in there)))


def every_group_point(
    system: RankedSystem, target: float, estimate: Estimate | None, safe: float | None
) -> EveryGroupPoint:
    """`safe` is the cut of the recommended threshold, if the people are known."""
    groups = system.groups
    left_out = [group.name for group in groups if not len(group.mated)]
    if estimate is None:
        return EveryGroupPoint(target, None, None, None, None, None, left_out)
    worst, interval = worst_group(groups, target), None
    if estimate.draws is not None and safe is not None:
        interval = _interval(groups, worst.cut, safe, estimate.draws)
    return EveryGroupPoint(
        target=target,
        threshold=system.threshold(worst.cut),
        worst_group=worst.group,
        worst_fnmr=worst.fnmr,
        worst_fnmr_interval=interval,
        fnmr=system.everyone.rate("fnmr", worst.cut),
        left_out=left_out,
        set_by=worst.set_by,
        group_fnmr={group.name: group.rate("fnmr", worst.cut) for group in groups},
    )
