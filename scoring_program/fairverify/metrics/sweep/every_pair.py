"""Every pair of a set of images, with the counts that double precision would give.

All positive pairs are scored exactly. Of the negative ones, only the tail is known.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Array, positions_within, rank_within, rows_by_code, unordered_key
from ..design import People
from ..matcher import DECIMALS, Matcher, Rough
from ..ranked import ByStratum, RankedPairs, RankedSystem, negative_pairs, positive_pairs
from ..shapes import ErrorName
from .population import Population
from .tail import ScoredPairs, settled

_MANY_PHOTOS = 8  # from here, one matrix product for a person is faster than a list of pairs
# A threshold lies this far above its cut, so that other software's rounding gives the same counts.
_CLEARANCE = 10.0**-DECIMALS
_SHELVED_TOP = 100_000  # pairs
_SAMPLE = 800  # images of a group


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
    rough: Rough  # for its error alone
    mated: ScoredPairs  # lowest first
    non_mated: ScoredPairs  # the tail, highest first
    everyone: RankedPairs
    groups: list[RankedPairs]
    whole_tail: Callable[[], ScoredPairs] | None = None  # reads it back, after `shelved`

    def shelved(self, whole_tail: Callable[[], ScoredPairs] | None) -> "EveryPair":
        """For `only` and for the search of labels. Just the top of the tail stays in memory."""
        top = ScoredPairs(*(column[:_SHELVED_TOP].copy() for column in self.non_mated))
        person = self.population.person
        people = People(person[top.first], person[top.second], self.everyone.people.size)
        everyone = replace(self.everyone, non_mated=top.scores, people=people)
        return replace(self, non_mated=top, everyone=everyone, groups=[], whole_tail=whole_tail)

    def errors(self, kind: ErrorName, cut: float) -> ScoredPairs:
        errors, _ = self.everyone.counts(kind, cut)
        return (self.non_mated if kind == "fmr" else self.mated).only(slice(errors))

    def only(
        self, images: Array, population: Population, targets: list[float], threshold: float | None
    ) -> "EveryPair":
        """Of some of the images, with no new sweep. Their people may have been merged."""
        place, works = np.full(len(self.works), -1, np.int32), self.works[images]
        place[images], matcher, person = (
            np.arange(len(images)),
            self.matcher.only(images),
            population.person,
        )

        def left(pairs: ScoredPairs, are_mated: bool) -> ScoredPairs:
            first, second = place[pairs.first], place[pairs.second]
            stays = (first >= 0) & (second >= 0) & ((person[first] == person[second]) == are_mated)
            return ScoredPairs(first, second, pairs.scores).only(stays)

        tail = self.whole_tail() if self.whole_tail else self.non_mated
        floor = float(self.rough.products(tail.scores.min(initial=np.inf)))
        tail, mated = left(tail, False), left(self.mated, True)
        tail = settled(tail, self.rough, floor, matcher, population, works, targets, threshold)
        is_whole = len(mated.scores) == positive_pairs(population.photos)
        return every_pair(matcher, population, works, tail, self.rough, mated if is_whole else None)

    def threshold(self, cut: float) -> float:
        is_distance = self.matcher.is_distance
        clear = cut + _CLEARANCE * (-cut if is_distance else 1)
        score = float(np.fmax(clear, np.nextafter(cut, np.inf)))
        return -score if is_distance else score

    def _exact(self, cuts: Array) -> Array:
        """A rough cut would part the pairs that tie with it."""
        exact, is_score, tail = cuts.copy(), np.isfinite(cuts), self.non_mated.only(np.s_[::-1])
        pairs = tail.only(np.searchsorted(tail.scores, cuts[is_score]))
        exact[is_score] = self.matcher.scores(pairs.first, pairs.second)
        return exact

    def _recount(self, cut: float) -> list[int]:
        tail, names = self.non_mated, self.population.group_names
        low, high = self.rough.around(cut)
        sure, near = map(self.everyone.false_matches, (high, low))
        unsure = tail.only(slice(sure, near))
        lowest = self.threshold(cut) * (-1 if self.matcher.is_distance else 1)
        matches = unsure.only(self.matcher.scores(unsure.first, unsure.second) >= lowest)
        codes = self.population.pair_groups(matches.first, matches.second)
        more = np.bincount(codes[codes >= 0], minlength=len(names)).tolist()
        return [group.false_matches(high) + n for group, n in zip(self.groups, more, strict=True)]

    def _sample(self, group: RankedPairs) -> RankedPairs:
        """As many people as may be, with equal shares of the images."""
        population = self.population
        images = np.flatnonzero((population.group == self.groups.index(group)) & self.works)
        images = np.random.default_rng(0).permutation(images)
        images = images[np.argsort(rank_within(population.person[images]), kind="stable")[:_SAMPLE]]
        person = population.person[images]
        first, second = (person[end] for end in np.triu_indices(len(images), 1))
        scores, rows = self.matcher.scores_among(images), np.flatnonzero(first != second)
        rows = rows[np.argsort(-scores[rows])]
        people = People(first[rows], second[rows], len(population.photos))
        photos = np.bincount(person, minlength=people.size)
        return replace(
            group, non_mated=scores[rows], negatives=len(rows), people=people, photos=photos
        )

    def _by_stratum(self, group: RankedPairs, kind: ErrorName, cut: float) -> ByStratum:
        """A group's errors and its pairs, under each two conditions."""
        population = self.population
        codes, size = population.conditions.codes, len(population.conditions.labels)
        is_member = (population.group == population.group_names.index(group.name)) & (codes >= 0)

        def counted(listed: ScoredPairs) -> Array:
            inside = listed.only(is_member[listed.first] & is_member[listed.second])
            strata = unordered_key(codes[inside.first], codes[inside.second], size)
            return np.bincount(strata, minlength=size**2)

        images = np.bincount(codes[is_member & self.works], minlength=size)
        every = np.triu(np.outer(images, images), 1) + np.diag(images * (images - 1) // 2)
        errors = counted(self.errors(kind, cut))
        if kind == "fnmr":
            return ByStratum(errors, counted(self.mated))
        scored = self.mated.only(np.isfinite(self.mated.scores))
        return ByStratum(errors, every.ravel() - counted(scored))

    @property
    def ranked(self) -> RankedSystem:
        """Not cached: it refers to this object, and a cycle would keep a long tail in memory."""
        population, works = self.population, self.works
        failed = population.images_by_group(~works) / population.images_by_group()
        rates = {self.everyone: float(np.mean(~works))}
        rates.update(zip(self.groups, failed.tolist(), strict=True))
        return RankedSystem(
            self.everyone,
            self.groups,
            self.threshold,
            self._by_stratum,
            no_score=-np.inf,
            failure_rates={} if works.all() else rates,
            is_whole=len(self.non_mated.scores) == self.everyone.negatives,
            is_distance=self.matcher.is_distance,
            exact=self._exact,
            sample=self._sample,
            recount=self._recount,
        )


def every_pair(
    matcher: Matcher,
    population: Population,
    works: Array,
    tail: ScoredPairs,
    rough: Rough,
    mated: ScoredPairs | None = None,
) -> EveryPair:
    mated = mated or _mated_pairs(matcher, population, works)
    # Every kept pair holds its people twice, overall and in its group.
    person = population.person.astype(np.min_scalar_type(len(population.photos)))
    size, scored = len(population.group_names), population.only(works)

    def of(
        name: str, same: ScoredPairs, others: ScoredPairs, photos: Array, attempts: int
    ) -> RankedPairs:
        people = People(person[others.first], person[others.second], len(photos))
        scores, negatives = (same.scores, others.scores), negative_pairs(photos)
        return RankedPairs(
            name, *scores, negatives, person[same.first], people, photos, attempts - negatives
        )

    same, others = (
        map(side.only, rows_by_code(population.pair_groups(side.first, side.second), size))
        for side in (mated, tail)
    )
    everyone = of("", mated, tail, scored.photos, population.negatives)
    sizes = scored.group_photos, population.group_negatives
    groups = list(map(of, population.group_names, same, others, *sizes))
    return EveryPair(population, works, matcher, rough, mated, tail, everyone, groups)
