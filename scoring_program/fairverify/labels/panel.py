"""Several systems as one witness, on every pair. Each counts by how well it tells people apart."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..metrics.arrays import Array, unordered_key
from ..metrics.sweep.every_pair import EveryPair
from ..metrics.sweep.tail import ScoredPairs

_SAMPLE = 10_000  # pairs
_COPY = 0.2  # of the distance between one person's photos, for the quarter of people who vary most
_BLIND = 1.5  # the d-prime under which a system cannot point to a wrong label
_SHARP = 5  # the d-prime under which a system also puts different photos that close


def distances(system: EveryPair, pairs: ScoredPairs) -> Array:
    """Squared, so that cosines and Euclidean distances are on one footing. NaN for a failure."""
    (first, second, scores), offsets = pairs, system.matcher.offsets
    scores = scores if offsets is None else scores + offsets[first] + offsets[second]
    squares = scores**2 if system.matcher.is_distance else 1 - scores
    return np.where(system.works[first] & system.works[second], squares, np.nan)


class Panel:
    """Its tables of distances have a row for each pair, and a column for each system."""

    def __init__(self, systems: Sequence[EveryPair]) -> None:
        self._systems, person = systems, systems[0].population.person
        keys = (unordered_key(*system.mated[:2], len(person)) for system in systems)
        mated = [system.mated.only(np.argsort(k)) for system, k in zip(systems, keys, strict=True)]
        self.first, self.second, _ = mated[0]
        self.mated = pd.DataFrame(dict(enumerate(map(distances, systems, mated))))
        drawn = np.random.default_rng(0).integers(len(person), size=(2, _SAMPLE))
        non_mated = self.distances(*drawn[:, person[drawn[0]] != person[drawn[1]]])
        # Frames may be most of someone's pairs, and must not pass for how their photos vary.
        owner = person[self.first]
        is_varied = self.mated >= _COPY * self.mated.groupby(owner).transform("max")
        by_person = self.mated.where(is_varied).groupby(owner).median()
        self._far, self._span = non_mated.median(), non_mated.median() - by_person.median()
        d_prime = (self._span / non_mated.std()).fillna(0).clip(0, 100)
        self._weights = d_prime**2 * (d_prime >= _BLIND)
        self.copy_within = _COPY * by_person.quantile(0.75) * (d_prime / _SHARP).clip(0, 1) ** 2
        self.noise = float(pd.Series(self.likeness(non_mated)).std())

    def distances(self, first: Array, second: Array) -> pd.DataFrame:
        scored = (
            ScoredPairs(first, second, s.matcher.scores(first, second)) for s in self._systems
        )
        return pd.DataFrame(dict(enumerate(map(distances, self._systems, scored))))

    def _mean(self, values: pd.DataFrame) -> Array:
        weights = values.abs().lt(np.inf) * self._weights
        return ((values * weights).sum(axis=1) / weights.sum(axis=1)).to_numpy()

    def likeness(self, distances: pd.DataFrame) -> Array:
        return self._mean((self._far - distances) / self._span)

    def are_copies(self, distances: pd.DataFrame) -> Array:
        return self._mean(distances / self.copy_within) < 1
