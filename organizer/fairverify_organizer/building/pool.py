"""The images that one phase's pairs are drawn from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fairverify.metric.arrays import Array, factorize, unordered_key


@dataclass(frozen=True)
class Pool:
    """An image's *kind* is its tuple of legitimate values; kind 0 has a blank."""

    subject: Array
    group: Array
    kind: Array
    min_cell: int

    def __len__(self) -> int:
        return len(self.subject)

    @cached_property
    def groups(self) -> int:
        return int(self.group.max()) + 1

    @cached_property
    def kinds(self) -> int:
        return int(self.kind.max()) + 1

    @cached_property
    def photos(self) -> Array:
        """For each image, how many its person has."""
        return np.bincount(self.subject)[self.subject]

    def atoms(self) -> tuple[Array, Array, Array]:
        """Images sorted by group, person and kind, and the start and size of each equal run."""
        key = (
            self.group.astype(np.int64) * (self.subject.max() + 1) + self.subject
        ) * self.kinds + self.kind
        sizes = np.bincount(factorize(key)[1])
        return np.argsort(key, kind="stable"), np.cumsum(sizes) - sizes, sizes

    def cell(self, first: Array, second: Array) -> Array:
        return (
            unordered_key(self.kind[first], self.kind[second], self.kinds) * self.groups
            + self.group[first]
        )

    def can_complete(self, cell: Array, supply: Array | None = None) -> Array:
        """For each row: could its stratum hold `min_cell` pairs of every group that has any?"""
        keys, codes = factorize(cell)
        strata, place = factorize(keys // self.groups)
        filled = np.bincount(place, np.bincount(codes, supply) >= self.min_cell)
        complete = (filled == len(np.unique(keys % self.groups))) & (strata >= self.kinds)
        return complete[place][codes]


def balancing_weights(cell: Array, person: Array) -> Array:
    """For rows of (cell, person): weights up to 1 that even out people's total shares of cells.

    A score's noise grows with the squares of those totals. Someone who is the only source for
    some cells should therefore stand back in the cells that others can fill.
    """
    cell, person = factorize(cell)[1], factorize(person)[1]
    weight = np.ones(person.max() + 1)
    for _ in range(12):
        share = weight[person] / np.bincount(cell, weight[person])[cell]
        weight /= np.sqrt(np.bincount(person, share))
    top = np.zeros(cell.max() + 1)
    np.maximum.at(top, cell, weight[person])
    return np.maximum(weight[person] / top[cell], 0.01)
