"""How two vectors give a score: exactly, and roughly but fast.

A cosine less two offsets, and minus half a squared distance, are both a dot product less a number
for each image. So one matrix product in single precision serves both. Higher always means more
alike here, and a distance is negated.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .arrays import Array
from .cosines import BLOCK_VALUES, pair_dots, unit_rows

DECIMALS = 12  # of a cosine. Pairs that differ by rounding alone are then tied
_ROUNDING = 2.0**-24  # of single precision


@dataclass(frozen=True, eq=False)
class Rough:
    """Vectors in single precision, whose products rank the pairs nearly as their scores do."""

    vectors: Array  # with offsets, the last two columns are minus the offset, and 1
    has_offsets: bool
    error: float  # no product is further than this from the true one
    unit: float | None  # for distances: the length that the vectors were divided by

    def left(self, rows: slice | Array) -> Array:
        """These rows, for the left of a product with `vectors`."""
        block = self.vectors[rows]
        return np.hstack([block[:, :-2], block[:, :-3:-1]]) if self.has_offsets else block

    def scores(self, products: Array) -> Array:
        values = np.asarray(products, float)
        return values if self.unit is None else -self.unit * np.sqrt(np.maximum(-2 * values, 0))

    def products(self, scores: Array | float) -> Array:
        values = np.asarray(scores, float)
        return values if self.unit is None else values * np.abs(values / self.unit) / self.unit / 2

    def around(self, score: float) -> tuple[float, float]:
        """The rough scores that may be on either side of a threshold that is itself rough."""
        low, high = self.scores(self.products(score) + 2 * self.error * np.array([-1, 1]))
        return float(low), float(high)


@dataclass(frozen=True, eq=False)
class Matcher:
    vectors: Array
    rows: Array  # each image's row of them, so that they need not be copied
    offsets: Array | None  # for each image
    is_distance: bool

    @classmethod
    def of(cls, vectors: Array, rows: Array, offsets: Array | None, is_distance: bool) -> "Matcher":
        """The rows that are named must be finite and, for cosines, not all zeros."""
        if np.can_cast(vectors.dtype, np.float32):  # half the memory, and nothing lost
            vectors = np.ascontiguousarray(vectors, np.float32)
        elif is_distance:
            vectors = np.ascontiguousarray(vectors, float)
        else:
            vectors, rows = unit_rows(vectors.take(rows, axis=0)), np.arange(len(rows))
        return cls(vectors, rows, None if offsets is None else offsets.astype(float), is_distance)

    def only(self, images: Array) -> "Matcher":
        offsets = None if self.offsets is None else self.offsets[images]
        return replace(self, rows=self.rows[images], offsets=offsets)

    def _of(self, images: Array) -> Array:
        return self.vectors.take(self.rows[images], axis=0)

    @cached_property
    def _lengths(self) -> Array:
        return np.sqrt(np.einsum("ij,ij->i", self.vectors, self.vectors, dtype=float))[self.rows]

    def _from_dots(self, dots: Array, first: Array, second: Array) -> Array:
        cosines = dots / (self._lengths[first] * self._lengths[second])
        if self.offsets is not None:
            cosines -= self.offsets[first] + self.offsets[second]
        return cosines.round(DECIMALS)

    def scores(self, first: Array, second: Array) -> Array:
        """Of the listed pairs, in double precision."""
        sums = pair_dots(self.vectors, self.rows[first], self.rows[second], apart=self.is_distance)
        return -np.sqrt(sums) if self.is_distance else self._from_dots(sums, first, second)

    def scores_among(self, images: Array) -> Array:
        """Of all pairs of these images, in the order of `numpy.triu_indices`."""
        block = self._of(images).astype(float)
        if self.is_distance:
            from scipy.spatial.distance import pdist

            return -pdist(block)
        first, second = np.triu_indices(len(images), 1)
        return self._from_dots((block @ block.T)[first, second], images[first], images[second])

    def rough(self, images: Array) -> Rough:
        numbers, offsets, unit = self.vectors.shape[1], self.offsets, None
        has_offsets = self.is_distance or offsets is not None
        singles = np.ones((len(images), numbers + 2 * has_offsets), np.float32)
        step, largest_offset = max(BLOCK_VALUES // numbers, 1), 0.0
        parts = [slice(start, start + step) for start in range(0, len(images), step)]
        if self.is_distance:
            # About their centre the vectors are shortest, and so their rounding is least.
            centre = sum(self._of(images[part]).sum(axis=0, dtype=float) for part in parts)
            centre = centre / len(images)
            away = [np.linalg.norm(self._of(images[p]) - centre, axis=1).max() for p in parts]
            unit = float(max(away)) or 1.0
        for part in parts:
            block = self._of(images[part])
            if unit is None:
                block = block / self._lengths[images[part], None]
                taken = None if offsets is None else offsets[images[part]]
            else:
                block = (block - centre) / unit
                taken = np.einsum("ij,ij->i", block, block) / 2
            singles[part, :numbers] = block
            if taken is not None:
                singles[part, -2] = -taken
                largest_offset = max(largest_offset, float(np.abs(taken).max()))
        # The bound for any order of summation, with room for the rounding of the inputs.
        error = (numbers + 8) * _ROUNDING * (1 + 2 * largest_offset)
        return Rough(singles, has_offsets, error, unit)
