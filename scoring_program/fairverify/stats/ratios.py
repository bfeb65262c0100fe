"""Each group's error rate on a list, and its ratio to all groups', with intervals over people."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..metrics.arrays import Array
from ..metrics.shapes import Interval
from .clusters import CellSums, Clusters, divide
from .disparity import as_binomial
from .intervals import intervals
from .tallies import Tally, binomial_interval


def _compared(sums: CellSums) -> Array:
    """1 for each pair in a stratum that its group shares with another. A lone group has all."""
    return (sums.shared | (len(sums.cells.groups) == 1)).astype(float)


@dataclass(frozen=True)
class ErrorCounts:
    """By group, in the strata that it shares with another."""

    errors: Array
    pairs: Array
    at_stake: Array  # the errors that could have been the group's
    chance: Array  # the share of them that is its due
    fitted: Array  # for each cell: its rate, were its group's ratio the same in every stratum

    @classmethod
    def of(cls, sums: CellSums, wrong: Array) -> "ErrorCounts":
        weight = _compared(sums)
        cell_errors, cell_pairs = sums.by_cell(weight * wrong), sums.by_cell(weight)
        errors, pairs = sums.by_group(cell_errors), sums.by_group(cell_pairs)
        share = divide(cell_pairs, sums.in_stratum(cell_pairs))
        due = sums.in_stratum(cell_errors) * share
        ratio = divide(errors, sums.by_group(due)).take(sums.cells.group)
        at_stake, chance = as_binomial(sums, cell_errors, share)
        return cls(errors, pairs, at_stake, chance, divide(due * ratio, cell_pairs))

    def ratios(self) -> list[float | None]:
        """Errors over those due. Undefined where no group has any."""
        values = divide(divide(self.errors, self.at_stake), self.chance).tolist()
        return [ratio if due > 0 else None for ratio, due in zip(values, self.chance, strict=True)]


@dataclass(frozen=True)
class ErrorBounds:
    counts: ErrorCounts
    tally: Tally

    @classmethod
    def of(cls, clusters: Clusters, wrong: Array, counts: ErrorCounts) -> "ErrorBounds":
        weight = _compared(clusters)
        residuals = weight * wrong - clusters.for_pairs(counts.fitted)
        restored = residuals / np.sqrt(1 - clusters.plain_leverage)
        variance = clusters.variance(restored, clusters.by_group)
        people = clusters.effective_people(weight)
        narrow, largest = clusters.narrow_variance(restored), clusters.most_linked()
        return cls(
            counts, Tally([], counts.errors, counts.pairs, variance, people, narrow, largest)
        )

    @cached_property
    def clump(self) -> Array:
        return self.tally.clumps()

    def _among(self, trials: Array) -> tuple[Array, Array]:
        return binomial_interval(self.counts.errors / self.clump, trials / self.clump)

    def rate_intervals(self) -> list[Interval]:
        return intervals(*self._among(self.counts.pairs))

    def ratio_intervals(self) -> list[Interval | None]:
        (low, high), chance = self._among(self.counts.at_stake), self.counts.chance
        found = intervals(divide(low, chance), divide(high, chance))
        return [own if due > 0 else None for own, due in zip(found, chance, strict=True)]

    def largest_hidden(self) -> float | None:
        """The most times the other groups' rate that any group's could be. None: no bound."""
        (_, high), chance = self._among(self.counts.at_stake), self.counts.chance
        if (high >= 1).any() or not chance.all():
            return None
        return float((high / (1 - high) * (1 - chance) / chance).max())
