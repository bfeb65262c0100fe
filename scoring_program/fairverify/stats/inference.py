"""The one place that decides whether a reference allows intervals and tests."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..io.reference import Reference
from ..metrics.arrays import factorize
from ..metrics.design import People
from ..metrics.scores import Measurement
from .bootstrap import DRAWS, Draws
from .clusters import Clusters
from .influence import GroupMeans


@dataclass(frozen=True, eq=False)
class Inference:
    """People are the sample, so every interval, test and resampled ranking starts from this."""

    reference: Reference
    sides: list[Clusters]  # positive, negative. They do their work on first use
    _draws: dict[tuple[int, int], Draws] = field(default_factory=dict)

    @classmethod
    def of(cls, reference: Reference) -> "Inference | None":
        """None where the people or the groups are unknown. `reference.unknowns` says so."""
        if reference.unknowns:
            return None
        return cls(reference, [Clusters(own, reference.people) for own in reference.design.sides])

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

    def draws(self, seed: int, number: int = DRAWS) -> Draws:
        """Of `present_people`. All the systems share them."""
        if (seed, number) not in self._draws:
            self._draws[seed, number] = Draws.of(self.present_people.size, seed, number)
        return self._draws[seed, number]
