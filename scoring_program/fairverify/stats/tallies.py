"""One kind of error in each group, counted in independent events.

One person's pairs tend to err together, so several errors are one event: a *clump*. Intervals are
Clopper and Pearson's, at the number of events that the people support (Korn and Graubard, 1998).
So a group with no errors still gets a bound.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..metrics.arrays import Array
from ..metrics.ranked import RankedPairs
from ..metrics.shapes import Interval
from .clusters import divide
from .disparity import ALPHA
from .intervals import intervals

_MOST_LEVERAGE = 0.99
_LUCK = 4  # how many times lower luck alone is taken to make a group's rate


def binomial_interval(errors: Array, trials: Array) -> tuple[Array, Array]:
    from scipy.special import betaincinv

    right = trials - errors
    low = np.where(errors > 0, betaincinv(errors, right + 1, ALPHA / 2), 0)
    return low, np.where(right > 0, betaincinv(errors + 1, right, 1 - ALPHA / 2), 1)


@dataclass(frozen=True, eq=False)
class Tally:
    """Each array has a value for each of `names`."""

    names: list[str]
    errors: Array
    pairs: Array
    variance: Array  # of the errors, over people
    people: Array  # the effective number
    narrow: Array  # the part of the variance from pairs that share all their people
    largest_clump: Array  # that could be, were all of one person's pairs to err together

    @property
    def rates(self) -> list[float | None]:
        rates = divide(self.errors, self.pairs).tolist()
        return [rate if size else None for rate, size in zip(rates, self.pairs, strict=True)]

    def _borrowed(self, unclumped: float) -> Array:
        """All groups' clump, since one that drew none of the troublesome people looks too steady.

        Someone who resembles many strangers makes a clump that grows with the rate. So that part
        is not lent in full to a group whose rate is far below that at which most errors were made.
        """
        rates = divide(self.errors, self.pairs)
        share = np.minimum(_LUCK * rates * self.errors.sum() / (self.errors @ rates), 1)
        return (self.narrow.sum() + share * (self.variance - self.narrow).sum()) / unclumped

    def clumps(self, alpha: float = ALPHA) -> Array:
        """How many errors count as one event, in a two-sided test at this level."""
        from scipy.special import ndtri, stdtrit

        unclumped = self.errors * (1 - divide(self.errors, self.pairs))
        if not (self.variance.sum() > 0 and unclumped.sum() > 0):
            # With no spread to measure, assume the worst: that one person's pairs all agree.
            return np.maximum(divide(self.pairs, self.people), 1)
        clump = np.maximum(divide(self.variance, unclumped), self._borrowed(unclumped.sum()))
        # A variance from few people is itself uncertain.
        student = stdtrit(np.maximum(self.people - 1, 1), 1 - alpha / 2) / ndtri(1 - alpha / 2)
        return np.maximum(np.minimum(clump * student**2, self.largest_clump), 1)

    def intervals(self) -> list[Interval | None]:
        clump = self.clumps()
        found = intervals(*binomial_interval(self.errors / clump, self.pairs / clump))
        return [own if size else None for own, size in zip(found, self.pairs, strict=True)]


def _tally(names: list[str], rows: Sequence[tuple[float, ...]]) -> Tally:
    return Tally(names, *np.array(rows, float).reshape(-1, 6).T)


def _effective(load: Array) -> float:
    return float(load.sum() ** 2 / (load @ load)) if load.any() else 0.0


def tally_by_person(names: list[str], trials: Sequence[tuple[Array, Array]]) -> Tally:
    """For trials of one person each. A group gives the person of each, and of each that failed."""
    rows = []
    for person, wrong in trials:
        tried = np.bincount(person).astype(float)
        share = tried / max(len(person), 1)
        residuals = np.bincount(wrong, minlength=len(tried)) - len(wrong) * share
        # The rate is fitted to these people, and so takes up a share of each one's variance.
        variance = (residuals**2 / (1 - np.minimum(share, _MOST_LEVERAGE))).sum()
        rows.append(
            (len(wrong), len(person), variance, _effective(tried), variance, tried.max(initial=0))
        )
    return _tally(names, rows)


def tally_misses(groups: Sequence[RankedPairs], cut: float) -> Tally:
    trials = [(own.owner, own.owner[: own.misses(cut)]) for own in groups]
    return tally_by_person([own.name or "" for own in groups], trials)


def _among_all(pairs: RankedPairs, photos: Array, cut: float) -> tuple[float, ...]:
    """Pairs that share a person are correlated. Those that are no error need not be listed."""
    from scipy.sparse import csr_matrix

    errors, photos = pairs.matches(cut), photos.astype(float)
    ends, rate = (pairs.first[:errors], pairs.second[:errors]), errors / max(pairs.negatives, 1)
    met = photos * (photos.sum() - photos)
    residuals = sum(np.bincount(end, minlength=len(photos)) for end in ends) - rate * met
    in_order = (pick(*ends, dtype=np.int32) for pick in (np.minimum, np.maximum))
    couples = csr_matrix((np.ones(errors, np.int32), tuple(in_order)), (len(photos),) * 2)
    squares = photos**2
    # Over every two people, the square of their errors less their due.
    narrow = (
        (couples.data.astype(float) ** 2).sum()
        - 2 * rate * photos @ (couples @ photos)
        + rate**2 * (squares.sum() ** 2 - squares @ squares) / 2
    )
    leverage = np.minimum(met / max(pairs.negatives, 1), _MOST_LEVERAGE)
    # A couple is in both of its people's totals, and must count once.
    wide = (residuals**2 / (1 - leverage)).sum() - narrow
    variance, largest = max(wide, narrow, 0), 2 * met.max()  # a pair errs through either person
    return errors, pairs.negatives, variance, _effective(met), max(narrow, 0), largest


def tally_matches(groups: Sequence[RankedPairs], cut: float) -> Tally:
    """A list's pairs are credited to their first person here; `Clusters` credit both."""
    names = [own.name or "" for own in groups]
    rows = [_among_all(own, own.photos, cut) for own in groups if own.photos is not None]
    if len(rows) == len(groups):
        return _tally(names, rows)
    return tally_by_person(names, [(own.first, own.first[: own.matches(cut)]) for own in groups])
