"""The figures that face papers print: accuracy over folds, and its spread between groups."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from .arrays import Array
from .placements import Placements


@dataclass(frozen=True)
class Spread:
    """Of the groups' shares of right decisions."""

    std: float | None
    sample_std: float | None
    ser: float | None


def fold_accuracies(positive: Array, scores: Array, fold: Array) -> Array:
    """For each fold, the share of right decisions at the threshold that is best on the others.

    The threshold lies midway between two neighbouring scores. Of several best, it is the lowest.
    """
    placements = Placements.of(positive, scores)
    levels, accuracies = len(placements.values), []
    for code in np.unique(fold):
        held = fold == code
        level = placements.level[~held]
        # What is gained by rejecting each level of the other folds' scores.
        gain = np.bincount(level, np.where(positive[~held], -1, 1), levels)
        seen = np.flatnonzero(np.bincount(level, minlength=levels))
        rejected = int(np.append(0, np.cumsum(gain[seen])).argmax())
        ends = np.concatenate([[-np.inf], placements.values[seen], [np.inf]])
        threshold = ends[rejected] / 2 + ends[rejected + 1] / 2
        accuracies.append(((scores[held] >= threshold) == positive[held]).mean())
    return np.array(accuracies)


def accuracy_spread(by_group: Iterable[float | None]) -> Spread:
    """STD as papers give it, in both of their ways, and the skewed error ratio (SER)."""
    accuracies = np.array([accuracy for accuracy in by_group if accuracy is not None])
    if len(accuracies) < 2:
        return Spread(None, None, None)
    errors = 1 - accuracies
    ser = float(errors.max() / errors.min()) if errors.min() > 0 else None
    return Spread(float(accuracies.std()), float(accuracies.std(ddof=1)), ser)
