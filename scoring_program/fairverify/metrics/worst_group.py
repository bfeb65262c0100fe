"""The worst-group FNMR: one number for accuracy and fairness together.

The *every-group threshold* is the loosest at which each group's own FMR is at most the target.
The worst-group FNMR is the highest group's FNMR there. Both kinds of error are thus on one scale,
and, unlike a gap, it does not fall when the better-served groups are served worse.
"""

from dataclasses import dataclass

import numpy as np

from ..errors import FaultyReferenceError, quote
from .arrays import Array
from .design import Design
from .placements import Placements

USUAL_FMR = 1e-3
FEWEST_FALSE_MATCHES = 3  # a group whose pairs allow fewer at the target is left out


def allowed_matches(negatives: Array | float, fmr: float) -> Array:
    """The most false matches among so many pairs. 0.29 * 100 is just under 29, and must give 29."""
    return np.floor(np.multiply(negatives, fmr) * (1 + 1e-15) + 1e-9)


def can_show(negatives: int, fmr: float) -> bool:
    return bool(allowed_matches(negatives, fmr) >= FEWEST_FALSE_MATCHES)


def negative_pairs(design: Design) -> Array:
    """For each group."""
    own = design.group[~design.positive & (design.group >= 0)]
    return np.bincount(own, minlength=len(design.group_names))


@dataclass(frozen=True)
class WorstGroup:
    fnmr: float
    group: str | None  # None: no group has a miss


@dataclass(frozen=True, eq=False)
class EveryGroup:
    """The groups that count at a target FMR, and their pairs. It depends on no submission."""

    fmr: float
    names: list[str]
    positives: list[Array]  # each group's rows
    negatives: list[Array]
    left_out: list[str]

    @classmethod
    def of(cls, design: Design, fmr: float) -> "EveryGroup":
        sizes = negative_pairs(design)
        enough = [can_show(size, fmr) for size in sizes]
        codes = np.flatnonzero(enough)
        positives, negatives = (
            [np.flatnonzero((design.group == code) & (design.positive == side)) for code in codes]
            for side in (True, False)
        )
        if not any(map(len, positives)):
            raise FaultyReferenceError(
                f"At an FMR of {fmr:g}, a group needs {FEWEST_FALSE_MATCHES / fmr:,.0f} negative "
                f"pairs and a positive one. The largest has {sizes.max(initial=0):,} negative "
                "pairs. Give a higher --fmr, or use more pairs."
            )
        present = np.unique(design.group[design.group >= 0])
        left_out = [design.group_names[code] for code in present if not enough[code]]
        return cls(fmr, [design.group_names[c] for c in codes], positives, negatives, left_out)

    @property
    def warnings(self) -> list[str]:
        text = (
            f"The worst-group FNMR leaves out {', '.join(map(quote, self.left_out))}, and so says "
            f"nothing of how they are treated. At an FMR of {self.fmr:g}, a group needs "
            f"{FEWEST_FALSE_MATCHES / self.fmr:,.0f} negative pairs. A higher --fmr needs fewer."
        )
        return [text] if self.left_out else []

    def highest_rejected(self, scores: Array) -> float:
        """Any score above this is accepted."""
        places = (-1 - int(allowed_matches(len(rows), self.fmr)) for rows in self.negatives)
        return max(
            float(np.partition(scores[rows], place)[place])
            for rows, place in zip(self.negatives, places, strict=True)
        )

    def mean_auc(self, scores: Array) -> float:
        """Of each group on its own pairs. Unlike the overall AUC, no shift of a group raises it."""
        aucs = []
        for positives, negatives in zip(self.positives, self.negatives, strict=True):
            rows = np.concatenate([positives, negatives])
            if len(positives):
                aucs.append(
                    Placements.of(np.arange(len(rows)) < len(positives), scores[rows]).auc()
                )
        return float(np.mean(aucs))

    def worst(self, scores: Array) -> WorstGroup:
        cut = self.highest_rejected(scores)
        rates = {
            name: float(np.mean(scores[rows] <= cut))
            for name, rows in zip(self.names, self.positives, strict=True)
            if len(rows)
        }
        name = max(rates, key=rates.__getitem__)
        return WorstGroup(rates[name], name if rates[name] else None)
