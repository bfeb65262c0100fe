"""The challenge's three scores."""

from dataclasses import dataclass

from .arrays import Array
from .cells import Side
from .design import Design
from .placements import Placements

SCORES = ("accuracy", "bias_positive", "bias_negative")
# Changes whenever a rule changes that could move a score.
RULES = "ties:half|background:all|strata:complete"


@dataclass(frozen=True, eq=False)
class Measurement:
    """One system on one set of pairs."""

    design: Design
    placements: Placements
    sides: tuple[Side, ...]  # positive, negative
    scores: dict[str, float]


def measure(design: Design, pair_scores: Array) -> Measurement:
    placements = Placements.of(design.positive, pair_scores)
    sides = tuple(Side.measure(cells, placements) for cells in design.sides)
    values = (placements.auc(), *(side.bias for side in sides))
    return Measurement(design, placements, sides, dict(zip(SCORES, values, strict=True)))
