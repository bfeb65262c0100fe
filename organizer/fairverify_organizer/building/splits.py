"""Dividing people between the splits."""

import numpy as np

from fairverify.metrics.arrays import Array


def split_people(
    subject: Array, group: Array, shares: tuple[float, ...], rng: np.random.Generator
) -> Array:
    """Each image's position in `shares`.

    Each group is divided on its own, evenly along its people's numbers of images. People with
    no group can be in no pair, so they all go to the first.
    """
    people = subject.max() + 1
    votes = np.zeros((people, group.max() + 1), int)
    np.add.at(votes, (subject[group >= 0], group[group >= 0]), 1)
    home, size = votes.argmax(axis=1), votes.max(axis=1)
    split = np.zeros(people, int)
    for code in range(votes.shape[1]):
        members = rng.permutation(np.flatnonzero((home == code) & (size > 0)))
        members = members[np.argsort(-size[members], kind="stable")]
        counts = np.rint(np.array(shares) / sum(shares) * len(members)).astype(int)
        if len(members) >= 5:  # a negative pair needs two people
            counts[1:] = np.maximum(counts[1:], 2)
        counts[0] = max(len(members) - counts[1:].sum(), 0)
        places = np.concatenate([(np.arange(n) + rng.random(n)) / max(n, 1) for n in counts])
        labels = np.repeat(np.arange(len(counts)), counts)
        split[members] = labels[np.argsort(places)][: len(members)]
    return split[subject]
