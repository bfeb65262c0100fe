"""The challenge's scores for a set of images, on the list of pairs that `split` would draw."""

from dataclasses import dataclass, replace

import numpy as np

from ..errors import Notice
from ..io.annotations import Annotations
from ..io.ids import IdIndex
from ..io.reference import Reference
from ..io.template import Template
from ..metrics.arrays import Array
from ..metrics.matcher import Matcher
from ..metrics.sampling import USUAL_PAIRS, deal_people, same_group_pairs
from ..metrics.scores import measure
from ..scoring.assessment import Assessed, assess, with_intervals
from ..stats.inference import Inference


def _is_defined(reference: Reference) -> bool:
    return all(cells.defined for cells in reference.design.sides)


@dataclass(frozen=True, eq=False)
class DrawnList:
    inference: Inference | None  # None: there are not two groups to compare
    given: list[str]  # the conditions that could be adjusted for
    warnings: list[Notice]

    @classmethod
    def draw(cls, images: Annotations, seed: int) -> "DrawnList":
        rng, subject = np.random.default_rng(seed), images.subjects.codes
        group = images.classes(images.protocol.protected).codes
        deal_people(subject, group, rng)  # as `split` does, so that a seed gives the same list
        pairs = Template(IdIndex(images.ids), *same_group_pairs(subject, group, USUAL_PAIRS, rng))
        given = list(images.protocol.legitimate)
        if _is_defined(reference := Reference(images, pairs)):
            return cls(Inference.of(reference), given, [])
        pooled = Reference(replace(images, protocol=replace(images.protocol, legitimate=())), pairs)
        if not _is_defined(pooled):
            return cls(None, [], [])
        warning = (
            f"No combination of {', '.join(given)} has pairs of every group, so nothing is "
            "adjusted for them, the bias scores included. Give fewer conditions, or merge groups."
        )
        return cls(Inference.of(pooled), [], [Notice("conditions-not-adjusted", warning)])

    def __len__(self) -> int:
        return len(self.inference.reference) if self.inference else 0

    def assess(self, matcher: Matcher, works: Array, seed: int, systems: int) -> Assessed | None:
        if self.inference is None:
            return None
        reference = self.inference.reference
        first, second = reference.template.first, reference.template.second
        scores = matcher.scores(first, second)
        failed = ~(works[first] & works[second])
        scores[failed] = np.nextafter(scores.min(), -np.inf)
        measured = measure(reference.design, scores, bool(failed.any()))
        assessed = Assessed(measured, self.inference, assess(measured, "", []), systems)
        return with_intervals(assessed, seed)
