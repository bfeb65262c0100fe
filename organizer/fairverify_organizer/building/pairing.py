"""One phase's pairs."""

import numpy as np

from fairverify.inputs.annotations import Annotations
from fairverify.metric.arrays import Array, factorize

from .negatives import choose_negatives
from .pool import Pool
from .positives import choose_positives


def choose_pairs(
    images: Annotations, chosen: Array, pairs: int, rng: np.random.Generator, leeway: float
) -> tuple[Array, Array]:
    """Up to `pairs` same-group pairs among the chosen images, half positive, in random order."""
    protocol = images.protocol
    group, kind = (
        images.classes(protocol.protected).codes,
        images.classes(protocol.legitimate).codes,
    )
    members = rng.permutation(np.flatnonzero(chosen & (group >= 0)))
    if not len(members):
        return members, members
    pool = Pool(
        factorize(images.subjects.codes[members])[1],
        group[members],
        kind[members] + 1,
        protocol.min_cell,
    )
    positives = choose_positives(pool, pairs // 2, rng)
    negatives = choose_negatives(pool, *positives, leeway, rng)
    if 0 < len(negatives[0]) < len(positives[0]):
        positives = choose_positives(pool, len(negatives[0]), rng)
    first, second = (np.concatenate(ends) for ends in zip(positives, negatives, strict=True))
    swap, order = rng.random(len(first)) < 0.5, rng.permutation(len(first))
    return members[np.where(swap, second, first)[order]], members[
        np.where(swap, first, second)[order]
    ]
