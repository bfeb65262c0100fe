"""Vectors of length 1, the products of listed pairs, and the pooling of a template's images."""

from typing import Any

import numpy as np

from .arrays import Array

# A block's vectors, and the tile of images that it draws on, stay in the processor's caches.
BLOCK_VALUES, _TILE_VALUES = 1 << 16, 1 << 19
_BLOCK_TEMPLATES = 256


def unit_rows(vectors: Array) -> Array:
    """Doubles of length 1. No row may be all zeros."""
    rows = vectors.astype(np.result_type(vectors, float))
    # Scaled first, since the squares of very large or small numbers would overflow or vanish.
    rows /= np.maximum(rows.max(axis=1), -rows.min(axis=1))[:, None]
    rows /= np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None]
    return rows.astype(float, copy=False)


def pair_dots(
    vectors: Array, first: Array, second: Array, precision: Any = float, apart: bool = False
) -> Array:
    """Each pair's dot product or, if `apart`, its squared distance, in little memory."""
    step, tile = (max(size // vectors.shape[1], 1) for size in (BLOCK_VALUES, _TILE_VALUES))
    order = np.argsort((second // tile).astype(np.int64) * len(vectors) + first)
    first, second, sums = first[order], second[order], np.empty(len(order))
    for start in range(0, len(order), step):
        rows = slice(start, start + step)
        a, b = (vectors.take(end[rows], 0).astype(precision, copy=False) for end in (first, second))
        if apart:
            a = b = a - b
        sums[order[rows]] = (a[:, None, :] @ b[:, :, None]).ravel()
    return sums


def pool_by_media(template: Array, media: Array, image: Array) -> Any:
    """Sparse weights, templates by images. A video counts as one photo, however many its frames."""
    from scipy.sparse import csr_matrix

    keys, medium = np.unique(template * (media.max() + 1) + media, return_inverse=True)
    media_in = np.bincount(keys // (media.max() + 1))
    return csr_matrix((1 / np.bincount(medium)[medium] / media_in[template], (template, image)))


def pooled(weights: Any, vectors: Array, rows: Array, is_raw: bool) -> Array:
    """`weights` times `vectors[rows]`, which are made of length 1 unless `is_raw`."""
    sums = np.empty((weights.shape[0], vectors.shape[1]))
    for start in range(0, len(sums), _BLOCK_TEMPLATES):
        block = weights[start : start + _BLOCK_TEMPLATES]
        members = vectors[rows[images := np.unique(block.indices)]]
        members = members.astype(float) if is_raw else unit_rows(members)
        sums[start : start + _BLOCK_TEMPLATES] = block[:, images] @ members
    return sums
