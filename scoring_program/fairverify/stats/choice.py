"""Which system to choose: the one with the lowest worst-group FNMR, and how sure that is."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from ..encoding import IfAny
from ..metrics.arrays import Array
from ..metrics.shapes import Interval
from .intervals import TINY, Z
from .significance import ALPHA


@dataclass(frozen=True)
class Against:
    """One system's FNMR less the best's."""

    name: str
    difference: float
    interval: Interval | None  # None: the people are not known
    clear: bool


@dataclass(frozen=True)
class Contest:
    best: str
    against: list[Against]  # the nearest first
    fnmr: dict[str, float]  # each system's


@dataclass(frozen=True)
class Reversal:
    """The choice, were a group counted that the best system overlooks."""

    group: str
    best: str
    worst_fnmr: dict[str, float]  # each system's


@dataclass(frozen=True)
class Choice:
    best: str
    target: float
    against: list[Against]  # by worst-group FNMR, the nearest first
    overall: Contest  # the same by the overall FNMR, at an overall FMR of `target`
    rivals: list[str]  # those that the best does not clearly beat by either measure
    level: float  # of each interval, so that all of them hold at 95%
    reversal: Reversal | None
    failures_dropped: IfAny[bool] = None  # the best's failed comparisons were left out


class Estimate(NamedTuple):
    value: float
    draws: Array | None  # None: the people are not known


class Merits(NamedTuple):
    """One system's FNMRs at one target."""

    worst: Estimate
    overall: Estimate
    if_counted: Mapping[str, float]  # the worst, were each group counted
    overlooked: Sequence[str]  # the groups left out that are clearly worse off


def _against(name: str, other: Estimate, best: Estimate, alpha: float) -> Against:
    difference = other.value - best.value
    if other.draws is None or best.draws is None:
        return Against(name, difference, None, False)
    ends = np.quantile(other.draws - best.draws, [ALPHA / 2, 1 - ALPHA / 2]) - difference
    # The draws are too few to read far tails from, so the 95% ends are stretched as a normal's.
    stretch = NormalDist().inv_cdf(1 - alpha / 2) / Z
    low, high = difference + stretch * np.array([min(ends[0], 0), max(ends[1], 0)])
    return Against(
        name, difference, Interval(max(float(low), -1), min(float(high), 1)), bool(low > TINY)
    )


def _contest(estimates: Mapping[str, Estimate], order: list[str], alpha: float) -> Contest:
    best, *others = order
    against = [_against(name, estimates[name], estimates[best], alpha) for name in others]
    return Contest(best, against, {name: estimate.value for name, estimate in estimates.items()})


def _reversal(systems: Mapping[str, Merits], best: str) -> Reversal | None:
    """A small group's luck must not decide, but neither may a clear harm to it be passed over."""
    for group in systems[best].overlooked:
        rates = {name: merits.if_counted[group] for name, merits in systems.items()}
        if rates[other := min(rates, key=rates.__getitem__)] < rates[best]:
            return Reversal(group, other, rates)
    return None


def choose(systems: Mapping[str, Merits], target: float) -> Choice:
    """Any system could have come out best, so the intervals allow for every two, in both FNMRs."""
    alpha = ALPHA / (2 * math.comb(len(systems), 2))
    worst = {name: merits.worst for name, merits in systems.items()}
    overall = {name: merits.overall for name, merits in systems.items()}
    by_worst = sorted(systems, key=lambda name: (worst[name].value, overall[name].value))
    by_overall = sorted(by_worst, key=lambda name: overall[name].value)
    first, second = _contest(worst, by_worst, alpha), _contest(overall, by_overall, alpha)
    beaten = [row.name for row in second.against if row.clear and second.best == first.best]
    rivals = [row.name for row in first.against if not row.clear and row.name not in beaten]
    reversal = _reversal(systems, first.best)
    return Choice(first.best, target, first.against, second, rivals, 1 - alpha, reversal)
