"""How well a sample's vectors tell people apart, and how sure a difference in that is.

D-prime is here the mean cosine of mated pairs, less that of non-mated ones, in the standard
deviations of the non-mated. A photo and its mirror image are so alike under any preprocessing that
they say little. So each photo is paired with two damaged copies, which a model recognises best
with the preprocessing that it was trained on.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from ..metrics.arrays import Array

VIEWS = 3
RECOGNISES = 2.0  # a d-prime under this is hardly face recognition
_TURN, _BLURRED_SIDE, _EYES = 12, 20, (40 / 112, 62 / 112)
_LEAST_PEOPLE = 4
_ALIKE = 0.3  # non-mated cosines hardly ever lie this far above 0, or above their median
_MOST_ALIKE = 0.1  # of the pairs, as among ten people


def views_of(crop: Array) -> Array:
    """The crop; a turned and blurred mirror image; and a mirror image with the eyes covered."""
    import cv2

    size = len(crop)
    turn = cv2.getRotationMatrix2D((size / 2, size / 2), _TURN, 1)
    turned = cv2.warpAffine(crop, turn, (size, size), borderMode=cv2.BORDER_REFLECT)
    small = cv2.resize(turned, (_BLURRED_SIDE, _BLURRED_SIDE), interpolation=cv2.INTER_AREA)
    covered = crop.copy()
    covered[round(_EYES[0] * size) : round(_EYES[1] * size)] = crop.mean(axis=(0, 1))
    return np.stack([crop, cv2.resize(small, (size, size))[:, ::-1], covered[:, ::-1]])


def _d_primes(cosines: Array, same: Array, apart: Array, kept: Array) -> Array:
    """One for each row of `kept`, which marks the photos that count."""

    def mean(values: Array, pairs: Array) -> Array:
        total, size = (((kept @ terms) * kept).sum(axis=1) for terms in (values * pairs, pairs))
        return total / np.maximum(size, 1)

    non_mated = mean(cosines, apart)
    spread = np.sqrt(np.maximum(mean(cosines**2, apart) - non_mated**2, 1e-12))
    return (mean(cosines, same) - non_mated) / spread


class DPrimeLead(NamedTuple):
    value: float
    error: float  # its standard error, by the jackknife
    freedom: int

    @classmethod
    def of(cls, first: Array, second: Array) -> "DPrimeLead":
        """Between two results of `SamplePairs.d_primes`."""
        whole, *parts = first - second
        return cls(float(whole), float(np.std(parts) * np.sqrt(len(parts) - 1)), len(parts) - 1)

    def is_clear(self, alpha: float) -> bool:
        from scipy.special import stdtrit

        return bool(self.value > stdtrit(self.freedom, 1 - alpha) * self.error)


@dataclass(frozen=True, eq=False)
class SamplePairs:
    """Which photos of a sample show one person, and which do not."""

    mates: Array | None  # None: the people are not known
    non_mated: Array
    blocks: Array  # each photo's person, or the photo itself
    is_varied: bool  # False: the photos seem to show only a few people, who are not known

    @classmethod
    def of(cls, people: Array, vectors: Sequence[Array]) -> "SamplePairs":
        """`vectors` has each preprocessing's unit vectors, by photo and view.

        Folders may be groups or years. They count as people only if their photos look alike.
        """
        same, others = people[:, None] == people, ~np.eye(len(people), dtype=bool)
        plain, mates = [units[:, 0] @ units[:, 0].T for units in vectors], same & others
        if len(set(people[mates.any(axis=1)])) >= _LEAST_PEOPLE:
            everyone = np.ones((1, len(people)))
            if (
                max(_d_primes(cosines, mates, ~same, everyone)[0] for cosines in plain)
                >= RECOGNISES
            ):
                return cls(mates, ~same, people, True)
        # One person's pairs among the non-mated would count against the way that finds them.
        medians = np.array([np.median(cosines[others]) for cosines in plain])
        alike = others & (np.array(plain) > medians[:, None, None] + _ALIKE).any(axis=0)
        is_varied = bool(medians.min() < _ALIKE and alike[others].mean() < _MOST_ALIKE)
        return cls(None, others & ~alike, np.arange(len(people)), is_varied)

    @property
    def people(self) -> int:
        return 0 if self.mates is None else len(set(self.blocks))

    def d_primes(self, vectors: Array) -> Array:
        """That of the whole sample, and then with each block left out in turn."""
        left_out = np.unique(self.blocks)[:, None] == self.blocks
        kept = np.vstack([np.ones(len(self.blocks)), ~left_out])
        copies = [
            _d_primes(vectors[:, a] @ vectors[:, b].T, np.eye(len(vectors)), self.non_mated, kept)
            for a, b in combinations(range(VIEWS), 2)
        ]
        if self.mates is None:
            return np.mean(copies, axis=0)
        people = _d_primes(vectors[:, 0] @ vectors[:, 0].T, self.mates, self.non_mated, kept)
        return (people + np.mean(copies, axis=0)) / 2
