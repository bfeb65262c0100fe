"""Pairs that a reference does not list, but whose vectors look like one person's."""

import numpy as np

from ..io.embeddings import Embeddings
from ..io.reference import Reference
from ..io.terminal import progress
from ..metrics.arrays import Array, unordered_key
from ..metrics.cosines import unit_rows

MOST_IMAGES = 100_000
_COUPLES, _IMAGES_EACH, _BLOCK = 300, 10, 512


def unlisted_pairs(vectors: Embeddings, reference: Reference) -> tuple[Array, Array]:
    """Pairs between the people whose nearest images are the most alike.

    The nearest pair alone is the luckiest of many, so those people's other pairs come too.
    """
    pairs = reference.template
    used = pairs.used
    units = unit_rows(vectors.select([pairs.ids[code] for code in used]).vectors).astype(np.float32)
    person = reference.images.subjects.codes[used]
    nearest, closeness = np.empty(len(used), int), np.empty(len(used))
    for start in progress(range(0, len(used), _BLOCK), "Searching"):
        rows = slice(start, start + _BLOCK)
        cosines = units[rows] @ units.T
        cosines[person[rows, None] == person] = -2
        nearest[rows], closeness[rows] = cosines.argmax(axis=1), cosines.max(axis=1)
    candidates, couples = [], set[frozenset[int]]()
    for row in np.argsort(-closeness, kind="stable"):
        if len(couples) == _COUPLES:
            break
        candidates.append((row, nearest[row]))
        if (couple := frozenset(person[[row, nearest[row]]].tolist())) not in couples:
            couples.add(couple)
            members, other = (
                np.flatnonzero(person == person[end])[:_IMAGES_EACH] for end in candidates[-1]
            )
            candidates += [(a, b) for a in members for b in other]
    first, second = used[np.array(candidates).T]
    keys, places = np.unique(unordered_key(first, second, len(pairs.ids)), return_index=True)
    new = places[~np.isin(keys, unordered_key(pairs.first, pairs.second, len(pairs.ids)))]
    return first[new], second[new]
