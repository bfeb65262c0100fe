"""How well a sample's vectors tell people apart, and how sure a difference in that is.

The separation is the mean cosine of pairs that show one person, less that of strangers, in the
strangers' standard deviations. A photo and its mirror image are so alike under any feeding that
they say little. So each photo is paired with two damaged copies, which a model recognises best
when it is fed as it was trained.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from ..metrics.arrays import Array

VIEWS = 3
RECOGNISES = 2.0  # a separation under this is hardly face recognition
_TURN, _BLURRED_SIDE, _EYES = 12, 20, (40 / 112, 62 / 112)
_LEAST_PEOPLE = 4
_ALIKE = 0.3  # strangers' cosines hardly ever lie this far above 0, or above their median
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


def _separations(cosines: Array, same: Array, apart: Array, kept: Array) -> Array:
    """One for each row of `kept`, which marks the photos that count."""

    def mean(values: Array, pairs: Array) -> Array:
        total, size = (((kept @ own) * kept).sum(axis=1) for own in (values * pairs, pairs))
        return total / np.maximum(size, 1)

    strangers = mean(cosines, apart)
    spread = np.sqrt(np.maximum(mean(cosines**2, apart) - strangers**2, 1e-12))
    return (mean(cosines, same) - strangers) / spread


class Margin(NamedTuple):
    value: float
    error: float  # its standard error, by the jackknife
    freedom: int

    def is_clear(self, alpha: float) -> bool:
        from scipy.special import stdtrit

        return bool(self.value > stdtrit(self.freedom, 1 - alpha) * self.error)


def margin(first: Array, second: Array) -> Margin:
    """Between two results of `Pairing.separations`."""
    whole, *parts = first - second
    return Margin(float(whole), float(np.std(parts) * np.sqrt(len(parts) - 1)), len(parts) - 1)


@dataclass(frozen=True, eq=False)
class Pairing:
    """Which photos of a sample show one person, and which show strangers."""

    mates: Array | None  # None: the people are not known
    strangers: Array
    blocks: Array  # each photo's person, or the photo itself
    is_varied: bool  # False: the photos seem to show only a few people, who are not known

    @classmethod
    def of(cls, people: Array, vectors: Sequence[Array]) -> "Pairing":
        """`vectors` has each feeding's unit vectors, by photo and view.

        Folders may be groups or years. They count as people only if their photos look alike.
        """
        same, others = people[:, None] == people, ~np.eye(len(people), dtype=bool)
        plain, mates = [own[:, 0] @ own[:, 0].T for own in vectors], same & others
        if len(set(people[mates.any(axis=1)])) >= _LEAST_PEOPLE:
            everyone = np.ones((1, len(people)))
            if max(_separations(own, mates, ~same, everyone)[0] for own in plain) >= RECOGNISES:
                return cls(mates, ~same, people, True)
        # One person's pairs among the strangers would count against the feeding that finds them.
        medians = np.array([np.median(own[others]) for own in plain])
        alike = others & (np.array(plain) > medians[:, None, None] + _ALIKE).any(axis=0)
        is_varied = bool(medians.min() < _ALIKE and alike[others].mean() < _MOST_ALIKE)
        return cls(None, others & ~alike, np.arange(len(people)), is_varied)

    @property
    def people(self) -> int:
        return 0 if self.mates is None else len(set(self.blocks))

    def separations(self, vectors: Array) -> Array:
        """That of the whole sample, and then with each block left out in turn."""
        left_out = np.unique(self.blocks)[:, None] == self.blocks
        kept = np.vstack([np.ones(len(self.blocks)), ~left_out])
        copies = [
            _separations(
                vectors[:, a] @ vectors[:, b].T, np.eye(len(vectors)), self.strangers, kept
            )
            for a, b in combinations(range(VIEWS), 2)
        ]
        if self.mates is None:
            return np.mean(copies, axis=0)
        people = _separations(vectors[:, 0] @ vectors[:, 0].T, self.mates, self.strangers, kept)
        return (people + np.mean(copies, axis=0)) / 2
