"""From embeddings to pair scores."""

import numpy as np

from fairverify.io.template import Template
from fairverify.metrics.arrays import Array
from fairverify.metrics.matcher import Matcher


def pair_scores(vectors: Array, template: Template) -> Array:
    """Cosines. A pair with an unreadable image gets the median, which favours neither class."""
    readable = np.asarray(vectors.any(axis=1))
    known = readable[template.first] & readable[template.second]
    matcher = Matcher.of(vectors, np.arange(len(vectors)), None, False)
    with np.errstate(invalid="ignore"):  # an unreadable image's vector is all zeros
        scores = matcher.scores(template.first, template.second)
    if not known.all():
        scores[~known] = np.median(scores[known]) if known.any() else 0
    # Nine decimals keep what float32 knows, and are shorter and faster to write.
    return scores.round(9)
