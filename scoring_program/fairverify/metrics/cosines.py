"""From vectors to pair scores, in blocks, so that memory does not grow with the pairs."""

from typing import Any

import numpy as np

from .arrays import Array

# A block's vectors, and the tile of images that it draws on, stay in the processor's caches.
_BLOCK_VALUES = 1 << 16
_TILE_VALUES = 1 << 20
_BLOCK_TEMPLATES = 256


def unit_rows(vectors: Array) -> Array:
    """Doubles of length 1. No row may be all zeros."""
    rows = vectors.astype(np.result_type(vectors, float))
    # Scaled first, since the squares of very large or small numbers would overflow or vanish.
    rows /= np.maximum(rows.max(axis=1), -rows.min(axis=1))[:, None]
    rows /= np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None]
    return rows.astype(float, copy=False)


def pair_cosines(units: Array, first: Array, second: Array) -> Array:
    step, tile = (max(size // units.shape[1], 1) for size in (_BLOCK_VALUES, _TILE_VALUES))
    order = np.argsort((second // tile).astype(np.int64) * len(units) + first)
    first, second = first[order], second[order]
    found = np.empty((len(order), 1, 1), units.dtype)
    for start in range(0, len(order), step):
        rows = slice(start, start + step)
        a, b = units.take(first[rows], axis=0), units.take(second[rows], axis=0)
        np.matmul(a[:, None, :], b[:, :, None], out=found[rows])
    scores = np.empty(len(order))
    scores[order] = found.ravel()
    return scores


def pool_by_media(template: Array, media: Array, image: Array) -> Any:
    """Sparse weights, templates by images. A video counts as one photo, however many its frames."""
    from scipy.sparse import csr_matrix

    keys, medium = np.unique(template * (media.max() + 1) + media, return_inverse=True)
    media_in = np.bincount(keys // (media.max() + 1))
    return csr_matrix((1 / np.bincount(medium)[medium] / media_in[template], (template, image)))


def pooled(weights: Any, vectors: Array, rows: Array, is_raw: bool) -> Array:
    """`weights` times `vectors[rows]`, which are made of length 1 unless `is_raw`."""
    found = np.empty((weights.shape[0], vectors.shape[1]))
    for start in range(0, len(found), _BLOCK_TEMPLATES):
        block = weights[start : start + _BLOCK_TEMPLATES]
        own = vectors[rows[images := np.unique(block.indices)]]
        own = own.astype(float) if is_raw else unit_rows(own)
        found[start : start + _BLOCK_TEMPLATES] = block[:, images] @ own
    return found
