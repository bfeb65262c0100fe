"""Simulated people, pairs and verifiers, for the demo, the tests and the benchmarks.

`RandomState` is used because its streams never change between numpy releases.
"""

from dataclasses import dataclass

import numpy as np
from numpy.random import RandomState

from ..metric.arrays import Array, factorize, unordered_key
from ..metric.design import People


def simulate_images(people: int, rng: RandomState) -> dict[str, Array]:
    """Annotations with the 2020 challenge's columns. Men wear glasses more often."""
    subject = np.repeat(np.arange(people), rng.randint(5, 12, people))
    group = rng.choice(4, people, p=[0.34, 0.22, 0.26, 0.18])[subject]
    gender, skin = group // 2, group % 2

    def chance(share: float | Array) -> Array:
        return (rng.random_sample(len(subject)) < share).astype(int)

    return {
        "TEMPLATE_ID": rng.permutation(len(subject)) + 1,
        "SUBJECT_ID": subject + 1,
        "AGE": rng.choice(3, people, p=[0.3, 0.65, 0.05])[subject],
        "SKIN_COLOUR": skin,
        "GENDER": gender,
        "HEAD_POSE": chance(0.3),
        "SOURCE": chance(0.12),
        "GLASSES": chance(np.where(gender == 0, 0.25, 0.1)),
        "BOUNDING_BOX_SIZE": chance(0.92),
    }


def _partners(images: Array, key: Array, rng: RandomState) -> Array:
    """For each of `images`, a random image with the same key."""
    order = np.argsort(key, kind="stable")
    sizes = np.bincount(key)
    starts = np.cumsum(sizes) - sizes
    return order[starts[key[images]] + rng.randint(0, sizes[key[images]])]


def random_pairs(subject: Array, group: Array, pairs: int, rng: RandomState) -> tuple[Array, Array]:
    """Distinct same-group pairs, half of them positive, with every image equally likely."""
    usable = np.flatnonzero(group >= 0)
    subject, group = subject[usable], group[usable]
    _, person = factorize(subject.astype(np.int64) * (group.max() + 1) + group)
    chosen = []
    for positive, wanted in ((True, pairs // 2), (False, pairs - pairs // 2)):
        keys = np.empty(0, np.int64)
        for _ in range(40):
            first = rng.randint(0, len(usable), 2 * wanted)
            second = _partners(first, person if positive else group, rng)
            keep = (first != second) & ((subject[first] == subject[second]) == positive)
            keys = np.sort(np.append(keys, unordered_key(first[keep], second[keep], len(usable))))
            keys = keys[np.diff(keys, prepend=-1) > 0]
            if len(keys) >= wanted:
                break
        chosen.append(rng.permutation(keys)[:wanted])
    low, high = np.divmod(rng.permutation(np.concatenate(chosen)), len(usable))
    swap = rng.random_sample(len(low)) < 0.5
    return usable[np.where(swap, high, low)], usable[np.where(swap, low, high)]


@dataclass(frozen=True)
class Verifier:
    """Normal scores of variance 1, of which `person_share` comes from the people in the pair.

    A pair's handicap moves its score that far towards the other class.
    """

    separation: float = 2.5
    person_share: float = 0.25

    def scores(self, people: People, handicap: Array | float, rng: RandomState) -> Array:
        positive = people.first == people.second
        genuine, impostor = rng.standard_normal((2, people.size))
        shared = np.where(
            positive,
            genuine[people.first],
            (impostor[people.first] + impostor[people.second]) / np.sqrt(2),
        )
        noise = rng.standard_normal(len(positive))
        mean = np.where(positive, self.separation - handicap, handicap)
        return mean + np.sqrt(self.person_share) * shared + np.sqrt(1 - self.person_share) * noise
