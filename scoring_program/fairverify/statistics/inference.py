"""The one place that decides whether a reference allows intervals and tests."""

from dataclasses import dataclass

from ..inputs.reference import Reference
from ..metric.design import People
from ..metric.scores import Measurement
from .clusters import Clusters
from .influence import GroupMeans


@dataclass(frozen=True, eq=False)
class Inference:
    """People are the sample, so every interval, test and resampled ranking starts from this."""

    reference: Reference
    sides: list[Clusters]  # positive, negative. They do their work on first use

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
