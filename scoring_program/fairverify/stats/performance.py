"""From one system's ranked pairs to its rates, its worst group, and all that is judged by them.

`score`, `compare`, `evaluate`, `mitigate` and the audit all come through here.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property

from ..metrics.arrays import Array
from ..metrics.ranked import ByStratum, RankedPairs, RankedSystem
from ..metrics.shapes import ErrorName, PerError
from ..metrics.worst_group import worst_group
from .bootstrap import Bootstrap
from .choice import Estimate, Merits
from .tallies import Tally, tally
from .worst_group import EveryGroupPoint, every_group_point


@dataclass(frozen=True, eq=False)
class Performance:
    system: RankedSystem
    cut: float  # of the operating threshold, at which groups are compared
    targets: list[float]  # of the every-group thresholds. A choice is made at the first
    bootstrap: Bootstrap | None  # None: the people are not known

    @cached_property
    def tallies(self) -> Callable[[float], PerError[Tally]]:
        """Each group's errors at a cut."""
        groups = self.system.groups
        return cache(lambda cut: PerError.of(lambda kind: tally(groups, kind, cut)))

    @cached_property
    def _worst_draws(self) -> list[Array | None]:
        if not (self.bootstrap and self.targets):
            return [None] * len(self.targets)
        return list(self.bootstrap.worst_fnmr(self.system, self.targets))

    @cached_property
    def every_group(self) -> list[EveryGroupPoint]:
        return [
            every_group_point(self.system, target, draws, self.cut)
            for target, draws in zip(self.targets, self._worst_draws, strict=True)
        ]

    @property
    def operating(self) -> PerError[Tally]:
        return self.tallies(self.cut)

    @property
    def fnmr(self) -> float:
        """Overall, at the operating threshold."""
        return self.system.everyone.rate("fnmr", self.cut) or 0.0

    def _group(self, name: str) -> RankedPairs:
        return next(group for group in self.system.groups if group.name == name)

    def by_stratum(self, kind: ErrorName, name: str) -> ByStratum:
        return self.system.by_stratum(self._group(name), kind, self.cut)

    def mostly_failed(self, name: str) -> bool:
        """Are most of a group's false non-matches of comparisons that gave no score?"""
        rejected = self._group(name).false_non_matches
        return 2 * rejected(self.system.no_score) > rejected(self.cut)

    def merits(self) -> Merits:
        """What the choice needs to know."""
        system, point = self.system, self.every_group[0]
        counted = system.counted(target := point.target)
        overall_draws = self.bootstrap.overall_fnmr(system, target) if self.bootstrap else None
        return Merits(
            Estimate(worst_group(counted, target).fnmr, self._worst_draws[0]),
            Estimate(worst_group([system.everyone], target).fnmr, overall_draws),
            {group.name: worst_group([*counted, group], target).fnmr for group in system.groups},
            [harm.group for harm in point.overlooked],
        )
