"""The highest-scoring negative pairs of a set of images.

They are swept in single precision. Those that lie near a threshold are then scored again, exactly,
so that every count is the one that double precision would give.
"""

from array import array
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple, NoReturn

import numpy as np

from ...errors import FairverifyError
from ..arrays import Array, rows_by_code
from ..matcher import Matcher, Rough
from ..ranked import ShortTailError, allowed_matches, can_show
from .population import Population
from .tiles import Sweep, floor_for, sampled_products

MOST_MATCHES = 50_000_000  # the false matches that a threshold may allow
_MOST_KEPT = 2 * MOST_MATCHES
_SPARE_PAIRS = 2000


class ScoredPairs(NamedTuple):
    first: Array  # images
    second: Array
    scores: Array

    def only(self, rows: Array | slice) -> "ScoredPairs":
        return ScoredPairs(self.first[rows], self.second[rows], self.scores[rows])


def _refuse_long_tail() -> NoReturn:
    raise FairverifyError(
        f"Over {_MOST_KEPT:,} pairs of different people score above the threshold or too near it "
        "to tell, which is more than can be kept. Give a lower --fmr or a stricter --threshold, "
        "and check that the vectors are not nearly all alike."
    )


def _swept(
    rough: Rough, person: Array, floor: float, sweep: Sweep, advance: Callable[[float], object]
) -> ScoredPairs:
    # They grow in place. The memory of many small parts would not go back to the system.
    columns = [array(code) for code in "iif"]
    for hits in sweep(rough, floor):
        is_kept = (hits.first < hits.second) & (person[hits.first] != person[hits.second])
        for column, values in zip(columns, hits[:3], strict=True):
            column.frombytes(values[is_kept].astype(column.typecode).tobytes())
        if len(columns[0]) > _MOST_KEPT:
            _refuse_long_tail()
        advance(hits.share)
    first, second, products = (np.frombuffer(column, column.typecode) for column in columns)
    return ScoredPairs(first, second, rough.scores(products))


def _floor(
    rough: Rough, person: Array, wanted: float, threshold: float | None, negatives: int
) -> float:
    """A product below which no pair is needed."""
    sample = sampled_products(rough, person)
    floor = floor_for(sample, wanted / max(negatives, 1))
    if threshold is not None:
        floor = min(floor, float(rough.products(threshold)))
    floor -= 4 * rough.error
    if len(sample) and np.mean(sample >= floor) * negatives > _MOST_KEPT:
        _refuse_long_tail()
    return floor


def _rough_cuts(
    tail: ScoredPairs, population: Population, scored: Population, targets: Sequence[float]
) -> list[float]:
    """Of each operating point, and of each every-group threshold that exists."""

    def cuts(scores: Array, negatives: int) -> Array:
        places = len(scores) - 1 - allowed_matches(negatives * np.array(targets), 1).astype(int)
        if (places < 0).all():
            return np.full(len(targets), -np.inf)
        ordered = np.partition(scores, places[places >= 0])
        return np.where(places >= 0, ordered[places.clip(0)], -np.inf)

    sizes = scored.group_negatives
    members = rows_by_code(population.pair_groups(tail.first, tail.second), len(sizes))
    by_group = [cuts(tail.scores[rows], size) for rows, size in zip(members, sizes, strict=True)]
    wanted = cuts(tail.scores, scored.negatives).tolist()
    for place, target in enumerate(targets):
        if can_show(max(population.group_negatives, default=0), target):
            wanted.append(max(row[place] for row in by_group))
    return wanted


def _settle(tail: ScoredPairs, cuts: list[float], rough: Rough, matcher: Matcher) -> None:
    """Give the pairs near each cut their exact scores. The true cut is then one of them."""
    is_near = np.zeros(len(tail.scores), bool)
    for low, high in map(rough.around, cuts):
        is_near |= (tail.scores >= low) & (tail.scores <= high)
    is_near[:: max(len(is_near) // 1000, 1)] = True  # to check the device's arithmetic
    near = tail.only(is_near)
    exact = matcher.scores(near.first, near.second)
    if (np.abs(rough.products(exact) - rough.products(near.scores)) > rough.error).any():
        raise FairverifyError(
            "The matrix products are less exact than single precision, so the counts could be "
            "wrong. Switch off TF32 in torch, or use the CPU."
        )
    tail.scores[is_near] = exact


def find_tail(
    matcher: Matcher,
    population: Population,
    works: Array,
    targets: Sequence[float],
    threshold: float | None,
    room: float,
    sweep: Sweep,
    advance: Callable[[float], object],
) -> tuple[ScoredPairs, Rough]:
    """Highest first, and how rough the scores are.

    Counts are exact at each target's thresholds, and at `threshold`. `works` is false for the
    images that failed. The tail is `room` times as long as the loosest target needs, and `advance`
    is told each share of the sweep that is done.
    """
    images, scored = np.flatnonzero(works).astype(np.int32), population.only(works)
    rough, person, negatives = matcher.rough(images), scored.person, scored.negatives
    wanted = room * (max(targets) * negatives + _SPARE_PAIRS)
    floor = _floor(rough, person, wanted, threshold, negatives)
    tail = _swept(rough, person, floor, sweep, advance)
    for end in tail.first, tail.second:
        end[:] = images[end]
    rough = replace(rough, vectors=np.empty(0))
    return settled(tail, rough, floor, matcher, population, works, targets, threshold), rough


def settled(
    tail: ScoredPairs,
    rough: Rough,
    floor: float,
    matcher: Matcher,
    population: Population,
    works: Array,
    targets: Sequence[float],
    threshold: float | None,
) -> ScoredPairs:
    """Of all the non-mated pairs whose rough products reach `floor`: `find_tail`'s result."""
    scored = population.only(works)
    cuts = _rough_cuts(tail, population, scored, targets)
    if len(tail.scores) < scored.negatives and rough.products(min(cuts)) < floor + 3 * rough.error:
        raise ShortTailError
    _settle(tail, cuts if threshold is None else [*cuts, threshold], rough, matcher)
    order = np.argsort(tail.scores)[::-1]
    for column in tail:  # in place, since a long tail is most of the memory in use
        column[:] = column[order]
    return tail
