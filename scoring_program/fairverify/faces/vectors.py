"""The one way from faces to vectors: for `embed`, the baseline's training and the audit."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import TypeAlias, TypeVar

import numpy as np

from ..errors import FairverifyError
from ..labels.pixels import photo_threads
from ..metrics.arrays import Array
from ..metrics.cosines import unit_rows
from .cropping import Status

T = TypeVar("T")
# From a batch of square crops, as RGB bytes with the channels last, to a row of numbers for each.
Network: TypeAlias = Callable[[Array], Array]
_WAITING = 512  # batches that are handed to the workers at once


@dataclass(frozen=True)
class Photo:
    """On its way through, a photo's crop gives way to its vector. One that is lost has neither."""

    name: str  # for messages
    status: Status
    crop: Array | None = None
    vector: Array | None = None
    key: str = ""  # under which a journal keeps its vector


@dataclass(frozen=True)
class Pipeline:
    network: Network
    mirror: bool  # add each face's mirror image
    advice: str  # for a network that gives no usable vector
    batch: int = 1  # with 1, a photo's vector cannot depend on the others, even by rounding
    workers: int = 0  # threads. With 0, the caller's does the work

    def _units(self, crops: Array, names: list[str]) -> Array:
        vectors = self.network(crops)
        is_usable = np.isfinite(vectors).all(axis=1) & vectors.any(axis=1)
        if not is_usable.all():
            raise FairverifyError(
                f"The model gives NaN, infinity or only zeros for {names[is_usable.argmin()]}. "
                + self.advice
            )
        return unit_rows(vectors)

    def _embed(self, photos: list[Photo]) -> list[Photo]:
        crops = {row: photo.crop for row, photo in enumerate(photos) if photo.crop is not None}
        if not crops:
            return photos
        pixels, names = np.stack(list(crops.values())), [photos[row].name for row in crops]
        summed = self._units(pixels, names)
        if self.mirror:
            summed += self._units(pixels[:, :, ::-1], names)
        for row, vector in zip(crops, unit_rows(summed).astype(np.float32), strict=True):
            photos[row] = replace(photos[row], crop=None, vector=vector)
        return photos

    def run(self, items: Sequence[T], load: Callable[[T], Photo]) -> Iterator[Photo]:
        """Each item's photo, in order, with a unit vector if `load` gave it a crop."""

        def work(batch: Sequence[T]) -> list[Photo]:
            return self._embed(list(map(load, batch)))

        batches = [items[start : start + self.batch] for start in range(0, len(items), self.batch)]
        if not self.workers:
            yield from chain.from_iterable(map(work, batches))
            return
        with photo_threads(self.workers) as pool:
            for start in range(0, len(batches), _WAITING):
                yield from chain.from_iterable(pool.map(work, batches[start : start + _WAITING]))
