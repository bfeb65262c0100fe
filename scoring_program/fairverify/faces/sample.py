"""A sample of the photos, on which a model is tried before the rest are embedded."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from pathlib import Path

import numpy as np

from ..metrics.arrays import Array, rank_within
from .vectors import Photo

_MOST_OPENED = 512  # so that a folder with few faces is not searched twice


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
