"""Each group's error rate over that of all groups, as measured or under like conditions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..metrics.arrays import Array, divide
from ..metrics.ranked import ByStratum
from ..metrics.shapes import Interval
from .disparity import as_binomial
from .intervals import intervals
from .tallies import binomial_interval


@dataclass(frozen=True)
class ErrorShares:
    """By group, in the strata that it shares with another. A lone group has all of its own."""

    errors: Array
    at_stake: Array  # the errors that could have been the group's
    chance: Array  # the share of them that is its due
    has_pairs: Array  # of this kind, in any stratum

    @classmethod
    def of(cls, groups: Sequence[ByStratum]) -> "ErrorShares":
        errors, pairs = map(np.array, zip(*groups, strict=True))
        is_shared = np.count_nonzero(pairs, axis=0) >= min(pairs.any(axis=1).sum(), 2)
        group, stratum = cells = np.nonzero(pairs * is_shared)
        binomials = as_binomial(group, stratum, errors[cells], pairs[cells], len(groups))
        return cls(errors @ is_shared, *binomials, pairs.sum(axis=1) > 0)

    def ratios(self) -> list[float | None]:
        """Errors over those due. Undefined where no group has any."""
        ratios = divide(divide(self.errors, self.at_stake), self.chance).tolist()
        return [ratio if due > 0 else None for ratio, due in zip(ratios, self.chance, strict=True)]

    def _shares(self, design_effects: Array) -> tuple[Array, Array]:
        return binomial_interval(self.errors / design_effects, self.at_stake / design_effects)

    def intervals(self, design_effects: Array) -> list[Interval | None]:
        ranges = intervals(*(divide(end, self.chance) for end in self._shares(design_effects)))
        return [ends if due > 0 else None for ends, due in zip(ranges, self.chance, strict=True)]

    def largest_hidden(self, design_effects: Array) -> float | None:
        """The most times the other groups' rate that any group's could be. None: no bound."""
        high, chance = self._shares(design_effects)[1][self.has_pairs], self.chance[self.has_pairs]
        if len(high) < 2 or (high >= 1).any() or not chance.all():
            return None
        return float((high / (1 - high) * (1 - chance) / chance).max())
