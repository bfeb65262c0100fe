"""Every pair of a set of images, with the counts that double precision would give.

All positive pairs are scored exactly. Of the negative ones, only the tail is known.
"""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array, positions_within, rows_by_code, unordered_key
from ..design import People
from ..matcher import DECIMALS, Matcher
from ..ranked import ByStratum, RankedPairs, RankedSystem
from ..shapes import ErrorName
from .population import Population, negative_pairs
from .tail import ScoredPairs

_SAFELY_BELOW = 0.01  # a score that has only single precision
_MANY_PHOTOS = 8  # from here, one matrix product for a person is faster than a list of pairs
# A threshold lies this far above its cut, so that other software's rounding gives the same counts.
_CLEARANCE = 10.0**-DECIMALS


def _mated_pairs(matcher: Matcher, population: Population, works: Array) -> ScoredPairs:
    images, photos = (
        np.argsort(population.person, kind="stable").astype(np.int32),
        population.photos,
    )
    later = np.repeat(photos, photos) - 1 - positions_within(photos)  # partners of each image
    places = np.repeat(np.arange(len(images)), later)
    first, second = images[places], images[places + 1 + positions_within(later)]
    sizes, scores = photos * (photos - 1) // 2, np.empty(len(first))
    few = np.repeat(photos < _MANY_PHOTOS, sizes)
    scores[few] = matcher.scores(first[few], second[few])
    image_ends, pair_ends = np.cumsum(photos), np.cumsum(sizes)
    for person in np.flatnonzero(photos >= _MANY_PHOTOS):
        members = images[image_ends[person] - photos[person] : image_ends[person]]
        scores[pair_ends[person] - sizes[person] : pair_ends[person]] = matcher.scores_among(
            members
        )
    scores[~(works[first] & works[second])] = -np.inf
    return ScoredPairs(first, second, scores).only(np.argsort(scores))


@dataclass(frozen=True, eq=False)
class EveryPair:
    population: Population
    works: Array  # false for the images that failed
    matcher: Matcher
    mated: ScoredPairs  # lowest first
    non_mated: ScoredPairs  # the tail, highest first
    everyone: RankedPairs
    groups: list[RankedPairs]

    def errors(self, kind: ErrorName, cut: float) -> ScoredPairs:
        errors, _ = self.everyone.counts(kind, cut)
        return (self.non_mated if kind == "fmr" else self.mated).only(slice(errors))

    def threshold(self, cut: float) -> float:
        is_distance = self.matcher.is_distance
        if cut == -np.inf:  # so many images failed that all the others may be accepted
            scores = np.concatenate([self.non_mated.scores, self.mated.scores])
            lowest = float(scores[np.isfinite(scores)].min())
            score = lowest - _SAFELY_BELOW * max(abs(lowest), 1)
        else:
            score = cut + _CLEARANCE * (-cut if is_distance else 1)
            score = max(score, float(np.nextafter(cut, np.inf)))
        return -score if is_distance else score

    def _exact(self, cuts: Array) -> Array:
        """A rough cut would part the pairs that tie with it."""
        exact, is_score, tail = cuts.copy(), np.isfinite(cuts), self.non_mated.only(np.s_[::-1])
        pairs = tail.only(np.searchsorted(tail.scores, cuts[is_score]))
        exact[is_score] = self.matcher.scores(pairs.first, pairs.second)
        return exact

    def _by_stratum(self, group: RankedPairs, kind: ErrorName, cut: float) -> ByStratum:
        """A group's errors and its pairs, under each two conditions."""
        population = self.population
        codes, size = population.conditions.codes, len(population.conditions.labels)
        is_member = (population.group == population.group_names.index(group.name)) & (codes >= 0)

        def counted(listed: ScoredPairs) -> Array:
            inside = listed.only(is_member[listed.first] & is_member[listed.second])
            strata = unordered_key(codes[inside.first], codes[inside.second], size)
            return np.bincount(strata, minlength=size**2)

        images = np.bincount(codes[is_member], minlength=size)
        every = np.triu(np.outer(images, images), 1) + np.diag(images * (images - 1) // 2)
        errors, mated = counted(self.errors(kind, cut)), counted(self.mated)
        return ByStratum(errors, every.ravel() - mated if kind == "fmr" else mated)

    @property
    def ranked(self) -> RankedSystem:
        """Not cached: it refers to this object, and a cycle would keep a long tail in memory."""
        population, works = self.population, self.works
        working = 1 - population.images_by_group(~works) / population.images_by_group()
        scored = negative_pairs(np.bincount(population.person[works]))
        return RankedSystem(
            self.everyone,
            self.groups,
            self.threshold,
            self._by_stratum,
            no_score=-np.inf,
            compared=dict(zip(population.group_names, (working**2).tolist(), strict=True)),
            is_whole=len(self.non_mated.scores) == scored,
            is_distance=self.matcher.is_distance,
            exact=self._exact,
        )


def every_pair(
    matcher: Matcher, population: Population, works: Array, tail: ScoredPairs
) -> EveryPair:
    mated = _mated_pairs(matcher, population, works)
    # Every kept pair holds its people twice, overall and in its group.
    person = population.person.astype(np.min_scalar_type(len(population.photos)))
    size = len(population.group_names)

    def of(name: str, same: ScoredPairs, others: ScoredPairs, photos: Array) -> RankedPairs:
        people = People(person[others.first], person[others.second], len(photos))
        scores = same.scores, others.scores
        return RankedPairs(
            name, *scores, negative_pairs(photos), person[same.first], people, photos
        )

    by_group = (
        rows_by_code(population.pair_groups(side.first, side.second), size)
        for side in (mated, tail)
    )
    members = zip(population.group_names, population.group_photos, *by_group, strict=True)
    everyone = of("", mated, tail, population.photos)
    groups = [of(name, mated.only(a), tail.only(b), photos) for name, photos, a, b in members]
    return EveryPair(population, works, matcher, mated, tail, everyone, groups)
