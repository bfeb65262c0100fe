"""Each group's error rate over each other's, with intervals that hold for all of them at once.

Two groups' events are split between them as a binomial's are. The interval and the p-value
share one tail and one level, so the first excludes 1 just when the second is clear.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from ..metrics.arrays import Array, divide
from ..metrics.ranked import ByStratum
from .clusters import LEAST_PEOPLE
from .significance import FAMILIES, level_of_each, sidak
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
_UNDERFLOW = 1e-300  # SciPy gives the smallest float for any quantile below that


def adjusted_ratio(group: ByStratum, other: ByStratum) -> float | None:
    """Mantel and Haenszel's. None: the other group has no errors under conditions they share."""
    both = (group.pairs + other.pairs).astype(float)
    top, bottom = (a.errors @ divide(b.pairs, both) for a, b in ((group, other), (other, group)))
    return float(top / bottom) if bottom else None


@dataclass(frozen=True, eq=False)
class Ratios:
    """Arrays of groups by groups: the row's rate over the column's."""

    names: list[str]
    rates: Array
    low: Array
    high: Array
    p_value: Array
    untested: set[str]  # the groups whose pairs rest on about one person

    @classmethod
    def of(cls, tally: Tally, systems: int) -> "Ratios | None":
        """They allow for every test of so many `systems`."""
        from scipy.special import betainc, betaincinv

        kept = np.flatnonzero(tally.people >= LEAST_PEOPLE)
        if len(kept) < 2:
            return None
        tests = FAMILIES * systems * math.comb(len(kept), 2)
        alpha = level_of_each(tests)
        # At so strict a level, Student's t for two couples would hide a gap of any size.
        effect = replace(tally, couples=tally.people).design_effects(alpha)[kept]
        events, trials = tally.errors[kept] / effect, tally.pairs[kept] / effect
        row, column, even = events[:, None], events, trials[:, None] / trials
        share = betaincinv(row, column + 1, alpha / 2)
        share = np.where((row > 0) & (share > _UNDERFLOW), share, 0)
        tail = np.where(row > 0, betainc(row, column + 1, even / (1 + even)), 1)
        with np.errstate(divide="ignore", over="ignore"):
            low = share / (1 - share) / even
            high = 1 / low.T
        names, rates = [tally.names[place] for place in kept], divide(tally.errors, tally.pairs)
        untested = {tally.names[place] for place in np.flatnonzero(tally.pairs)} - set(names)
        return cls(names, rates[kept], low, high, sidak(2 * tail, tests), untested)

    @property
    def _low_if_higher(self) -> Array:
        return np.where(self.rates[:, None] > self.rates, self.low, -1)

    def p_values(self) -> dict[str, float]:
        """Of each group against the one that it is surest to exceed, or 1 if it exceeds none."""
        return {
            name: float(p_values[low.argmax()]) if low.max() >= 0 else 1.0
            for name, low, p_values in zip(
                self.names, self._low_if_higher, self.p_value, strict=True
            )
        }

    def widest(self, suspect: str | None = None) -> Ratio | None:
        """The highest rate that is clearly above another's, against the group it is surest to beat.

        The highest rate of all may be a small group's luck, and so may the lowest. With no clear
        gap, it is the `suspect`'s, or else the highest. None: the rates are all equal.
        """
        low = self._low_if_higher
        is_higher, is_clear = low.max(axis=1) >= 0, low.max(axis=1) > 1
        if not is_higher.any():
            return None
        row = int(np.argmax(self.rates * is_clear if is_clear.any() else self.rates))
        if not is_clear.any() and suspect in self.names and is_higher[self.names.index(suspect)]:
            row = self.names.index(suspect)
        column = np.lexsort((self.rates, -low[row]))[0]  # of equal bounds, the lowest rate
        rate, lower, high = self.rates[row], self.rates[column], self.high[row, column]
        return Ratio(
            group=self.names[row],
            against=self.names[column],
            rate=float(rate),
            against_rate=float(lower),
            times=float(rate / lower) if lower else None,
            interval=(float(low[row, column]), float(high) if high < _NO_END else None),
            p_value=float(self.p_value[row, column]),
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
        errors, pairs = (counts.sum() - counts[top] for counts in (tally.errors, tally.pairs))
        is_notable = pairs > 0 and rates[top] * pairs >= _STRIKING * errors
    is_notable &= tally.errors[top] >= _FEWEST_ERRORS
    return GroupRate(tally.names[top], float(rates[top])) if is_notable else None
