"""The every-group threshold and the worst-group FNMR, with an interval over people."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ..encoding import Hidden
from ..errors import few_quoted, quote
from ..metrics.arrays import Array
from ..metrics.ranked import RankedSystem
from ..metrics.shapes import ERRORS, ErrorName, Interval, PerError
from ..metrics.worst_group import FEWEST_FALSE_MATCHES, USUAL_FMR, can_show
from .disparity import ALPHA
from .tallies import tally_matches, tally_misses


@dataclass(frozen=True)
class Overlooked:
    """A group left out, though clearly over the target FMR, or over the worst-group FNMR."""

    group: str
    error: ErrorName
    rate: float


@dataclass(frozen=True)
class EveryGroupPoint:
    """At the loosest threshold that holds each group's own FMR to the target.

    The figures are None where no group has pairs enough.
    """

    target: float
    threshold: float | None
    worst_group: str | None  # None also where no group has a miss
    worst_fnmr: float | None
    worst_fnmr_interval: Interval | None
    fnmr: float | None  # overall
    left_out: list[str]
    set_by: str | None = None  # the group whose false matches set the threshold
    group_fnmr: dict[str, float | None] = field(default_factory=dict)
    overlooked: list[Overlooked] = field(default_factory=list)  # the highest rate first
    is_stricter: Hidden[bool] = False  # than the threshold at which groups were compared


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
    found = []
    for kind in ERRORS if left_out else ():
        tally = (tally_matches if kind == "fmr" else tally_misses)(system.groups, cut)
        found += [
            Overlooked(name, kind, rate)
            for name, rate, ends in zip(tally.names, tally.rates, tally.intervals(), strict=True)
            if name in left_out and rate and ends and ends.low > limits[kind]
        ]
    return sorted(found, key=lambda own: -own.rate)


def every_group_point(
    system: RankedSystem, target: float, drawn: Array | None, shared_cut: float
) -> EveryGroupPoint:
    """`drawn` is the worst-group FNMR in each draw, if the people are known."""
    counted = system.counted(target)
    left_out = [own.name or "" for own in system.groups if own not in counted]
    if not any(len(own.genuine) for own in counted):
        return EveryGroupPoint(target, None, None, None, None, None, left_out)
    binding = max(counted, key=lambda own: own.cut(target))
    cut = binding.cut(target)
    tally = tally_misses(counted, cut)
    worst = int(np.argmax([rate or 0 for rate in tally.rates]))
    rate, interval, overlooked = tally.rates[worst] or 0.0, None, []
    if drawn is not None:
        # Draws cannot show a miss that was never seen, so with few misses they are too sure.
        bounds = tally.intervals()
        ends = [own for own in ([bounds[worst]] if rate else bounds) if own]
        low, high = np.quantile(drawn, [ALPHA / 2, 1 - ALPHA / 2]).tolist()
        interval = Interval(min(low, ends[0].low), max(high, *(own.high for own in ends)))
        overlooked = _overlooked(system, cut, PerError(target, rate), left_out)
    return EveryGroupPoint(
        target=target,
        threshold=system.threshold(cut),
        worst_group=tally.names[worst] if rate else None,
        worst_fnmr=rate,
        worst_fnmr_interval=interval,
        fnmr=system.everyone.fnmr(cut),
        left_out=left_out,
        set_by=binding.name,
        group_fnmr={own.name or "": own.fnmr(cut) for own in system.groups},
        overlooked=overlooked,
        is_stricter=cut > shared_cut,
    )


def left_out_warnings(point: EveryGroupPoint) -> list[str]:
    names = few_quoted(point.left_out)
    text = (
        f"The worst-group FNMR leaves out {names}: at an FMR of {point.target:g}, a group needs "
        f"{FEWEST_FALSE_MATCHES / point.target:,.0f} negative pairs."
    )
    return [text] if point.left_out else []


def overlooked_warnings(point: EveryGroupPoint) -> list[str]:
    """For those who read only the figure, such as a gate."""
    return [
        f"The worst-group FNMR hides a harm: it leaves out {quote(own.group)}, whose "
        f"{own.error.upper()} at that threshold is {100 * own.rate:.3g}%."
        for own in point.overlooked[:1]
    ]
