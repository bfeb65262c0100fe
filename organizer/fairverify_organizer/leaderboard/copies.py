"""Entries of different teams that are all but the same."""

from itertools import combinations

import numpy as np

from fairverify.errors import Notice, quote
from fairverify.metrics.arrays import Array
from fairverify.metrics.design import Design

from .teams import Contender

_COMPARISONS = 20_000  # for each kind of pair
_FEW_COMPARISONS = 200
_ALIKE = 0.95  # two real face models order about 70% alike
_CLOSE = 0.02  # of each figure's distance from its best value
_BEST = np.array([1, 0, 0])


class Sketcher:
    """Some pairs, each with another of its own group and label. Any good system tells the labels
    apart; only a copy also orders such like pairs as another does, however it was shifted or cut.
    """

    def __init__(self, design: Design) -> None:
        rng, firsts, seconds = np.random.default_rng(0), [], []
        for side in (True, False):
            rows = rng.permutation(np.flatnonzero(design.positive == side))[:_COMPARISONS]
            rows = rows[np.argsort(design.group[rows], kind="stable")]
            is_like = design.group[rows[1:]] == design.group[rows[:-1]]
            firsts.append(rows[1:][is_like])
            seconds.append(rows[:-1][is_like])
        self.first, self.second = np.concatenate(firsts), np.concatenate(seconds)

    def sketch(self, scores: Array) -> Array:
        first, second = scores[self.first], scores[self.second]
        return (first > second).astype(np.int8) - (first < second)


def _are_alike(first: Contender, second: Contender) -> bool:
    if first.sketch is not None and second.sketch is not None:
        agreement = first.sketch * second.sketch  # 0 where either has a tie
        compared, agreed = int(np.count_nonzero(agreement)), int((agreement > 0).sum())
        is_alike = compared >= _FEW_COMPARISONS and agreed >= _ALIKE * compared
        return is_alike or first.fingerprint == second.fingerprint
    if not (first.scores and second.scores):
        return False
    ours, theirs = (np.abs(scores.values() - _BEST) for scores in (first.scores, second.scores))
    return bool((np.abs(ours - theirs) <= _CLOSE * np.maximum(ours, theirs)).all())


def near_copies(entries: list[Contender]) -> list[Notice]:
    """A warning for each family of copies. Also fills in each entry's `near_copies`."""
    family = {entry.team: entry.team for entry in entries}
    for first, second in combinations(entries, 2):
        if _are_alike(first, second):
            first.near_copies.append(second.team)
            second.near_copies.append(first.team)
            old, new = family[second.team], family[first.team]
            family = {team: new if name == old else name for team, name in family.items()}
    warnings: list[Notice] = []
    for name in dict.fromkeys(family.values()):
        members = [entry for entry in entries if family[entry.team] == name]
        if len(members) < 2:
            continue
        how = (
            f"puts {_ALIKE:.0%} or more of like pairs in the same order as another"
            if members[0].fingerprint
            else f"has three scores within {_CLOSE:.0%} of another's"
        )
        text = (
            f"The scores of {' and '.join(quote(entry.team) for entry in members)} are copies, "
            f"or near copies: each {how}. They may be one team, or may share a public model."
        )
        warnings.append(Notice("near-copies", text))
    return warnings
