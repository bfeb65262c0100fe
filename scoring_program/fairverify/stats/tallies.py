"""One kind of error in each group, counted in independent events.

One person's pairs tend to err together, so several errors are one event. How many is the *design
effect*. Intervals are Clopper and Pearson's, at the number of events that the people support
(Korn and Graubard, 1998). So a group with no errors still gets a bound.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..metrics.arrays import Array, divide
from ..metrics.ranked import RankedPairs
from ..metrics.shapes import ErrorName, Interval
from .clusters import MOST_LEVERAGE, Clusters, effective_count, effective_people
from .intervals import intervals
from .significance import ALPHA

_LUCK = 4  # how many times lower luck alone is taken to make a group's rate
_DOMINANT_TIMES, _DOMINANT_SHARE = 20, 0.1  # times the median person's pairs, and of all pairs


def binomial_interval(errors: Array, trials: Array) -> tuple[Array, Array]:
    from scipy.special import betaincinv

    right = trials - errors
    low = np.where(errors > 0, betaincinv(errors, right + 1, ALPHA / 2), 0)
    return low, np.where(right > 0, betaincinv(errors + 1, right, 1 - ALPHA / 2), 1)


class GroupCount(NamedTuple):
    errors: float
    pairs: float
    variance: float  # of the errors, over people
    people: float  # the effective number
    couples: float  # the same. A mated pair's couple is its one person
    narrow: float  # the part of the variance from pairs that share all their people
    largest_effect: float  # that could be, were all of one person's pairs to err together
    least_effect: float = 1


@dataclass(frozen=True, eq=False)
class Tally:
    """Each field of `GroupCount`, with a value for each of `names`."""

    names: list[str]
    errors: Array
    pairs: Array
    variance: Array
    people: Array
    couples: Array
    narrow: Array
    largest_effect: Array
    least_effect: Array

    @classmethod
    def of(cls, names: list[str], counts: Sequence[GroupCount]) -> "Tally":
        return cls(names, *np.array(counts, float).reshape(-1, len(GroupCount._fields)).T)

    @property
    def rates(self) -> list[float | None]:
        rates = divide(self.errors, self.pairs).tolist()
        return [rate if size else None for rate, size in zip(rates, self.pairs, strict=True)]

    def _borrowed(self, independent: float) -> Array:
        """All groups' effect, since one that drew none of the troublesome people looks too steady.

        Someone who resembles many others makes an effect that grows with the rate. So that part
        is not lent in full to a group whose rate is far below that at which most errors were made.
        """
        rates = divide(self.errors, self.pairs)
        share = np.minimum(_LUCK * rates * self.errors.sum() / (self.errors @ rates), 1)
        return (self.narrow.sum() + share * (self.variance - self.narrow).sum()) / independent

    def design_effects(self, alpha: float = ALPHA) -> Array:
        """How many errors count as one event, in a two-sided test at this level."""
        from scipy.special import ndtri, stdtrit

        independent = self.errors * (1 - divide(self.errors, self.pairs))
        units = np.minimum(self.people, self.couples)  # two who meet no one else vary as one
        if not (self.variance.sum() > 0 and independent.sum() > 0):
            # With no spread to measure, assume the worst: that one person's pairs all agree.
            return np.maximum(divide(self.pairs, units), self.least_effect)
        effect = np.maximum(divide(self.variance, independent), self._borrowed(independent.sum()))
        # A variance from few people is itself uncertain.
        student = stdtrit(np.maximum(units - 1, 1), 1 - alpha / 2) / ndtri(1 - alpha / 2)
        return np.maximum(np.minimum(effect * student**2, self.largest_effect), self.least_effect)

    def intervals(self) -> list[Interval | None]:
        effect = self.design_effects()
        ranges = intervals(*binomial_interval(self.errors / effect, self.pairs / effect))
        return [ends if size else None for ends, size in zip(ranges, self.pairs, strict=True)]


def _spread(errors: Array, pairs: Array, total_errors: float, total_pairs: float) -> float:
    """From each person's errors and pairs, the sum of the squares of their errors less their due.

    The rate is fitted to these people, and so takes up a share of each one's variance.
    """
    share = pairs / max(total_pairs, 1)
    return ((errors - total_errors * share) ** 2 / (1 - np.minimum(share, MOST_LEVERAGE))).sum()


def _dominant(pairs_by_person: Array, pairs: float) -> Array:
    usual = np.median(pairs_by_person[pairs_by_person > 0]) if pairs else 0
    return pairs_by_person > max(_DOMINANT_TIMES * usual, _DOMINANT_SHARE * pairs)


def _beside(count: GroupCount, rest: GroupCount) -> GroupCount:
    """A rate that is mostly one person's shows nothing of how far that person is from the others.

    So its interval is widened until it holds that of the `rest`.
    """
    if not (ends := Tally.of([""], [rest]).intervals()[0]):
        return count
    effects = np.geomspace(1, count.pairs, 200)
    low, high = binomial_interval(count.errors / effects, count.pairs / effects)
    holds = (low <= max(ends.low, ends.high / 100)) & (high >= min(ends.high, 0.975))
    least = effects[holds].min(initial=count.pairs)
    return count._replace(people=rest.people, couples=rest.couples, least_effect=least)


def count_by_person(tried: Array, wrong: Array) -> GroupCount:
    """For trials of one person each, from how many each person has, and how many of them erred."""

    def count(tried: Array, wrong: Array) -> GroupCount:
        variance = _spread(wrong, tried, errors := wrong.sum(), trials := tried.sum())
        people, largest = effective_people(tried.astype(float)), tried.max(initial=0)
        return GroupCount(errors, trials, variance, people, people, variance, largest)

    if (is_dominant := _dominant(tried, tried.sum())).any():
        return _beside(count(tried, wrong), count(tried[~is_dominant], wrong[~is_dominant]))
    return count(tried, wrong)


def count_by_couple(group: RankedPairs, wrong: Any) -> GroupCount:
    """For its non-mated pairs, from each two people's errors, as `by_couple` gives them."""

    def count(group: RankedPairs, wrong: Any) -> GroupCount:
        met, errors, pairs = group.pairs_by_person, wrong.data.sum(), group.negatives
        # Over every two people, the square of their errors less their due.
        rate, (crossed, squares) = errors / max(pairs, 1), group.couple_products(wrong)
        narrow = max(wrong.data @ wrong.data - 2 * rate * crossed + rate**2 * squares, 0)
        # A couple is in both of its people's totals, and must count once.
        wide = _spread(person_sums(wrong), met, errors, pairs) - narrow
        largest = 2 * met.max()  # a pair errs through either person
        people, couples = effective_people(met), float(effective_count(pairs, squares))
        return GroupCount(errors, pairs, max(wide, narrow), people, couples, narrow, largest)

    if (is_dominant := _dominant(group.pairs_by_person, group.negatives)).any():
        others = wrong.multiply(~is_dominant).multiply(~is_dominant[:, None]).tocsr()
        return _beside(count(group, wrong), count(group.without(is_dominant), others))
    return count(group, wrong)


