"""Accuracy over a benchmark's folds, overall and by group."""

from dataclasses import dataclass

import numpy as np

from ..encoding import Inline
from ..metrics.arrays import Array
from ..metrics.folds import Spread, accuracy_spread, fold_accuracies
from ..metrics.scores import Measurement


@dataclass(frozen=True)
class FoldAccuracy:
    folds: int
    accuracy: float | None
    deviation: float | None


@dataclass(frozen=True)
class GroupFolds:
    group: str
    folds: Inline[FoldAccuracy]


@dataclass(frozen=True)
class Folds:
    overall: Inline[FoldAccuracy]
    groups: list[GroupFolds]
    spread: Inline[Spread]


def fold_accuracy(measured: Measurement, folds: Array) -> Folds:
    """Each group has thresholds of its own, as in the RFW protocol."""
    design, placements = measured.design, measured.placements
    scores = placements.values.take(placements.level)

    def among(rows: Array) -> FoldAccuracy:
        positive, fold = design.positive[rows], folds[rows]
        if positive.all() or not positive.any() or fold.min() == fold.max():
            return FoldAccuracy(0, None, None)
        accuracies = fold_accuracies(positive, scores[rows], fold)
        return FoldAccuracy(len(accuracies), float(accuracies.mean()), float(accuracies.std()))

    groups = [
        GroupFolds(design.group_names[code], among(design.group == code))
        for code in np.unique(design.group[design.group >= 0])
    ]
    spread = accuracy_spread(group.folds.accuracy for group in groups)
    return Folds(among(np.ones(len(folds), bool)), groups, spread)
