"""Every pair of a set of images, with the counts that double precision would give.

All positive pairs are scored exactly. Of the negative ones, only the tail is known.
"""

from dataclasses import dataclass

import numpy as np

from .arrays import Array, positions_within, rows_by_code
from .matcher import DECIMALS, Matcher
from .population import Population, negative_pairs
from .ranked import RankedPairs, RankedSystem
from .tail import Pairs, Tail

_SAFELY_BELOW = 0.01  # a score that has only single precision
_MANY_PHOTOS = 8  # from here, one matrix product for a person is faster than a list of pairs
# A threshold lies this far above its cut, so that other software's rounding gives the same counts.
_CLEARANCE = 10.0**-DECIMALS


@dataclass(frozen=True, eq=False)
class EveryPair:
    population: Population
    genuine: Pairs  # lowest first
    impostor: Pairs  # the tail, highest first
    ranked: RankedSystem

    def false_matches(self, cut: float) -> Pairs:
        return self.impostor.only(slice(self.ranked.everyone.matches(cut)))

    def misses(self, cut: float) -> Pairs:
        return self.genuine.only(slice(self.ranked.everyone.misses(cut)))


def cut_below(threshold: float) -> float:
    return float(np.nextafter(threshold, -np.inf))


def _positive_pairs(matcher: Matcher, population: Population, works: Array) -> Pairs:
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
        own = images[image_ends[person] - photos[person] : image_ends[person]]
        scores[pair_ends[person] - sizes[person] : pair_ends[person]] = matcher.scores_among(own)
    scores[~(works[first] & works[second])] = -np.inf
    return Pairs(first, second, scores).only(np.argsort(scores))


def _ranked(population: Population, genuine: Pairs, tail: Pairs) -> list[RankedPairs]:
    """Everyone's, and then each group's."""
    # Every kept pair holds its people twice, overall and in its group.
    person = population.person.astype(np.min_scalar_type(len(population.photos)))
    size = len(population.group_names)

    def of(name: str | None, same: Pairs, others: Pairs, photos: Array) -> RankedPairs:
        positives = same.scores, person[same.first]
        negatives = others.scores, person[others.first], person[others.second]
        return RankedPairs(name, *positives, *negatives, negative_pairs(photos), photos)

    by_group = (
        rows_by_code(population.pair_groups(own.first, own.second), size) for own in (genuine, tail)
    )
    groups = zip(population.group_names, population.group_photos, *by_group, strict=True)
    return [
        of(None, genuine, tail, population.photos),
        *(of(name, genuine.only(a), tail.only(b), photos) for name, photos, a, b in groups),
    ]


def every_pair(matcher: Matcher, population: Population, works: Array, swept: Tail) -> EveryPair:
    """`works` is false for the images that failed."""
    tail, genuine = swept.pairs, _positive_pairs(matcher, population, works)

    def above(cut: float) -> float:
        if cut == -np.inf:  # so many images failed that all the others may be accepted
            scores = np.concatenate([tail.scores, genuine.scores])
            lowest = float(scores[np.isfinite(scores)].min())
            score = lowest - _SAFELY_BELOW * max(abs(lowest), 1)
        else:
            score = cut + _CLEARANCE * (-cut if matcher.is_distance else 1)
            score = max(score, float(np.nextafter(cut, np.inf)))
        return -score if matcher.is_distance else score

    everyone, *groups = _ranked(population, genuine, tail)
    return EveryPair(
        population, genuine, tail, RankedSystem(everyone, groups, above, swept.is_whole)
    )
