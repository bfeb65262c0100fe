"""The one sort that every AUC, rate and curve starts from."""

from dataclasses import dataclass

import numpy as np

from .arrays import Array


@dataclass(frozen=True)
class Placements:
    """Pairs sorted into levels of equal score, lowest first."""

    level: Array  # for each pair
    values: Array  # the score of each level
    positives: Array  # how many pairs of each class each level holds
    negatives: Array
    positive: Array  # for each pair
    order: Array  # the pairs, from the lowest score up
    has_failures: bool = False  # the lowest level holds the pairs that got no score

    @classmethod
    def of(cls, positive: Array, scores: Array) -> "Placements":
        order = np.argsort(scores)
        ordered = scores.take(order)
        is_last = np.append(ordered[1:] != ordered[:-1], True)
        ends = np.flatnonzero(is_last).astype(np.int32)
        values = ordered if len(ends) == len(scores) else ordered.take(ends)
        level = np.empty(len(scores), np.int32)
        level[order] = np.cumsum(is_last, dtype=np.int32) - is_last
        seen = np.cumsum(positive.take(order), dtype=np.int32).take(ends)
        positives = np.diff(seen, prepend=np.int32(0))
        sizes = np.diff(ends, prepend=np.int32(-1))
        return cls(level, values, positives, sizes - positives, positive, order)

    @property
    def failed_negatives(self) -> int:
        return int(self.negatives[0]) * self.has_failures

    def opponents(self, positive: bool) -> int:
        """The size of the other class."""
        return int((self.negatives if positive else self.positives).sum(dtype=np.int64))

    def half_wins(self, rows: Array, positive: bool) -> Array:
        """For pairs of one class: 2 for each opponent ordered correctly, and 1 for each tie.

        These are integers, and their sums stay below 2**53 up to 130 million pairs. So every
        AUC is rounded just once, and does not depend on the order of the rows.
        """
        others = self.negatives if positive else self.positives
        below = 2 * np.cumsum(others, dtype=np.int32) - others
        wins = below.take(self.level.take(rows))
        return wins if positive else 2 * self.opponents(positive) - wins

    def shares(self, rows: Array, positive: bool) -> Array:
        """Each pair's placement: the share of the other class that it is on the right side of."""
        return self.half_wins(rows, positive) / (2 * self.opponents(positive))

    def auc(self) -> float:
        below = 2 * np.cumsum(self.negatives, dtype=np.int64) - self.negatives
        return int(below @ self.positives) / (2 * self.opponents(True) * self.opponents(False))
