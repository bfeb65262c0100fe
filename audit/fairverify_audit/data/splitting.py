"""The 80/10/10 split."""

import numpy as np

from fairverify.metrics.arrays import Array, factorize

SPLITS = ("train", "validation", "test")


def split_rows(cell: Array, person: Array, seed: int) -> Array:
    """Each row's split, with the test set equal over cells and nobody in two splits.

    A test person's images beyond their cell's quota are left out, and marked "".
    """
    _, cell = factorize(cell)
    sizes = np.bincount(cell)
    # A rare cell still leaves half its images for training.
    room = np.full(len(sizes), min(len(cell) // (10 * len(sizes)), sizes.min() // 2))
    validation = len(cell) // 10
    split = np.full(len(cell), "train", "U10")
    people = np.split(np.argsort(person, kind="stable"), np.cumsum(np.bincount(person))[:-1])
    for number in np.random.default_rng(seed).permutation(len(people)):
        rows = people[number]
        if room[cell[rows]].any():
            for row in rows:
                split[row] = "test" if room[cell[row]] else ""
                room[cell[row]] -= bool(room[cell[row]])
        elif validation > 0:
            split[rows], validation = "validation", validation - len(rows)
    if room.any():  # few people ran out before a quota did
        for code in range(len(sizes)):
            split[np.flatnonzero((split == "test") & (cell == code))[: room.max() - room[code]]] = (
                ""
            )
    return split
