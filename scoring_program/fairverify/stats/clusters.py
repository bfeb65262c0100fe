"""Which pairs share a person. Pairs that do are correlated, and all others are independent."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ..metrics.arrays import Array, divide, factorize, unordered_key
from ..metrics.cells import Cells
from ..metrics.design import People

LEAST_PEOPLE = 1.5  # one person shows nothing of how people vary
# Past this many pairs, a person has no more say in the estimate of the correlation.
_MOST_LINKS = 20
MOST_LEVERAGE = 0.99


def effective_count(total: Array | float, squares: Array | float) -> Array:
    """How many units of equal weight would carry the same information (Kish's formula)."""
    return divide(np.square(total, dtype=float), np.asarray(squares))


def effective_people(load: Array) -> float:
    return float(effective_count(load.sum(), (load**2).sum()))


@dataclass(frozen=True, eq=False)
class Clusters:
    """The pairs in one side's cells. Every array of values has one for each of `cells.rows`."""

    cells: Cells
    people: People

    @cached_property
    def group(self) -> Array:
        return self.cells.group.take(self.cells.cell).astype(np.intp)

    @cached_property
    def _cell(self) -> Array:
        return self.cells.cell.astype(np.intp)

    @cached_property
    def shared(self) -> Array:
        """For each pair: does its stratum hold another group to compare with?"""
        return self.for_pairs(self.in_stratum(np.ones(len(self.cells.size))) > 1)

    def by_cell(self, values: Array) -> Array:
        return np.bincount(self._cell, values, len(self.cells.size))

    def for_pairs(self, of_cells: Array) -> Array:
        return of_cells.take(self._cell)

    def in_stratum(self, of_cells: Array) -> Array:
        """For each cell, the total over the cells of its stratum."""
        return np.bincount(self.cells.stratum, of_cells).take(self.cells.stratum)

    def by_group(self, of_cells: Array) -> Array:
        return np.bincount(self.cells.group, of_cells, len(self.cells.groups))

    def stratum_means(self, values: Array, weight: Array) -> Array:
        """For each pair, the weighted mean of its stratum."""
        total, mass = (self.in_stratum(self.by_cell(v)) for v in (values * weight, weight))
        return self.for_pairs(divide(total, mass))

    @cached_property
    def _members(self) -> tuple[Array, Array]:
        """Each member's group, and the one or two members of each pair.

        A member is a person within a group: someone whose images are in two groups is two.
        """
        ends = [self.people.first] + ([] if self.cells.positive else [self.people.second])
        persons = np.stack([end.take(self.cells.rows) for end in ends])
        keys, codes = factorize((self.group * self.people.size + persons).ravel())
        return keys // self.people.size, codes.astype(np.intp).reshape(len(ends), -1)

    @cached_property
    def _couple(self) -> Array:
        """A code for the people of each pair, taken together."""
        groups, ends = self._members
        if self.cells.positive:
            return ends[0]
        return pd.factorize(unordered_key(ends[0], ends[1], len(groups)))[0]

    @cached_property
    def _member_in_cell(self) -> Array:
        groups, ends = self._members
        return pd.factorize((self._cell * len(groups) + ends).ravel())[0].reshape(ends.shape)

    @cached_property
    def links(self) -> Array:
        """For each pair, how many others share a person with it."""
        return self._linked(np.ones(len(self._cell)))[0] - 1

    def _linked(self, values: Array) -> tuple[Array, Array]:
        """For each pair, the sum over the pairs that share a person, and that share all people."""
        same = np.bincount(self._couple, values).take(self._couple)
        if self.cells.positive:
            return same, same
        groups, (first, second) = self._members
        totals = np.bincount(first, values, len(groups)) + np.bincount(second, values, len(groups))
        # The pairs of the same two people are in both totals, and must count once.
        return totals.take(first) + totals.take(second) - same, same

    def variances(self, residuals: Array, combine: Callable[[Array], Array]) -> tuple[Array, Array]:
        """The variance of sums of residuals, and its part from pairs of the very same people.

        `combine` turns the cells' parts into the groups'.
        """
        # Sharing one person cannot lower the variance, though by chance its estimate can.
        wide, narrow = (combine(self.by_cell(residuals * sums)) for sums in self._linked(residuals))
        return np.maximum(np.maximum(wide, narrow), 0), narrow

    def leverage(self, weight: Array) -> Array:
        """For each pair, the share of its stratum's weight that its heavier person holds.

        A stratum's mean is fitted to its own people, so it takes up that share of their variance:
        half of it, where two groups have one person each.
        """
        codes = self._member_in_cell
        held = np.bincount(codes.ravel(), np.tile(weight, len(codes))).take(codes).max(axis=0)
        share = divide(held, self.for_pairs(self.in_stratum(self.by_cell(weight))))
        return np.minimum(share, MOST_LEVERAGE)

    @cached_property
    def plain_leverage(self) -> Array:
        return self.leverage(np.ones(len(self._cell)))

    def _loads(self, weight: Array) -> list[Array]:
        """For each group, the weight of each of its people's pairs."""
        groups, ends = self._members
        load = np.bincount(ends.ravel(), np.tile(weight, len(ends)), len(groups))
        return np.split(load, np.cumsum(self.people_by_group()))[:-1]

    def effective_people(self, weight: Array) -> Array:
        """For each group."""
        return np.array(list(map(effective_people, self._loads(weight))))

    def effective_couples(self, weight: Array) -> Array:
        """For each group. A mated pair's couple is its one person."""
        squares = self.variances(weight, self.by_group)[1]
        return effective_count(self.by_group(self.by_cell(weight)), squares)

    def most_linked(self, weight: Array) -> Array:
        """For each group, the most pairs that can share a person with one of its pairs."""
        return len(self._members[1]) * np.array([load.max() for load in self._loads(weight)])

    def people_by_group(self) -> Array:
        return np.bincount(self._members[0], minlength=len(self.cells.groups))

    def correlation(self, values: Array) -> float:
        """Between two pairs that share a person, within strata."""
        residuals = values - self.stratum_means(values, np.ones(len(values)))
        others = divide(self._linked(residuals)[0] - residuals, self.links)
        weighted = residuals * np.minimum(self.links, _MOST_LINKS) / (self.links + 1)
        spread = (weighted * residuals).sum()
        return float(np.clip((weighted * others).sum() / spread, 0, 1)) if spread > 0 else 0.0

    def weights(self, correlation: float) -> Array:
        """What each pair adds to what is known. Without them, one much-pictured person decides."""
        return self.shared / (1 + correlation * self.links)
