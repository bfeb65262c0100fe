"""Simulated people and verifiers, for the demo, the tests and the benchmarks.

`RandomState` is used because its streams never change between numpy releases.
"""

from dataclasses import dataclass

import numpy as np
from numpy.random import RandomState

from ..metrics.arrays import Array
from ..metrics.design import People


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
