"""Which system to choose: the one with the lowest worst-group FNMR, and how sure that is.

Where luck could give the lead, the overall FNMR decides, which rests on far more people.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from ..encoding import IfAny
from ..metrics.arrays import Array
from ..metrics.shapes import Interval
from .intervals import TINY, Z
from .significance import ALPHA

_LEVEL = 1.5  # standard errors. A lead that rests on one person is about 1, and so decides nothing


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
class Choice:
    best: str
    target: float
    against: list[Against]  # by worst-group FNMR, the nearest first
    overall: Contest  # the same by the overall FNMR, at an overall FMR of `target`
    rivals: list[str]  # those that the best does not clearly beat by either measure
    level: float  # of each interval, so that all of them hold at 95%
    failures_dropped: IfAny[bool] = None  # the best's failed comparisons were left out


class Estimate(NamedTuple):
    value: float
    draws: Array | None  # None: the people are not known
    ceiling: float = 0  # how high it could be, if some group is too small for the draws to show it


class Merits(NamedTuple):
    """One system's FNMRs at one target."""

    worst: Estimate
    of_larger: Estimate  # the same, among the groups that have pairs enough for the target
    overall: Estimate


def _against(name: str, other: Estimate, best: Estimate, alpha: float) -> Against:
    difference = other.value - best.value
    if other.draws is None or best.draws is None:
        return Against(name, difference, None, False)
    ends = np.quantile(other.draws - best.draws, [ALPHA / 2, 1 - ALPHA / 2]) - difference
    # The draws are too few to read far tails from, so the 95% ends are stretched as a normal's.
    stretch = NormalDist().inv_cdf(1 - alpha / 2) / Z
    low, high = difference + stretch * np.array([min(ends[0], 0), max(ends[1], 0)])
    # A harm that was seen is clear, whatever a small group may hide.
    is_clear, high = bool(low > TINY), max(high, other.ceiling - best.value)
    low = low if is_clear else min(low, other.value - best.ceiling)
    return Against(name, difference, Interval(max(float(low), -1), min(float(high), 1)), is_clear)


def _contest(estimates: Mapping[str, Estimate], order: list[str], alpha: float) -> Contest:
    best, *others = order
    against = [_against(name, estimates[name], estimates[best], alpha) for name in others]
    return Contest(best, against, {name: estimate.value for name, estimate in estimates.items()})


def _level(estimates: Mapping[str, Estimate]) -> list[str]:
    """The systems that are the lowest, or above it by no more than luck gives."""
    lowest = min(estimates.values(), key=lambda estimate: estimate.value)

    def is_level(other: Estimate) -> bool:
        luck = (
            0 if other.draws is None or lowest.draws is None else np.std(other.draws - lowest.draws)
        )
        return bool(other.value - lowest.value <= _LEVEL * luck)

    return [name for name, estimate in estimates.items() if is_level(estimate)]


def choose(systems: Mapping[str, Merits], target: float) -> Choice:
    """Any system could have come out best, so the intervals allow for every two, in both FNMRs."""
    alpha = ALPHA / (2 * math.comb(len(systems), 2))
    worst = {name: merits.worst for name, merits in systems.items()}
    overall = {name: merits.overall for name, merits in systems.items()}
    # A small group's luck can hide a plain harm to a larger one.
    level = _level({name: systems[name].of_larger for name in _level(worst)})
    best = min(level, key=lambda name: (overall[name].value, worst[name].value))
    by_worst = sorted(systems, key=lambda n: (n != best, worst[n].value, overall[n].value))
    by_overall = sorted(by_worst, key=lambda name: overall[name].value)
    first, second = _contest(worst, by_worst, alpha), _contest(overall, by_overall, alpha)
    beaten = [row.name for row in second.against if row.clear and second.best == first.best]
    rivals = [row.name for row in first.against if not row.clear and row.name not in beaten]
    return Choice(first.best, target, first.against, second, rivals, 1 - alpha)
