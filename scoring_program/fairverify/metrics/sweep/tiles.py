"""The matrix of all pairs, a tile at a time. Only the products above a floor are kept."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias

import numpy as np

from ..arrays import Array
from ..matcher import Rough

# A tile of products is searched while it is still in the processor's cache.
_ROWS, _COLUMNS = 1024, 2048
_SAMPLE, _LEAST_SAMPLED = 2048, 30


class Hits(NamedTuple):
    """Of one tile. A tile on the diagonal also has pairs whose `first` is not the lower."""

    first: Array
    second: Array
    products: Array
    share: float  # of the whole sweep


Sweep: TypeAlias = Callable[[Rough, float], Iterator[Hits]]


def tiles(size: int, rows: int, columns: int) -> list[tuple[slice, slice, float]]:
    """They cover the upper triangle. Each comes with its share of the work."""
    blocks = [
        (slice(top, min(top + rows, size)), slice(left, min(left + columns, size)))
        for top in range(0, size, rows)
        for left in range(top, size, columns)
    ]
    areas = [(down.stop - down.start) * (across.stop - across.start) for down, across in blocks]
    total = sum(areas)
    return [(*tile, area / total) for tile, area in zip(blocks, areas, strict=True)]


def sweep_on_cpu(rough: Rough, floor: float) -> Iterator[Hits]:
    buffer = np.empty(_ROWS * _COLUMNS, np.float32)
    for down, across, share in tiles(len(rough.vectors), _ROWS, _COLUMNS):
        if across.start == down.start:
            left = rough.left(down)
        right = rough.vectors[across]
        tile = buffer[: len(left) * len(right)]
        np.matmul(left, right.T, out=tile.reshape(len(left), len(right)))
        places = np.flatnonzero(tile >= np.float32(floor))
        first, second = np.divmod(places, len(right))
        yield Hits(first + down.start, second + across.start, tile[places], share)


def sampled_products(rough: Rough, person: Array) -> Array:
    """Of the negative pairs among some images drawn by lot, highest first."""
    rows = np.random.default_rng(0).permutation(len(person))[:_SAMPLE]
    is_non_mated = np.triu(person[rows, None] != person[rows], 1)
    return np.sort((rough.left(rows) @ rough.vectors[rows].T)[is_non_mated])[::-1]


def floor_for(sample: Array, share: float) -> float:
    """About this share of the negative pairs lie above it."""
    place = max(int(share * len(sample)), _LEAST_SAMPLED)
    return float(sample[place]) if place < len(sample) else -np.inf
