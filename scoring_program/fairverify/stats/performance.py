"""From one system's ranked pairs to its rates, its worst group, its finding and its merits.

`score`, `compare`, `evaluate`, `mitigate` and the audit all come through here.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property

from ..metrics.arrays import Array
from ..metrics.ranked import ByStratum, RankedSystem
from ..metrics.shapes import ErrorName, PerError
from ..metrics.worst_group import worst_group
from .bootstrap import Bootstrap
from .choice import Estimate, Merits
from .finding import Errors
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

    def errors(self) -> Errors:
        """What the finding needs to know."""
        system, cut = self.system, self.cut
        groups = {group.name: group for group in system.groups}

        def by_stratum(kind: ErrorName, name: str) -> ByStratum:
            return system.by_stratum(groups[name], kind, cut)

        mostly_failed = [
            name
            for name, group in groups.items()
            if 2 * group.false_non_matches(system.no_score) > group.false_non_matches(cut)
        ]
        fnmr, point = system.everyone.rate("fnmr", cut) or 0.0, next(iter(self.every_group), None)
        return Errors(self.tallies(cut), fnmr, point, by_stratum, mostly_failed, system.compared)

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
