"""Each group's error rate, and its ratio to that of all groups, with intervals over people.

The intervals are Clopper and Pearson's, at the number of independent trials that the people
support (after Korn and Graubard, 1998). So a group with no errors still gets a bound.
"""

from dataclasses import dataclass

import numpy as np

from ..metric.arrays import Array
from .clusters import Clusters, divide
from .disparity import ALPHA, as_binomial
from .intervals import Z


def _binomial_interval(errors: Array, trials: Array) -> tuple[Array, Array]:
    from scipy.special import betaincinv

    right = trials - errors
    low = np.where(errors > 0, betaincinv(errors, right + 1, ALPHA / 2), 0)
    return low, np.where(right > 0, betaincinv(errors + 1, right, 1 - ALPHA / 2), 1)


@dataclass(frozen=True)
class ErrorCounts:
    """By group, in the strata that it shares with another."""

    errors: Array
    pairs: Array
    clump: Array  # how many errors count as one independent event
    at_stake: Array  # the errors that could have been the group's
    chance: Array  # the share of them that is its due

    @classmethod
    def of(cls, clusters: Clusters, wrong: Array) -> "ErrorCounts":
        from scipy.special import stdtrit

        weight = (clusters.shared | (len(clusters.cells.groups) == 1)).astype(float)
        cell_errors, cell_pairs = clusters.by_cell(weight * wrong), clusters.by_cell(weight)
        errors, pairs = clusters.by_group(cell_errors), clusters.by_group(cell_pairs)
        share = divide(cell_pairs, clusters.in_stratum(cell_pairs))
        due = clusters.in_stratum(cell_errors) * share
        ratio = divide(errors, clusters.by_group(due)).take(clusters.cells.group)
        residuals = weight * wrong - clusters.for_pairs(divide(due * ratio, cell_pairs))
        variance = clusters.variance(
            residuals / np.sqrt(1 - clusters.plain_leverage), clusters.by_group
        )
        people = clusters.effective_people(weight)
        unclumped = errors * (1 - divide(errors, pairs))
        if variance.sum() > 0 and unclumped.sum() > 0:
            # A group that drew none of the troublesome people looks steadier than it is.
            clump = np.maximum(divide(variance, unclumped), variance.sum() / unclumped.sum())
            clump *= (stdtrit(np.maximum(people - 1, 1), 1 - ALPHA / 2) / Z) ** 2
        else:  # with no spread to measure, assume the worst: that one person's pairs all agree
            clump = divide(pairs, people)
        return cls(errors, pairs, np.maximum(clump, 1), *as_binomial(clusters, cell_errors, share))

    def rate_intervals(self) -> list[list[float]]:
        ends = _binomial_interval(self.errors / self.clump, self.pairs / self.clump)
        return np.column_stack(ends).tolist()

    def _share_interval(self) -> tuple[Array, Array]:
        return _binomial_interval(self.errors / self.clump, self.at_stake / self.clump)

    def ratios(self) -> list[tuple[float | None, list[float] | None]]:
        """Errors over those due, with an interval. Undefined where no group has any."""
        low, high = self._share_interval()
        values = divide(
            np.stack([divide(self.errors, self.at_stake), low, high]), np.tile(self.chance, (3, 1))
        )
        return [
            (ratio, interval) if chance > 0 else (None, None)
            for (ratio, *interval), chance in zip(values.T.tolist(), self.chance, strict=True)
        ]

    def largest_hidden(self) -> float | None:
        """The most times the other groups' rate that any group's could be. None: no bound."""
        _, high = self._share_interval()
        if (high >= 1).any() or not self.chance.all():
            return None
        return float((high / (1 - high) * (1 - self.chance) / self.chance).max())