def person_sums(by_couple: Any) -> Array:
    return np.ravel(by_couple.sum(axis=0)) + np.ravel(by_couple.sum(axis=1))


def errors_of(group: RankedPairs, kind: ErrorName, cut: float) -> Any:
    """Each person's false non-matches, or each two people's false matches."""
    errors, _ = group.counts(kind, cut)
    if kind == "fmr":
        return group.by_couple(errors)
    return np.bincount(group.person[:errors], minlength=group.people.size)


def count_of(group: RankedPairs, kind: ErrorName, wrong: Any) -> GroupCount:
    if kind == "fmr":
        return count_by_couple(group, wrong)
    return count_by_person(group.mated_by_person, wrong)


def tally(groups: Sequence[RankedPairs], kind: ErrorName, cut: float) -> Tally:
    counts = [count_of(group, kind, errors_of(group, kind, cut)) for group in groups]
    return Tally.of([group.name for group in groups], counts)


def adjusted_tally(names: list[str], clusters: Clusters, is_error: Array) -> Tally:
    """In the strata that groups share, with the spread that the conditions leave unexplained.

    The plain tally would not serve: its people may be others than those who are compared, and it
    takes the errors of someone whose photos are all hard for one event.
    """
    weight = clusters.shared.astype(float)
    cell_errors, cell_pairs = clusters.by_cell(weight * is_error), clusters.by_cell(weight)
    errors, pairs = clusters.by_group(cell_errors), clusters.by_group(cell_pairs)
    stratum_rate = divide(clusters.in_stratum(cell_errors), clusters.in_stratum(cell_pairs))
    ratio = divide(errors, clusters.by_group(stratum_rate * cell_pairs))
    due = clusters.for_pairs(stratum_rate * ratio.take(clusters.cells.group))
    residuals = weight * (is_error - due) / np.sqrt(1 - clusters.plain_leverage)
    variance, narrow = clusters.variances(residuals, clusters.by_group)
    # A few people in a hard stratum may hold all the errors, and the fit then takes up their
    # spread. So it has a floor, and people count by the errors that their conditions bring.
    variance, narrow = np.maximum([variance, narrow], errors * (1 - divide(errors, pairs)))
    risk = clusters.for_pairs(stratum_rate)
    people, couples = clusters.effective_people(risk), clusters.effective_couples(risk)
    largest = clusters.most_linked(weight)
    return Tally(
        names, errors, pairs, variance, people, couples, narrow, largest, np.ones(len(names))
    )
