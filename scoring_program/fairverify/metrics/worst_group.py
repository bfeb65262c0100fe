"""The worst-group FNMR: one number for accuracy and fairness together.

The *every-group threshold* is the loosest at which each group's own FMR is at most the target.
The worst-group FNMR is the highest group's FNMR there. Both kinds of error are thus on one scale,
and, unlike a gap, it does not fall when the better-served groups are served worse.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..errors import FaultyReferenceError, Notice, few_quoted
from .arrays import Array
from .design import Design
from .placements import Placements
from .ranked import FEWEST_FALSE_MATCHES, RankedScores, can_show


class WorstGroup(NamedTuple):
    fnmr: float
    group: str | None  # None: no group has a false non-match
    cut: float  # of the every-group threshold
    set_by: str  # the group whose false matches set it


def worst_group(groups: Sequence[RankedScores], fmr: float) -> WorstGroup:
    binding = max(groups, key=lambda group: group.cut(fmr))
    cut = binding.cut(fmr)
    rates = [group.rate("fnmr", cut) or 0.0 for group in groups]
    worst = groups[rates.index(max(rates))].name if any(rates) else None
    return WorstGroup(max(rates), worst, cut, binding.name)


def left_out_warnings(left_out: Sequence[str], fmr: float) -> list[Notice]:
    text = (
        f"The worst-group FNMR leaves out {few_quoted(left_out)}: at an FMR of {fmr:g}, a group "
        f"needs {FEWEST_FALSE_MATCHES / fmr:,.0f} negative pairs."
    )
    return [Notice("groups-left-out", text)] if left_out else []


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
        sizes = design.negatives_by_group()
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
    def warnings(self) -> list[Notice]:
        return left_out_warnings(self.left_out, self.fmr)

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
        groups = [
            RankedScores(name, np.sort(scores[same]), np.sort(scores[others])[::-1], len(others))
            for name, same, others in zip(self.names, self.positives, self.negatives, strict=True)
        ]
        return worst_group(groups, self.fmr)
