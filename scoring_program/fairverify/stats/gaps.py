"""Each group's error rate over each other's, with intervals that hold for all of them at once.

Two groups' events are split between them as a binomial's are. The interval and the p-value
share one tail and one level, so the first excludes 1 just when the second is clear.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..metrics.arrays import Array
from .clusters import LEAST_PEOPLE, divide
from .disparity import ALPHA
from .tallies import Tally


@dataclass(frozen=True)
class GroupRate:
    group: str
    rate: float


@dataclass(frozen=True)
class Ratio:
    """One group's error rate over another's, with conditions ignored."""

    group: str
    against: str
    rate: float
    against_rate: float
    times: float | None  # None: the other group has no errors
    interval: tuple[float, float | None]  # None: there is no upper end
    p_value: float
    clear: bool
    adjusted_times: float | None = None  # under like conditions, where there are conditions


_NO_BOUND, _NO_END = 1000, 100_000  # times. A larger bound, or end of an interval, says nothing
_STRIKING, _FEWEST_ERRORS = 3, 3  # times the other groups' rate, and errors


def corrected(p_value: float, tests: int) -> float:
    """Sidak's correction."""
    return -math.expm1(tests * math.log1p(-p_value)) if p_value < 1 else 1.0


class ByStratum(NamedTuple):
    """One group's errors and pairs, under each combination of conditions."""

    errors: Array
    pairs: Array


def adjusted_ratio(own: ByStratum, other: ByStratum) -> float | None:
    """Mantel and Haenszel's. None: the other group has no errors under conditions they share."""
    both = (own.pairs + other.pairs).astype(float)
    top, bottom = (a.errors @ divide(b.pairs, both) for a, b in ((own, other), (other, own)))
    return float(top / bottom) if bottom else None


@dataclass(frozen=True, eq=False)
class Ratios:
    """Arrays of groups by groups: the row's rate over the column's."""

    names: list[str]
    rates: Array
    low: Array
    high: Array
    p_value: Array  # before the correction
    tests: int
    untested: set[str]  # the groups whose pairs rest on about one person

    @classmethod
    def of(cls, tally: Tally, families: int) -> "Ratios | None":
        """`families` counts the sets of tests, this among them, that share one level."""
        from scipy.special import betainc, betaincinv

        kept = np.flatnonzero(tally.people >= LEAST_PEOPLE)
        if len(kept) < 2:
            return None
        tests = families * math.comb(len(kept), 2)
        alpha = -math.expm1(math.log1p(-ALPHA) / tests)
        clump = tally.clumps(alpha)[kept]
        events, trials = tally.errors[kept] / clump, tally.pairs[kept] / clump
        own, other, even = events[:, None], events, trials[:, None] / trials
        share = np.where(own > 0, betaincinv(own, other + 1, alpha / 2), 0)
        tail = np.where(own > 0, betainc(own, other + 1, even / (1 + even)), 1)
        with np.errstate(divide="ignore", over="ignore"):
            low = share / (1 - share) / even
            high = 1 / low.T
        names, rates = [tally.names[place] for place in kept], divide(tally.errors, tally.pairs)
        p_value, untested = np.minimum(2 * tail, 1), set(tally.names) - set(names)
        return cls(names, rates[kept], low, high, p_value, tests, untested)

    def widest(self, suspect: str | None = None) -> Ratio | None:
        """The highest rate that is clearly above another's, against the group it is surest to beat.

        The highest rate of all may be a small group's luck, and so may the lowest. With no clear
        gap, it is the `suspect`'s, or else the highest. None: the rates are all equal.
        """
        is_higher = self.rates[:, None] > self.rates
        if not is_higher.any():
            return None
        low = np.where(is_higher, self.low, -1)
        is_clear = low.max(axis=1) > 1
        row = int(np.argmax(self.rates * is_clear if is_clear.any() else self.rates))
        if (
            not is_clear.any()
            and suspect in self.names
            and is_higher[self.names.index(suspect)].any()
        ):
            row = self.names.index(suspect)
        column = int(low[row].argmax())
        rate, lower, high = self.rates[row], self.rates[column], self.high[row, column]
        return Ratio(
            group=self.names[row],
            against=self.names[column],
            rate=float(rate),
            against_rate=float(lower),
            times=float(rate / lower) if lower else None,
            interval=(float(low[row, column]), float(high) if high < _NO_END else None),
            p_value=corrected(float(self.p_value[row, column]), self.tests),
            clear=bool(is_clear[row]),
        )

    def bound(self, leaving_out: set[str]) -> float | None:
        """The most times another's that any group's rate could be. None: any number of times."""
        kept = [place for place, name in enumerate(self.names) if name not in leaving_out]
        if len(kept) < 2 or self.untested - leaving_out:
            return None
        highest = float(self.high[np.ix_(kept, kept)][~np.eye(len(kept), dtype=bool)].max())
        return highest if highest < _NO_BOUND else None


def unproven(tally: Tally, named: Ratio | None) -> GroupRate | None:
    """The highest rate of all, where no test bears it out and silence would mislead."""
    if len(tally.names) < 2:
        return None
    rates = divide(tally.errors, tally.pairs)
    top = int(rates.argmax())
    if named and named.clear:
        is_notable = rates[top] > named.rate
    else:
        errors, pairs = (own.sum() - own[top] for own in (tally.errors, tally.pairs))
        is_far_above = pairs > 0 and rates[top] * pairs >= _STRIKING * errors
        is_notable = is_far_above and tally.errors[top] >= _FEWEST_ERRORS
    return GroupRate(tally.names[top], float(rates[top])) if is_notable else None
