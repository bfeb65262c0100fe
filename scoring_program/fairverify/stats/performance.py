"""From one system's ranked pairs to its rates, its worst group, and all that is judged by them.

`score`, `compare`, `evaluate`, `mitigate` and the audit all come through here.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

from ..metrics.arrays import Array
from ..metrics.ranked import ByStratum, RankedPairs, RankedSystem, can_show
from ..metrics.shapes import ErrorName, PerError
from ..metrics.worst_group import worst_group
from .bootstrap import Bootstrap
from .bounds import group_bounds
from .choice import Estimate, Merits
from .recommended import Recommendation, recommend
from .tallies import Tally, tally
from .worst_group import EveryGroupPoint, every_group_point, is_measurable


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
    def recommended(self) -> list[Recommendation]:
        """There is none where the people are not known."""
        if not (self.bootstrap and self.targets):
            return []
        bounds = group_bounds(self.system, max(self.targets))
        return [recommend(self.system, bounds, target) for target in self.targets]

    def _estimates(self, held: list[RankedPairs], targets: list[float]) -> dict[float, Estimate]:
        """Of the highest FNMR among `held`, at each target."""
        draws: Sequence[Array | None] = [None] * len(targets)
        if self.bootstrap and targets:
            draws = self.bootstrap.worst_fnmr(self.system, held, targets)
        values = (worst_group(held, target).fnmr for target in targets)
        return dict(zip(targets, map(Estimate, values, draws), strict=True))

    @cached_property
    def _worst(self) -> dict[float, Estimate]:
        groups = self.system.groups
        return self._estimates(groups, [fmr for fmr in self.targets if is_measurable(groups, fmr)])

    @cached_property
    def every_group(self) -> list[EveryGroupPoint]:
        safe = {row.target: row.cut for row in self.recommended}
        return [
            every_group_point(self.system, target, self._worst.get(target), safe.get(target))
            for target in self.targets
        ]

    @property
    def operating(self) -> PerError[Tally]:
        return self.tallies(self.cut)

    def overall(self, kind: ErrorName) -> float:
        """At the operating threshold."""
        return self.system.everyone.rate(kind, self.cut) or 0.0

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
        system, target = self.system, self.targets[0]
        if target not in self._worst:  # so many comparisons failed that it can win nothing
            return Merits(*[Estimate(1.0, None)] * 3)
        larger = [group for group in system.groups if can_show(group.attempts, target)]
        of_larger = self._worst if larger == system.groups else self._estimates(larger, [target])
        overall = self._estimates([system.everyone], [target])
        worst, ends = self._worst[target], self.every_group[0].worst_fnmr_interval
        if ends and any(group.basis != "count" for group in self.recommended[0].groups):
            worst = worst._replace(ceiling=ends.high)
        return Merits(worst, of_larger[target], overall[target])
