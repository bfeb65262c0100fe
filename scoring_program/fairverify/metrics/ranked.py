"""One system's pairs in order of score, overall and by group.

A list of pairs and a sweep of every pair both end in this form, and all error rates start from
it. A *cut* is the highest score that is rejected.
"""

from collections.abc import Callable
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from functools import cache, cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from .arrays import Array, rows_by_code
from .design import People
from .scores import Measurement
from .shapes import ErrorName

USUAL_FMR = 1e-3
FEWEST_FALSE_MATCHES = 3  # that the pairs must allow to show a target, by the rule of three


def allowed_matches(negatives: Array | float, fmr: float) -> Array:
    """The most false matches among so many pairs. 0.29 * 100 is just under 29, and must give 29."""
    return np.floor(np.multiply(negatives, fmr) * (1 + 1e-15) + 1e-9)


def can_show(negatives: int, fmr: float) -> bool:
    return bool(allowed_matches(negatives, fmr) >= FEWEST_FALSE_MATCHES)


def cut_below(threshold: float) -> float:
    return float(np.nextafter(threshold, -np.inf))


class ShortTailError(Exception):
    """A threshold lies below the non-mated pairs that were kept. Sweep again, and keep more."""


@dataclass(frozen=True, eq=False)
class RankedScores:
    """Of one group, or of everyone."""

    name: str
    mated: Array  # lowest first
    non_mated: Array  # highest first. A sweep keeps only the highest
    negatives: int  # how many non-mated pairs there are

    def false_non_matches(self, cut: float) -> int:
        return int(np.searchsorted(self.mated, cut, "right"))

    def false_matches(self, cut: float) -> int:
        return len(self.non_mated) - int(np.searchsorted(self.non_mated[::-1], cut, "right"))

    def counts(self, kind: ErrorName, cut: float) -> tuple[int, int]:
        """The errors of one kind, and the pairs that could make them."""
        if kind == "fmr":
            return self.false_matches(cut), self.negatives
        return self.false_non_matches(cut), len(self.mated)

    def rate(self, kind: ErrorName, cut: float) -> float | None:
        errors, pairs = self.counts(kind, cut)
        return errors / pairs if pairs else None

    def cut(self, fmr: float) -> float:
        """The lowest whose FMR is at most the target."""
        allowed = int(allowed_matches(self.negatives, fmr))
        return float(self.non_mated[allowed]) if allowed < len(self.non_mated) else -np.inf


@dataclass(frozen=True, eq=False)
class RankedPairs(RankedScores):
    """Those scores, with their people."""

    person: Array  # of each mated pair
    people: People  # of each non-mated pair that was kept
    photos: Array | None = None  # where every pair counts: each person's images here

    def by_person(self, top: int) -> Array:
        """How many of the `top` highest non-mated pairs each person is in."""
        first, second = (np.bincount(end[:top], minlength=self.people.size) for end in self._ends)
        return first + second

    def by_couple(self, top: int) -> Any:
        """The same for each two people, as the upper triangle of a sparse matrix."""
        from scipy.sparse import csr_matrix

        first, second = (end[:top].astype(np.int32) for end in self._ends)
        places = np.minimum(first, second), np.maximum(first, second)
        return csr_matrix((np.ones(top), places), (self.people.size,) * 2)

    @property
    def _ends(self) -> tuple[Array, Array]:
        return self.people.first, self.people.second

    @cached_property
    def pairs_by_person(self) -> Array:
        """`by_person` for all the non-mated pairs, kept or not."""
        if self.photos is None:
            return self.by_person(self.negatives).astype(float)
        return self.photos * float(self.photos.sum()) - self.photos.astype(float) ** 2

    @cached_property
    def _listed_couples(self) -> Any:
        return self.by_couple(self.negatives)

    def couple_products(self, errors: Any) -> tuple[float, float]:
        """Over every two people: their `errors` times their pairs, and their pairs squared."""
        if self.photos is None:
            pairs = self._listed_couples
            return errors.multiply(pairs).sum(), pairs.data @ pairs.data
        squares = self.photos.astype(float) ** 2
        return self.photos @ (errors @ self.photos), (squares.sum() ** 2 - squares @ squares) / 2


