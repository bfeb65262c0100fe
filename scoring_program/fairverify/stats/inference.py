"""The one place that decides whether a reference allows intervals and tests."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..io.reference import Reference
from ..metrics.arrays import Array, factorize
from ..metrics.design import People
from ..metrics.ranked import rank_listed
from ..metrics.scores import Measurement
from .bootstrap import DRAWS, VERDICT_SEED, Bootstrap
from .clusters import Clusters
from .influence import GroupMeans


@dataclass(frozen=True, eq=False)
class Inference:
    """People are the sample, so every interval, test and resampled ranking starts from this."""

    reference: Reference
    sides: list[Clusters]  # positive, negative. They do their work on first use
    _bootstraps: dict[tuple[int, int], Bootstrap] = field(default_factory=dict)

    @classmethod
    def of(cls, reference: Reference) -> "Inference | None":
        """None where the people or the groups are unknown. `reference.unknowns` says so."""
        if reference.unknowns:
            return None
        return cls(
            reference, [Clusters(cells, reference.people) for cells in reference.design.sides]
        )

    @property
    def people(self) -> People:
        return self.reference.people

    def group_means(self, measured: Measurement) -> list[GroupMeans]:
        sides = zip(measured.sides, self.sides, strict=True)
        return [GroupMeans.of(side, measured.placements, clusters) for side, clusters in sides]

    @cached_property
    def present_people(self) -> People:
        """Numbered without those who are in no pair."""
        present, codes = factorize(np.concatenate([self.people.first, self.people.second]))
        first, second = np.split(codes, 2)
        return People(first, second, len(present))

    def bootstrap(self, seed: int = VERDICT_SEED, draws: int = DRAWS) -> Bootstrap:
        """Of `present_people`. All the systems share it."""
        if (seed, draws) not in self._bootstraps:
            self._bootstraps[seed, draws] = Bootstrap.of(self.present_people.size, seed, draws)
        return self._bootstraps[seed, draws]

    def worst_fnmr_draws(
        self, measured: Measurement, groups: Collection[str], fmr: float, seed: int, draws: int
    ) -> Array:
        ranked = rank_listed(measured, self.present_people)
        held = [group for group in ranked.groups if group.name in groups]
        return self.bootstrap(seed, draws).worst_fnmr(ranked, held, [fmr])[0]
