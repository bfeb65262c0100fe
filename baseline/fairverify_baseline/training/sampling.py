"""Training batches. Each depends only on the seed, the step and the process, so runs resume."""

import numpy as np

from fairverify import FairverifyError
from fairverify.io.annotations import Annotations
from fairverify.metrics.arrays import Array, factorize, rank_within, unordered_key

_PARTNERS = 8  # candidate pairs kept for each image


class PairSampler:
    """Draws positive pairs of different people, and negative pairs among their images.

    Reusing the images for the negatives halves the work of a step.
    """

    def __init__(self, images: Annotations, usable: Array, pairs: int, seed: int) -> None:
        self.pairs, self.seed = pairs, seed
        self.subject = images.subjects.codes
        self.kind = images.classes(images.protocol.legitimate).codes + 1
        self.kinds = int(self.kind.max()) + 1
        rng = np.random.default_rng(seed)
        rows = rng.permutation(np.flatnonzero(usable))
        rows = rows[np.argsort(self.subject[rows], kind="stable")]
        first = np.concatenate([rows[:-gap] for gap in range(1, _PARTNERS + 1)])
        second = np.concatenate([rows[gap:] for gap in range(1, _PARTNERS + 1)])
        same = self.subject[first] == self.subject[second]
        self.first, self.second = first[same], second[same]
        person = self.subject[self.first]
        if len(np.unique(person)) < pairs:
            raise FairverifyError(
                f"A batch needs {pairs} people with two readable images each. Add people, or "
                "lower --batch-size."
            )
        _, stratum = factorize(
            unordered_key(self.kind[self.first], self.kind[self.second], self.kinds)
        )
        # Rare conditions and rarely photographed people are drawn more, but by a square root:
        # full equality would repeat the few rarest pairs until they were learnt by heart.
        self._weights = np.cumsum(
            1 / np.sqrt(np.bincount(stratum)[stratum] * np.bincount(person)[person])
        )

    def draw(self, step: int, rank: int = 0) -> tuple[Array, Array]:
        """Image rows, where 2i and 2i + 1 are one person; and negatives, as positions in those."""
        rng = np.random.default_rng([self.seed, step, rank])
        chosen: dict[int, int] = {}
        while len(chosen) < self.pairs:
            pick = int(np.searchsorted(self._weights, rng.random() * self._weights[-1]))
            chosen.setdefault(self.subject[self.first[pick]], pick)
        picks = list(chosen.values())
        rows = np.column_stack([self.first[picks], self.second[picks]]).ravel()
        a, b = np.nonzero(np.arange(len(rows))[:, None] // 2 < np.arange(len(rows)) // 2)
        # As many different strata as there can be, and then at random.
        order = rng.permutation(len(a))
        strata = unordered_key(self.kind[rows[a[order]]], self.kind[rows[b[order]]], self.kinds)
        order = order[np.argsort(rank_within(strata), kind="stable")[: self.pairs]]
        return rows, np.stack([a[order], b[order]])
