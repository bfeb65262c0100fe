"""One system's pairs in order of score, overall and by group: from a list, or from every pair."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .arrays import Array, rows_by_code
from .design import Design, People
from .worst_group import allowed_matches, can_show


class ShortTailError(Exception):
    """A threshold lies below the negative pairs that were kept. Sweep again, and keep more."""


@dataclass(frozen=True, eq=False)
class RankedPairs:
    """The pairs of one group, or of everyone. A pair with a failed image scores minus infinity."""

    name: str | None  # None: everyone
    genuine: Array  # the scores of all positive pairs, lowest first
    owner: Array  # the person of each
    impostor: Array  # the scores of the negative pairs, highest first; perhaps only the highest
    first: Array  # the two people of each
    second: Array
    negatives: int
    photos: Array | None = None  # where every pair counts: each person's images here

    def misses(self, cut: float) -> int:
        """A cut is the highest score that is rejected."""
        return int(np.searchsorted(self.genuine, cut, "right"))

    def matches(self, cut: float) -> int:
        return len(self.impostor) - int(np.searchsorted(self.impostor[::-1], cut, "right"))

    def fnmr(self, cut: float) -> float | None:
        return self.misses(cut) / len(self.genuine) if len(self.genuine) else None

    def cut(self, fmr: float) -> float:
        """The lowest whose FMR is at most the target."""
        allowed = int(allowed_matches(self.negatives, fmr))
        return float(self.impostor[allowed]) if allowed < len(self.impostor) else -np.inf


@dataclass(frozen=True, eq=False)
class RankedSystem:
    everyone: RankedPairs
    groups: list[RankedPairs]
    threshold: Callable[[float], float | None]  # from a cut, as the user would write it
    is_whole: bool = True  # every negative pair that has a score is in `everyone`

    def counted(self, fmr: float) -> list[RankedPairs]:
        """The groups that the every-group threshold covers."""
        return [own for own in self.groups if can_show(own.negatives, fmr)]


def rank_listed(design: Design, people: People, scores: Array) -> RankedSystem:
    rising = np.argsort(scores)
    is_positive = design.positive[rising]
    positives, negatives = rising[is_positive], rising[~is_positive][::-1]

    def ranked(name: str | None, same: Array, others: Array) -> RankedPairs:
        ends = people.first[others], people.second[others]
        return RankedPairs(
            name, scores[same], people.first[same], scores[others], *ends, len(others)
        )

    def threshold(cut: float) -> float | None:
        """As everywhere for a list, it is the lowest score that is accepted."""
        accepted = scores[scores > cut]
        return float(accepted.min()) if len(accepted) else None

    by_group = (
        rows_by_code(design.group[rows], len(design.group_names)) for rows in (positives, negatives)
    )
    groups = [
        ranked(name, positives[same], negatives[others])
        for name, same, others in zip(design.group_names, *by_group, strict=True)
        if len(same) or len(others)
    ]
    return RankedSystem(ranked(None, positives, negatives), groups, threshold)
