"""A bound on a group's FMR beyond what its pairs can count. See docs/threshold.md.

The highest non-mated scores are taken to fall off as a normal distribution's do, from a start and
with a spread that are the group's own. A jackknife over people gives the margin.
"""

from dataclasses import dataclass

import numpy as np

from ..metrics.arrays import Array
from ..metrics.ranked import USUAL_FMR, RankedPairs
from .clusters import effective_people
from .significance import ALPHA

COUNTED_COUPLES = 5  # that must be due to match, for a rate to be counted
MODELLED_COUPLES = 0.025  # the same, for a rate to be modelled
MODELLED_PEOPLE, _LEAST_SCORES = 8, 10
_MOST_SHARE, _TAIL_PEOPLE = 0.4, 12  # the tail has as many pairs as meeting 12 people each gives
_MOST_TIED = 0.15  # of the tail, at one score
# The allowance for a heavier tail, for each e-fold that the FMR lies beyond counting.
_ALLOWANCE, _LEAST_BEYOND = 0.03, 2.5
_STRETCH = 2  # times what the tail is heavier by
_OWN_COUPLES = 500  # with so many, a group's own heaviness counts as much as all groups'
_ONCE = 0.85  # of the jackknife's error, which counts a couple once for each of its people
_HEAVIEST = 1.1  # that fits, but for the luck of few couples
_RATES = 10 ** -np.linspace(0.5, 10, 191)  # the bound is worked out at these, and joined up


def _normal_moments(share: Array | float) -> tuple[Array, Array, Array]:
    """Of how far the top `share` of a standard normal lies above its start: powers 1, 2 and 4."""
    from scipy.special import ndtri

    start = -ndtri(share)
    first = np.exp(-(start**2) / 2) / np.sqrt(2 * np.pi) / share - start
    second = 1 - start * first
    return first, second, 3 * second - start * (2 * first - start * second)


@dataclass(frozen=True, eq=False)
class TailModel:
    start: float  # the score
    # First for all the people, and then without each in turn:
    shares: Array  # of the pairs, above the start
    spreads: Array
    heaviness: float  # the spread that the far scores give, over that which the near ones give
    couples: int
    people: float  # the effective number

    @classmethod
    def of(cls, group: RankedPairs) -> "TailModel | None":
        """None: the people are too few, or the scores too tied to have a shape."""
        met, couples = group.pairs_by_person, group.couples
        top = int(group.negatives * min(_MOST_SHARE, _TAIL_PEOPLE / np.sqrt(2 * max(couples, 1))))
        if np.count_nonzero(met) < MODELLED_PEOPLE or top < _LEAST_SCORES:
            return None
        excess = group.non_mated[: top + 1] - group.non_mated[top]
        if np.unique(excess, return_counts=True)[1].max() > max(_MOST_TIED * top, 2):
            return None
        top = group.untied(top)
        unit, excess = excess[0], excess[:top] / excess[0]  # so that no power overflows
        # Halfway between equal pairs and equal couples, so that no one's many photos decide.
        weights = (met[group.people.first] * met[group.people.second]) ** -0.5
        pairs, above, squares = (
            values.sum() - np.append(0, group.by_person(len(values), values)[met > 0])
            for values in (weights, weights[:top], weights[:top] * excess**2)
        )
        above = above.clip(weights.min() / 2)
        shares = above / np.maximum(pairs, above / 0.99)
        first, second, fourth = _normal_moments(shares)
        spreads = unit * np.sqrt(squares.clip(0) / above / second)
        near, far = (weights[:top] @ excess**power / above[0] for power in (1, 4))
        heaviness = (far / fourth[0]) ** 0.25 / (near / first[0])
        people = effective_people(pairs[0] - pairs[1:])
        start = float(group.non_mated[top])
        return cls(start, shares, spreads, heaviness, couples, people)

    def bound(self, usual: float) -> tuple[Array, Array, bool]:
        """Rising cuts, the FMR that each holds new people to, and whether the model fits.

        `usual` is the heaviness of all the groups, which speaks where few people cannot. A tail
        that is too heavy gets the cuts of the heaviest that fits, as the least that it needs.
        """
        from scipy.special import ndtri, stdtrit

        heaviness = usual + (self.heaviness - usual) * self.couples / (self.couples + _OWN_COUPLES)
        heaviest = _HEAVIEST + self.couples**-0.5
        fits = bool(max(self.heaviness, heaviness) <= heaviest)
        rates = np.unique(_RATES.clip(MODELLED_COUPLES / self.couples))[::-1]
        whole, *others = self.spreads[:, None] * (ndtri(self.shares)[:, None] - ndtri(rates))
        error = _ONCE * np.sqrt((len(others) - 1) * np.var(others, axis=0))
        beyond = np.log(COUNTED_COUPLES / self.couples / rates.clip(max=USUAL_FMR))
        allowance = _ALLOWANCE * beyond.clip(_LEAST_BEYOND)
        stretch = 1 + allowance + _STRETCH * (min(heaviness, heaviest) - 1)
        margin = stdtrit(max(self.people - 1, 1), 1 - ALPHA) * error if fits else 0
        return np.maximum.accumulate(self.start + stretch * whole + margin), rates, fits
