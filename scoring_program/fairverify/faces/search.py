"""Finding how a model takes its pixels: each way is tried on a sample, and the worst drop out."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import astuple, dataclass, replace
from pathlib import Path
from typing import TypeAlias

import numpy as np

from ..io.provenance import ModelInput
from ..io.terminal import progress
from ..metrics.arrays import Array, rank_within
from ..metrics.cosines import unit_rows
from .d_prime import RECOGNISES, DPrimeLead, SamplePairs, views_of
from .models import SearchSpace
from .preprocessing import Preprocessing
from .vectors import Photo

ROUNDS = (8, 16, 32, 64, 128)  # photos
_ENOUGH_TO_CHECK = 32  # where the user's own way leads by then, no other is clearly better
# One-sided. The first is met by every preprocessing in every round, so it is the stricter.
_DROPS_OUT, _IS_WORSE = 0.005, 0.01
_SAME_VECTORS = 0.998  # a cosine
_Each: TypeAlias = dict[Preprocessing, Array]
_MOST_OPENED = 512  # so that a folder with few faces is not searched twice


@dataclass(frozen=True)
class Rival:
    """A preprocessing against the best one, when they were last compared."""

    feeding: Preprocessing
    photos: int
    behind: float | None  # in d-prime. None: the model gave no usable vectors
    error: float | None  # the standard error of that
    clearly_worse: bool


@dataclass(frozen=True)
class PreprocessingSearch:
    """Each preprocessing, on a sample of the photos."""

    photos: int
    people: int  # 0: none were known
    best: Preprocessing
    separation: float  # its d-prime
    telling: bool  # False: inconclusive, since even the best hardly tells these photos apart
    rivals: list[Rival]  # the nearest first. Some are left out: see docs/preprocessing.md

    @property
    def leaders(self) -> list[Preprocessing]:
        """The best, and those that are too close to it to call."""
        return [self.best, *(rival.feeding for rival in self.rivals if not rival.clearly_worse)]

    def beaten(self, pixels: Preprocessing) -> bool:
        return any(rival.clearly_worse and rival.feeding == pixels for rival in self.rivals)

    def describe(self, fed: ModelInput) -> str:
        people = f"{self.people} people" if self.people else "people who are not known"
        if self.telling:
            text = (
                f"On {self.photos} photos of {people}, the best way to feed it is {self.best}, "
                f"which sets matches {self.separation:.1f} deviations above strangers."
            )
        else:
            text = f"A trial on {self.photos} photos of {people} could not show how to feed it."
            if (fed.mean, fed.std, fed.bgr) != astuple(self.best):
                return text
            text += f" It is fed in the way that led, {self.best}."
        if not (self.rivals and (rival := self.rivals[0]).behind is not None):
            return text
        verdict = "clearly worse" if rival.clearly_worse else "too close to call"
        return (
            f"{text} The next, {rival.feeding}, is {rival.behind:.2f} behind (standard error "
            f"{rival.error:.2f}){f', which is {verdict}' * self.telling}."
        )


def sample_order(people: Array) -> Array:
    """People take turns, two photos at a time. RandomState draws the same in every numpy."""
    draws = np.random.RandomState(0)
    rows = draws.permutation(len(people))
    shuffled = people[rows]
    place = draws.permutation(people.max() + 1)[shuffled]
    is_alone = np.bincount(people)[shuffled] < 2
    return rows[np.lexsort((place, is_alone, rank_within(shuffled) // 2))]


class Sample:
    """The same photos always give the same sample. Each is cropped when it is first needed."""

    def __init__(
        self,
        photos: Sequence[tuple[Path, str]],
        crop: Callable[[Path], Photo],
        pool: Executor,
    ) -> None:
        """Each photo comes with its person. Only those with a sure face count."""
        paths, names = zip(*sorted(photos, key=lambda photo: photo[0].as_posix()), strict=True)
        codes: dict[str, int] = {}
        people = np.array([codes.setdefault(name, len(codes)) for name in names])
        self._waiting = [(paths[row], people[row]) for row in sample_order(people)[:_MOST_OPENED]]
        self._crop, self.pool = crop, pool
        self._crops: list[Array] = []
        self._people: list[int] = []

    def first(self, size: int, least: int = 0) -> tuple[list[Array], Array]:
        """That many crops, or all that there are, or none if under `least`; and their people."""
        if len(self._crops) + len(self._waiting) < least:
            return [], np.array([])
        while self._waiting and (more := size - len(self._crops)) > 0:
            paths, people = zip(*self._waiting[:more], strict=True)
            del self._waiting[:more]
            for photo, person in zip(self.pool.map(self._crop, paths), people, strict=True):
                if photo.status == "face" and photo.crop is not None:
                    self._crops.append(photo.crop)
                    self._people.append(person)
        size = size if len(self._crops) >= least else 0
        return self._crops[:size], np.array(self._people[:size])


def _distinct(vectors: dict[Preprocessing, list[Array]]) -> _Each:
    """A model may even out its input. Of the ways with one result, the first counts."""
    kept: _Each = {}
    for way, rows in vectors.items():
        units = np.array(rows)
        if not any(_agree(units[:, 0], other[:, 0]) for other in kept.values()):
            kept[way] = units
    return kept


def _agree(first: Array, second: Array) -> bool:
    # Less their mean, since a model with very wrong pixels gives much the same vector for all.
    a, b = first - first.mean(axis=0), second - second.mean(axis=0)
    return bool((a * b).sum() > _SAME_VECTORS * np.linalg.norm(a) * np.linalg.norm(b))


def _best(d_primes: _Each) -> Preprocessing:
    return max(d_primes, key=lambda way: d_primes[way][0])


def _as_the_graph_shows(d_primes: _Each, shown: Sequence[Preprocessing]) -> _Each:
    """Where the graph agrees with the leader, that rules out the other scalings."""
    agreed = {way: d_primes[way] for way in d_primes if replace(way, bgr=False) in shown}
    return agreed if _best(d_primes) in agreed else d_primes


def search_preprocessing(space: SearchSpace, sample: Sample) -> PreprocessingSearch | None:
    """None where the photos are too few, or no preprocessing gives usable vectors."""
    # The ways that are still in the search, with their vectors of the photos that have been seen.
    left: dict[Preprocessing, list[Array]] = {way: [] for way in space.possible}
    rivals, unusable, seen = list[Rival](), list[Preprocessing](), 0
    for size in ROUNDS:
        crops, people = sample.first(size, least=ROUNDS[0])
        if not crops:
            return None
        views, seen = list(map(views_of, crops[seen:])), len(crops)
        for way in progress(list(left), f"Trying each way to feed it, on {seen} photos"):
            outputs = np.array(list(sample.pool.map(space.network(way), views)))
            if np.isfinite(outputs).all() and outputs.any(axis=2).all():
                left[way] += map(unit_rows, outputs)
            else:  # half precision overflows on pixels that are far too large
                unusable.append(way)
                del left[way]
        if not (vectors := _distinct(left)):
            return None
        pairs = SamplePairs.of(people, list(vectors.values()))
        d_primes = {way: pairs.d_primes(units) for way, units in vectors.items()}
        is_last = size == ROUNDS[-1] or len(sample.first(size + 1)[0]) <= size
        if not space.chooses and size >= _ENOUGH_TO_CHECK:
            is_last |= _best(d_primes) == space.present
        if is_last:
            d_primes = _as_the_graph_shows(d_primes, space.shown)
        best = _best(d_primes)
        top = d_primes.pop(best)
        rivals = [rival for rival in rivals if rival.clearly_worse]
        for way, behind in d_primes.items():
            lead = DPrimeLead.of(top, behind)
            is_hopeless = bool(top[0] >= RECOGNISES and lead.value > top[0] / 2)
            is_worse = is_hopeless or lead.is_clear(_IS_WORSE if is_last else _DROPS_OUT)
            rivals.append(Rival(way, seen, lead.value, lead.error, is_worse))
            if is_worse:
                del left[way]
        if is_last or all(rival.clearly_worse for rival in rivals):
            break
    rivals.sort(key=lambda rival: (rival.clearly_worse, -rival.photos, rival.behind))
    rivals += [Rival(way, seen, None, None, True) for way in unusable]
    is_conclusive = bool(pairs.is_varied and top[0] >= RECOGNISES)
    return PreprocessingSearch(seen, pairs.people, best, float(top[0]), is_conclusive, rivals)
