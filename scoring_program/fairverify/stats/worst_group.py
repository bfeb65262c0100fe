"""The every-group threshold and the worst-group FNMR, with an interval over people."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ..encoding import Hidden
from ..errors import Notice, quote
from ..metrics.arrays import Array
from ..metrics.ranked import USUAL_FMR, RankedPairs, RankedSystem, can_show
from ..metrics.shapes import ERRORS, ErrorName, Interval, PerError
from ..metrics.worst_group import WorstGroup, worst_group
from .significance import ALPHA
from .tallies import tally


@dataclass(frozen=True)
class Overlooked:
    """A group left out, though clearly over the target FMR, or over the worst-group FNMR."""

    group: str
    error: ErrorName
    rate: float


@dataclass(frozen=True)
class EveryGroupPoint:
    """At the loosest threshold that holds each group's FMR to the target.

    The figures are None where no group has pairs enough.
    """

    target: float
    threshold: float | None
    worst_group: str | None  # None also where no group has a false non-match
    worst_fnmr: float | None
    worst_fnmr_interval: Interval | None
    fnmr: float | None  # overall
    left_out: list[str]
    set_by: str | None = None  # the group whose false matches set the threshold
    group_fnmr: dict[str, float | None] = field(default_factory=dict)
    overlooked: list[Overlooked] = field(default_factory=list)  # the highest rate first
    is_stricter: Hidden[bool] = False  # than the threshold at which groups were compared
    typed_threshold: Hidden[str] = ""


_TARGETS = (USUAL_FMR, 1e-2, 1e-1)


def usual_target(negatives: Sequence[int], strictest: float = USUAL_FMR) -> float | None:
    """The strictest that two of the groups can show, or else one, from their negative pairs."""
    for groups in (2, 1):
        for target in _TARGETS:
            if target >= strictest and sum(can_show(n, target) for n in negatives) >= groups:
                return target
    return None


def _overlooked(
    system: RankedSystem, cut: float, limits: PerError[float], left_out: list[str]
) -> list[Overlooked]:
    harms = []
    for kind in ERRORS if left_out else ():
        errors = tally(system.groups, kind, cut)
        harms += [
            Overlooked(name, kind, rate)
            for name, rate, ends in zip(errors.names, errors.rates, errors.intervals(), strict=True)
            if name in left_out and rate and ends and ends.low > limits[kind]
        ]
    return sorted(harms, key=lambda harm: -harm.rate)


def _interval(counted: list[RankedPairs], worst: WorstGroup, draws: Array) -> Interval:
    """Draws cannot show an error that was never seen, so with few errors they are too sure."""
    bounds = zip(counted, tally(counted, "fnmr", worst.cut).intervals(), strict=True)
    exact = [ends for group, ends in bounds if ends and worst.group in (None, group.name)]
    low, high = np.quantile(draws, [ALPHA / 2, 1 - ALPHA / 2]).tolist()
    return Interval(min(low, exact[0].low), max(high, *(ends.high for ends in exact)))


def every_group_point(
    system: RankedSystem, target: float, draws: Array | None, operating_cut: float
) -> EveryGroupPoint:
    """`draws` has the worst-group FNMR of each of the bootstrap's, if the people are known."""
    counted = system.counted(target)
    left_out = [group.name for group in system.groups if group not in counted]
    if not any(len(group.mated) for group in counted):
        return EveryGroupPoint(target, None, None, None, None, None, left_out)
    worst, interval, overlooked = worst_group(counted, target), None, []
    threshold = system.threshold(worst.cut)
    if draws is not None:
        interval = _interval(counted, worst, draws)
        overlooked = _overlooked(system, worst.cut, PerError(target, worst.fnmr), left_out)
    return EveryGroupPoint(
        target=target,
        threshold=threshold,
        worst_group=worst.group,
        worst_fnmr=worst.fnmr,
        worst_fnmr_interval=interval,
        fnmr=system.everyone.rate("fnmr", worst.cut),
        left_out=left_out,
        set_by=worst.set_by,
        group_fnmr={group.name: group.rate("fnmr", worst.cut) for group in system.groups},
        overlooked=overlooked,
        is_stricter=worst.cut > operating_cut,
        typed_threshold=system.typed_threshold(worst.cut, threshold),
    )


def overlooked_warnings(point: EveryGroupPoint) -> list[Notice]:
    """For those who read only the figure, such as a gate."""
    return [
        Notice(
            "harm-overlooked",
            f"The worst-group FNMR hides a harm: it leaves out {quote(harm.group)}, whose "
            f"{harm.error.upper()} at that threshold is {100 * harm.rate:.3g}%.",
        )
        for harm in point.overlooked[:1]
    ]
