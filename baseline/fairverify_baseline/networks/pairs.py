"""From embeddings to pair scores."""

import numpy as np

from fairverify.inputs.template import Template
from fairverify.metric.arrays import Array, sort_keys

# A block's embeddings, and the tile of images that it draws on, stay in the processor's caches.
_BLOCK_VALUES = 1 << 16
_TILE_VALUES = 1 << 20


def pair_scores(vectors: Array, template: Template) -> Array:
    """Cosines. A pair with an unreadable image gets the median, which favours neither class."""
    step, tile = (max(size // vectors.shape[1], 1) for size in (_BLOCK_VALUES, _TILE_VALUES))
    _, order = sort_keys((template.second // tile).astype(np.int64) * len(vectors) + template.first)
    first, second = template.first[order], template.second[order]
    found = np.empty((len(order), 1, 1), vectors.dtype)
    for start in range(0, len(order), step):
        rows = slice(start, start + step)
        a, b = vectors.take(first[rows], axis=0), vectors.take(second[rows], axis=0)
        np.matmul(a[:, None, :], b[:, :, None], out=found[rows])
    scores = np.empty(len(order))
    scores[order] = found.ravel()
    readable = np.asarray(vectors.any(axis=1))
    known = readable[template.first] & readable[template.second]
    if not known.all():
        scores[~known] = np.median(scores[known]) if known.any() else 0
    # Nine decimals keep what float32 knows, and are shorter and faster to write.
    return scores.round(9)
