"""Entries of different teams that are all but the same."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from fairverify.errors import quote
from fairverify.metric.arrays import Array
from fairverify.metric.design import Design
from fairverify.metric.scores import SCORES

from .teams import Contender

_COMPARISONS = 20_000  # for each kind of pair
_FEW_COMPARISONS = 200
_ALIKE = 0.95  # two real face models order about 70% alike
_CLOSE = 0.02  # of each figure's distance from its best value


@dataclass(frozen=True)
class Sketcher:
    """Some pairs, each with another of its own group and label. Any good system tells the labels
    apart; only a copy also orders such like pairs as another does, however it was shifted or cut.
    """

    first: Array
    second: Array

    @classmethod
    def of(cls, design: Design) -> "Sketcher":
        rng, firsts, seconds = np.random.default_rng(0), [], []
        for side in (True, False):
            rows = rng.permutation(np.flatnonzero(design.positive == side))[:_COMPARISONS]
            rows = rows[np.argsort(design.group[rows], kind="stable")]
            is_like = design.group[rows[1:]] == design.group[rows[:-1]]
            firsts.append(rows[1:][is_like])
            seconds.append(rows[:-1][is_like])
        return cls(np.concatenate(firsts), np.concatenate(seconds))

    def sketch(self, scores: Array) -> Array:
        first, second = scores[self.first], scores[self.second]
        return (first > second).astype(np.int8) - (first < second)


def _likeness(first: Contender, second: Contender) -> str | None:
    if first.sketch is not None and second.sketch is not None:
        agreement = first.sketch * second.sketch  # 0 where either has a tie
        compared = int(np.count_nonzero(agreement))
        share = np.count_nonzero(agreement > 0) / max(compared, 1)
        if compared >= _FEW_COMPARISONS and share >= _ALIKE:
            return f"they put {share:.1%} of like pairs in the same order, ties aside"
    elif first.scores and second.scores:
        best = np.array([key == "accuracy" for key in SCORES])
        own, other = (
            np.abs([e[key] for key in SCORES] - best) for e in (first.scores, second.scores)
        )
        if (np.abs(own - other) <= _CLOSE * np.maximum(own, other)).all():
            return f"their errors and both biases are within {_CLOSE:.0%} of each other"
    return None


def near_copies(entries: list[Contender]) -> list[str]:
    """Warnings. Also fills in each entry's `near_copies`."""
    warnings = []
    for first, second in combinations(entries, 2):
        is_same = bool(first.fingerprint) and first.fingerprint == second.fingerprint
        if (likeness := _likeness(first, second)) or is_same:
            first.near_copies.append(second.team)
            second.near_copies.append(first.team)
        if likeness and not is_same:  # exact copies are named together elsewhere
            warnings.append(
                f"The scores of {quote(first.team)} and {quote(second.team)} are near copies: "
                f"{likeness}. They may be one team, or may share a public model."
            )
    return warnings
