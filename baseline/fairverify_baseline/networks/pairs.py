"""From embeddings to pair scores."""

import numpy as np

from fairverify.io.template import Template
from fairverify.metrics.arrays import Array

# A block's vectors, and the tile of images that it draws on, stay in the processor's caches.
_BLOCK_VALUES, _TILE_VALUES = 1 << 16, 1 << 20


def pair_scores(units: Array, template: Template) -> Array:
    """Cosines. A pair with an unreadable image gets the median, which favours neither class.

    In single precision: it is all that a network gives, and `Matcher`'s doubles take longer.
    """
    step, tile = (max(size // units.shape[1], 1) for size in (_BLOCK_VALUES, _TILE_VALUES))
    order = np.argsort((template.second // tile).astype(np.int64) * len(units) + template.first)
    first, second = template.first[order], template.second[order]
    dots, scores = np.empty((len(order), 1, 1), units.dtype), np.empty(len(order))
    for start in range(0, len(order), step):
        rows = slice(start, start + step)
        a, b = units.take(first[rows], axis=0), units.take(second[rows], axis=0)
        np.matmul(a[:, None, :], b[:, :, None], out=dots[rows])
    scores[order] = dots.ravel()
    readable = np.asarray(units.any(axis=1))
    known = readable[template.first] & readable[template.second]
    if not known.all():
        scores[~known] = np.median(scores[known]) if known.any() else 0
    # Nine decimals keep what float32 knows, and are shorter and faster to write.
    return scores.round(9)
