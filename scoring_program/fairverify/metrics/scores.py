"""The challenge's three scores."""

from dataclasses import dataclass, replace

from .arrays import Array, rows_by_code
from .cells import Side
from .design import Design
from .placements import Placements
from .shapes import PerScore, Scores

# Changes whenever a rule changes that could move a score.
RULES = "ties:half|background:all|strata:complete"


@dataclass(frozen=True, eq=False)
class Measurement:
    """One system on one set of pairs."""

    design: Design
    placements: Placements
    sides: tuple[Side, Side]  # positive, negative
    scores: Scores  # a bias is NaN where there are no groups

    def own_aucs(self) -> dict[str, float]:
        """Each group's positives against its own negatives, so a shift of both changes nothing."""
        design, aucs = self.design, {}
        members = rows_by_code(design.group, len(design.group_names))
        for name, rows in zip(design.group_names, members, strict=True):
            positive = design.positive[rows]
            if positive.any() and not positive.all():
                aucs[name] = Placements.of(positive, self.placements.level[rows]).auc()
        return aucs


def measure(design: Design, pair_scores: Array, has_failures: bool = False) -> Measurement:
    placements = replace(Placements.of(design.positive, pair_scores), has_failures=has_failures)
    positive, negative = (Side.measure(cells, placements) for cells in design.sides)
    scores = PerScore(placements.auc(), positive.bias, negative.bias)
    return Measurement(design, placements, (positive, negative), scores)