class ByStratum(NamedTuple):
    """One group's errors and pairs, under each combination of conditions."""

    errors: Array
    pairs: Array


@dataclass(frozen=True, eq=False)
class RankedSystem:
    everyone: RankedPairs
    groups: list[RankedPairs]
    threshold: Callable[[float], float | None]  # from a cut, as the user would write it
    by_stratum: Callable[[RankedPairs, ErrorName, float], ByStratum]  # of a group, at a cut
    no_score: float  # what a comparison that failed scores. No other is as low
    compared: dict[str, float]  # each group's share of pairs that did not fail
    is_whole: bool = True  # every non-mated pair that has a score is in `everyone`
    is_distance: bool = False  # the scores are negated distances, and a threshold is not negated
    exact: Callable[[Array], Array] = np.asarray  # non-mated scores, where they were kept roughly

    def typed_threshold(self, cut: float, threshold: float | None) -> str:
        """To six digits, or more if whoever typed those in would get more errors of either kind."""
        if threshold is None:
            return "above every score"
        sign, mated = -1 if self.is_distance else 1, self.everyone.mated
        lowest_accepted = mated[mated > cut].min(initial=np.inf)
        for digits, rounding in product(range(6, 16), (ROUND_FLOOR, ROUND_CEILING)):
            score = float(Context(digits, rounding).create_decimal(repr(sign * threshold)))
            if cut < score <= lowest_accepted:
                return f"{sign * score:.{digits}g}"
        return repr(threshold)

    def counted(self, fmr: float) -> list[RankedPairs]:
        """The groups that the every-group threshold covers."""
        return [group for group in self.groups if can_show(group.negatives, fmr)]

    def counts(self, kind: ErrorName, cut: float) -> Array:
        """Two rows: each group's errors, and its pairs."""
        return np.array([group.counts(kind, cut) for group in self.groups], int).reshape(-1, 2).T


def rank_listed(measured: Measurement, people: People | None) -> RankedSystem:
    """Without `people`, the pairs are all given to one, and no interval can be had."""
    design, placements = measured.design, measured.placements
    values, rising = placements.values, placements.order
    nobody = np.zeros(len(rising), np.int8)
    people = people or People(nobody, nobody, 1)
    is_mated = design.positive.take(rising)
    rows = {"fnmr": rising[is_mated], "fmr": rising[~is_mated][::-1]}
    mated = np.repeat(values, placements.positives)
    non_mated = np.repeat(values, placements.negatives)[::-1]
    person = people.first.take(rows["fnmr"])
    first, second = people.first.take(rows["fmr"]), people.second.take(rows["fmr"])

    def ranked(name: str, same: Array | slice, others: Array | slice) -> RankedPairs:
        ends, scores = People(first[others], second[others], people.size), non_mated[others]
        return RankedPairs(name, mated[same], scores, len(scores), person[same], ends)

    places = {
        kind: rows_by_code(design.group.take(ordered), len(design.group_names))
        for kind, ordered in rows.items()
    }
    groups = list(map(ranked, design.group_names, places["fnmr"], places["fmr"]))

    @cache
    def strata(group: RankedPairs, kind: ErrorName) -> Array:
        """Of its pairs, the nearest to an error first. 0 stands for none."""
        return design.stratum.take(rows[kind].take(places[kind][groups.index(group)])) + 1

    def by_stratum(group: RankedPairs, kind: ErrorName, cut: float) -> ByStratum:
        codes, size = strata(group, kind), len(design.stratum_names) + 1
        counts = (np.bincount(codes[:top], minlength=size)[1:] for top in group.counts(kind, cut))
        return ByStratum(*counts)

    def threshold(cut: float) -> float | None:
        """As everywhere for a list, it is the lowest score that is accepted."""
        level = np.searchsorted(values, cut, "right")
        return float(values[level]) if level < len(values) else None

    no_score = float(values[0]) if placements.has_failures else -np.inf
    compared = {
        group.name: 1
        - (group.false_non_matches(no_score) + group.negatives - group.false_matches(no_score))
        / pairs
        for group in groups
        if (pairs := len(group.mated) + group.negatives)
    }
    present = [group for group in groups if group.name in compared]
    everyone = ranked("", slice(None), slice(None))
    return RankedSystem(everyone, present, threshold, by_stratum, no_score, compared)
