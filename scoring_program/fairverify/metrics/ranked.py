"""One system's pairs in order of score, overall and by group.

A list of pairs and a sweep of every pair both end in this form, and all error rates start from
it. A *cut* is the highest score that is rejected.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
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


def positive_pairs(photos: Array) -> int:
    """From each person's number of images."""
    return int(photos @ (photos - 1)) // 2


def negative_pairs(photos: Array) -> int:
    return (int(photos.sum()) ** 2 - int(photos @ photos)) // 2


def cut_below(threshold: float) -> float:
    return float(np.nextafter(threshold, -np.inf))


class ShortTailError(Exception):
    """A threshold lies below the non-mated pairs that were kept. Sweep again, and keep more."""


@dataclass(frozen=True, eq=False)
class RankedPairs:
    """Of one group, or of everyone. A comparison that failed counts only if it is mated."""

    name: str
    mated: Array  # lowest first
    non_mated: Array  # highest first. A sweep keeps only the highest
    negatives: int  # how many non-mated pairs there are
    person: Array  # of each mated pair
    people: People  # of each non-mated pair that was kept
    photos: Array | None = None  # where every pair counts: each person's images here
    failed: int = 0  # the non-mated comparisons that gave no score

    def false_non_matches(self, cut: float) -> int:
        return int(np.searchsorted(self.mated, cut, "right"))

    def false_matches(self, cut: float) -> int:
        return len(self.non_mated) - int(np.searchsorted(self.non_mated[::-1], cut, "right"))

    def untied(self, top: int) -> int:
        """So many of the highest non-mated pairs, less those that tie with the next."""
        kept = len(self.non_mated)
        return self.false_matches(self.non_mated[top]) if top < kept else kept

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

    @property
    def attempts(self) -> int:
        """The non-mated pairs, failed or not. They are the same for every system."""
        return self.negatives + self.failed

    def without(self, is_gone: Array) -> "RankedPairs":
        """Less these people's non-mated pairs."""
        first, second = self._ends
        stays = ~(is_gone[first] | is_gone[second])
        photos = None if self.photos is None else self.photos * ~is_gone
        return replace(
            self,
            non_mated=self.non_mated[stays],
            negatives=int(stays.sum()) if photos is None else negative_pairs(photos),
            people=People(first[stays], second[stays], self.people.size),
            photos=photos,
        )

    def by_person(self, top: int, values: Array | None = None) -> Array:
        """How many of the `top` highest non-mated pairs each person is in, or their `values`."""
        first, second = (np.bincount(end[:top], values, self.people.size) for end in self._ends)
        return first + second

    def by_couple(self, top: int) -> Any:
        """The same for each two people, as the upper triangle of a sparse matrix."""
        from scipy.sparse import csr_matrix

        first, second = (end[:top] for end in self._ends)
        places = (pick(first, second).astype(np.int32) for pick in (np.minimum, np.maximum))
        # Narrow until the pairs are summed, since this is where memory peaks.
        counts = csr_matrix((np.ones(top, np.int32), tuple(places)), (self.people.size,) * 2)
        return counts.astype(float, copy=False)

    @property
    def _ends(self) -> tuple[Array, Array]:
        return self.people.first, self.people.second

    @cached_property
    def mated_by_person(self) -> Array:
        return np.bincount(self.person, minlength=self.people.size)

    @cached_property
    def pairs_by_person(self) -> Array:
        """`by_person` for all the non-mated pairs, kept or not."""
        if self.photos is None:
            return self.by_person(self.negatives).astype(float)
        return self.photos * float(self.photos.sum()) - self.photos.astype(float) ** 2

    @cached_property
    def _listed_couples(self) -> Any:
        return self.by_couple(self.negatives)

    @property
    def couples(self) -> int:
        """How many different two people the non-mated pairs show."""
        if self.photos is None:
            return self._listed_couples.nnz
        return negative_pairs(np.sign(self.photos))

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


@dataclass(frozen=True)
class Decisions:
    """ISO/IEC 19795's figures for a whole system, in which a failure is a rejection."""

    failure_to_acquire_rate: float
    far: float | None
    frr: float | None


@dataclass(frozen=True, eq=False)
class RankedSystem:
    everyone: RankedPairs
    groups: list[RankedPairs]
    threshold: Callable[[float], float | None]  # from a cut, as the user would write it
    by_stratum: Callable[[RankedPairs, ErrorName, float], ByStratum]  # of a group, at a cut
    no_score: float  # what a comparison that failed scores. No other is as low
    failure_rates: dict[RankedPairs, float]  # empty where nothing failed
    is_whole: bool = True  # every non-mated pair that has a score is in `everyone`
    is_distance: bool = False  # the scores are negated distances, and a threshold is not negated
    exact: Callable[[Array], Array] = np.asarray  # non-mated scores, where they were kept roughly
    # For a sweep, which keeps only a rough tail: some of a group's people with all their pairs,
    # and each group's exact false matches at a cut that the sweep did not foresee.
    sample: Callable[[RankedPairs], RankedPairs] | None = None
    recount: Callable[[float], list[int]] | None = None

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

    def decisions(self, pairs: RankedPairs, cut: float) -> Decisions | None:
        if not self.failure_rates:
            return None
        far = pairs.false_matches(cut) / pairs.attempts if pairs.attempts else None
        return Decisions(self.failure_rates[pairs], far, pairs.rate("fnmr", cut))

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
    failed, scored = np.split(rising[~is_mated], [placements.failed_negatives])
    rows = {"fnmr": rising[is_mated], "fmr": scored[::-1]}
    mated = np.repeat(values, placements.positives)
    non_mated = np.repeat(values, placements.negatives)[len(failed) :][::-1]
    person = people.first.take(rows["fnmr"])
    first, second = people.first.take(rows["fmr"]), people.second.take(rows["fmr"])

    def ranked(name: str, same: Array | slice, others: Array | slice, lost: Array) -> RankedPairs:
        ends, scores = People(first[others], second[others], people.size), non_mated[others]
        return RankedPairs(
            name, mated[same], scores, len(scores), person[same], ends, failed=len(lost)
        )

    places = {
        kind: rows_by_code(design.group.take(ordered), len(design.group_names))
        for kind, ordered in (rows | {"failed": failed}).items()
    }
    groups = list(map(ranked, design.group_names, *places.values()))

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
    present = [group for group in groups if len(group.mated) + group.attempts]
    everyone = ranked("", slice(None), slice(None), failed)
    failure_rates = {
        pairs: (pairs.false_non_matches(no_score) + pairs.failed)
        / (len(pairs.mated) + pairs.attempts)
        for pairs in (everyone, *present)
        if placements.has_failures
    }
    return RankedSystem(everyone, present, threshold, by_stratum, no_score, failure_rates)
