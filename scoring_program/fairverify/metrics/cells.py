"""The challenge's causal bias score, as plain functions of arrays.

A cell is one group under one combination of conditions (a stratum). AUC(a, x) ranks the
cell's pairs against all pairs of the other class. X holds the strata in which every group
has `min_cell` pairs. Then d(a, x) = max AUC(., x) - AUC(a, x), D(a) is its mean over X, and
the bias is max D - min D. See docs/metric.md.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..errors import FaultyReferenceError, count
from .arrays import Array, factorize
from .placements import Placements
from .shapes import SideName


@dataclass(frozen=True)
class Cells:
    """How the pairs of one side fall into cells. It does not depend on any submission."""

    positive: bool
    rows: Array  # the pairs that are in a cell
    cell: Array  # for each of those pairs
    group: Array  # for each non-empty cell: a position in `groups`
    stratum: Array  # for each non-empty cell
    size: Array
    groups: Array  # the codes of the groups that have pairs on this side
    complete: Array  # for each cell: is its stratum in X?

    @classmethod
    def of(
        cls, side: bool, positive: Array, group: Array, stratum: Array, min_cell: int
    ) -> "Cells":
        """A negative group or stratum code keeps a pair out of every cell."""
        rows = np.flatnonzero((positive == side) & (group >= 0) & (stratum >= 0))
        span = int(group.max(initial=0)) + 1
        keys, cell = factorize(stratum.take(rows).astype(np.int64) * span + group.take(rows))
        size = np.bincount(cell, minlength=len(keys))
        groups, cell_group = factorize(keys % span)
        _, place = factorize(keys // span)
        filled = np.bincount(place, weights=size >= min_cell)
        is_complete = filled[place] == len(groups)
        return cls(side, rows, cell, cell_group, keys // span, size, groups, is_complete)

    @property
    def name(self) -> SideName:
        return "positive" if self.positive else "negative"

    @cached_property
    def grid(self) -> Array:
        """The cells of X, as a table of strata by groups. Cells are sorted in just that order."""
        return np.flatnonzero(self.complete).reshape(-1, max(len(self.groups), 1))

    @property
    def defined(self) -> bool:
        return len(self.groups) >= 2 and bool(self.complete.any())

    def require_defined(self, group_names: list[str], min_cell: int) -> None:
        if len(self.groups) < 2:
            raise FaultyReferenceError(
                f"The {self.name} pairs cover {count(len(self.groups), 'protected group')}, and "
                f"bias needs two. Add {self.name} pairs whose two images share a group, for "
                "at least two groups, or choose other protected attributes."
            )
        if not self.defined:
            strata = np.bincount(self.group, weights=self.size >= min_cell)
            raise FaultyReferenceError(
                f"No stratum has {count(min_cell, f'{self.name} pair')} from each of the "
                f"{len(self.groups)} groups, so they cannot be compared. The thinnest group is "
                f"{group_names[self.groups[strata.argmin()]]}. Add pairs for it, merge rare "
                'groups, lower "min_cell" or list fewer "legitimate" attributes in protocol.json.'
            )


@dataclass(frozen=True)
class Side:
    """One side's cell table and what follows from it."""

    cells: Cells
    auc: Array  # for each cell
    shortfall: Array  # d(a, x), for each cell; NaN outside X
    discrimination: Array  # D(a), for each of `cells.groups`

    @classmethod
    def measure(cls, cells: Cells, placements: Placements) -> "Side":
        wins = np.bincount(cells.cell, weights=placements.half_wins(cells.rows, cells.positive))
        auc = wins / (2 * placements.opponents(cells.positive) * cells.size)
        table = auc[cells.grid]
        shortfall = np.full(len(auc), np.nan)
        shortfall[cells.grid] = table.max(axis=1, keepdims=True) - table
        # fsum is exact, so renaming or reordering strata cannot move the last digit.
        totals = [math.fsum(column) for column in shortfall[cells.grid].T.tolist()]
        return cls(cells, auc, shortfall, np.array(totals) / len(table))

    @property
    def group_means(self) -> Array:
        """Each group's mean AUC over X."""
        return self.auc[self.cells.grid].mean(axis=0)

    @property
    def bias(self) -> float:
        if not self.cells.defined:
            return math.nan
        return float(self.discrimination.max() - self.discrimination.min())
