"""The reserve's batches and pairs, chosen so that a run learns nothing of its comparisons.

A batch is what one run of an entry sees. It holds one image of a person at most, so there is
nothing to pool. Two people's images are compared only if neither's batch holds the other person,
so pushing a run's images apart moves none away from the person it will be compared with.
"""

from pathlib import Path

import numpy as np

from fairverify import FaultyReferenceError, Reference
from fairverify.io.annotations import Annotations
from fairverify.io.documents import check_format, read_json
from fairverify.io.outputs import write_json
from fairverify.io.paths import BATCHES, RESERVE
from fairverify.metrics.arrays import Array, rank_within
from fairverify.metrics.sampling import same_group_pairs

ENOUGH_PEOPLE = 100
_BATCHES = 12
_MOST_IMAGES = 8  # of one person. Someone who is in every batch could be compared with nobody
_CANDIDATES = 4  # for each pair that is wanted, since most are ruled out


def deal(images: Annotations, chosen: Array, rng: np.random.Generator) -> Array:
    """Each image's batch, or -1. At random, so that a batch's size says nothing of who is in it."""
    person = images.subjects.codes
    has_group = images.classes(images.protocol.protected).codes >= 0
    rows = rng.permutation(np.flatnonzero(chosen & has_group))
    rows = rows[rank_within(person[rows]) < _MOST_IMAGES]
    turns = rng.random((person.max() + 1, _BATCHES)).argsort(axis=1)
    batch = np.full(len(person), -1)
    batch[rows] = turns[person[rows], rank_within(person[rows])]
    return batch


def dealt_pairs(images: Annotations, batch: Array, most: int, rng: np.random.Generator) -> Array:
    """The two sides of up to `most` same-group pairs."""
    person, is_dealt = images.subjects.codes, batch >= 0
    group = np.where(is_dealt, images.classes(images.protocol.protected).codes, -1)
    first, second = same_group_pairs(person, group, _CANDIDATES * most, rng)
    holds = np.zeros((_BATCHES, person.max() + 1), bool)
    holds[batch[is_dealt], person[is_dealt]] = True
    has_met = holds[batch[first], person[second]] | holds[batch[second], person[first]]
    rows = rng.permutation(np.flatnonzero((person[first] == person[second]) | ~has_met))
    return np.stack([first, second])[:, rows[:most]]


def write_batches(folder: Path, reference: Reference, batch: Array) -> None:
    batches = {reference.images.ids[row]: int(batch[row]) + 1 for row in reference.template.used}
    write_json(folder / BATCHES, {"format": 1, "batches": batches})


def read_batches(folder: Path, reference: Reference) -> Array | None:
    """Each image's batch, from 1. None for any reference but a kit's reserve."""
    if not ((path := folder / BATCHES).exists() or folder.match(f"private/{RESERVE}")):
        return None
    check_format(document := read_json(path), path, FaultyReferenceError)
    try:
        return np.array([document["batches"][image] for image in reference.images.ids], int)
    except (KeyError, TypeError, ValueError):
        raise FaultyReferenceError(
            f"{path} does not give each image's batch. Restore the file that `build` wrote."
        ) from None
