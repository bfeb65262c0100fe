"""The worst-group FNMR, had other people been sampled. The threshold is found anew in each draw."""

from dataclasses import dataclass

import numpy as np

from ..metric.arrays import Array, factorize
from ..metric.design import People
from ..metric.worst_group import EveryGroup, allowed_matches
from .inference import Inference

DRAWS = 500


@dataclass(frozen=True, eq=False)
class Resampling:
    """Draws of people that all systems share, so that their differences are paired."""

    groups: EveryGroup
    people: People
    weights: Array  # draws by people: how often each is drawn. A pair of two counts their product
    allowed: list[Array]  # for each group and draw: the false matches
    positives: list[Array]  # for each group and draw: the positive pairs

    @classmethod
    def of(cls, groups: EveryGroup, inference: Inference, seed: int) -> "Resampling":
        from scipy.sparse import csr_matrix

        people = inference.people
        present, codes = factorize(np.concatenate([people.first, people.second]))
        people = People(codes[: len(people.first)], codes[len(people.first) :], len(present))
        weights = np.random.default_rng(seed).poisson(1, (DRAWS, people.size)).astype(np.float32)
        allowed = []
        for rows in groups.negatives:
            ends = people.first[rows], people.second[rows]
            meetings = csr_matrix((np.ones(len(rows)), ends), (people.size, people.size))
            allowed.append(allowed_matches((weights @ meetings * weights).sum(axis=1), groups.fmr))
        positives = [
            weights @ np.bincount(people.first[rows], minlength=people.size)
            for rows in groups.positives
        ]
        return cls(groups, people, weights, allowed, positives)

    def _highest_rejected(self, scores: Array, rows: Array, allowed: Array) -> Array:
        rows, cuts = rows[np.argsort(-scores[rows])], np.full(DRAWS, -np.inf)
        first, second = self.people.first[rows], self.people.second[rows]
        for draw, weight in enumerate(self.weights):
            # The top of the list nearly always holds the threshold.
            for top in (8 * int(allowed[draw]) + 100, len(rows)):
                matches = np.cumsum(weight[first[:top]] * weight[second[:top]], dtype=float)
                if matches[-1] > allowed[draw]:
                    cuts[draw] = scores[rows[np.argmax(matches > allowed[draw])]]
                    break
        return cuts

    def worst_fnmr(self, scores: Array) -> Array:
        """One for each draw."""
        negatives = zip(self.groups.negatives, self.allowed, strict=True)
        cuts = np.max([self._highest_rejected(scores, *own) for own in negatives], axis=0)
        rates = []
        for rows, total in zip(self.groups.positives, self.positives, strict=True):
            rows = rows[np.argsort(scores[rows])]
            person, missed = self.people.first[rows], np.searchsorted(scores[rows], cuts, "right")
            misses = [w[person[:n]].sum() for w, n in zip(self.weights, missed, strict=True)]
            rates.append(misses / total.clip(1))
        return np.max(rates, axis=0)
