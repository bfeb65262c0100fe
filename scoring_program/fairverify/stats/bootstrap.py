"""The bootstrap: the errors, had other people been sampled. Each draw has its own thresholds.

Each person is drawn a Poisson number of times. A positive pair counts that often, and a negative
pair counts the product for its two people. Systems share the draws, so differences are paired.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ..metrics.arrays import Array
from ..metrics.ranked import RankedPairs, RankedSystem, ShortTailError, allowed_matches

DRAWS = 1000
VERDICT_SEED = 0  # of all draws that a verdict rests on, so that `--seed` cannot change one
_HEAVIEST = 15  # so that a product of two weights fits a byte. Poisson passes it once in 10**13
_STEP = 256  # pairs at a time, so that their sum fits two bytes
_PEOPLE_STEP = 2048
_STRAY_DRAWS = 0.005  # the share of draws that may run past the end of a tail


@dataclass(frozen=True, eq=False)
class Bootstrap:
    weights: Array  # people by draws
    _negatives: dict[str, Array] = field(default_factory=dict)

    @classmethod
    def of(cls, people: int, seed: int, draws: int = DRAWS) -> "Bootstrap":
        rng, weights = np.random.default_rng(seed), np.empty((draws, people), np.uint8)
        for row in weights:
            row[:] = rng.poisson(1, people).clip(max=_HEAVIEST)
        return cls(np.ascontiguousarray(weights.T))

    def __len__(self) -> int:
        return self.weights.shape[1]

    def _total(self, load: Array, power: int = 1) -> Array:
        """For each draw, the sum over people of (weight * load) ** power."""
        people, total = np.flatnonzero(load), np.zeros(len(self))
        for start in range(0, len(people), _PEOPLE_STEP):
            block = people[start : start + _PEOPLE_STEP]
            weights = self.weights[block]
            total += load[block].astype(float) ** power @ (
                weights * weights if power > 1 else weights
            )
        return total

    def _pair_weights(self, pairs: RankedPairs, start: int) -> Array:
        rows = slice(start, start + _STEP)
        weights = self.weights.take(pairs.people.first[rows], axis=0)
        weights *= self.weights.take(pairs.people.second[rows], axis=0)
        return weights

    def negatives(self, pairs: RankedPairs) -> Array:
        """They are the same for every system in which none failed."""
        if pairs.failed or pairs.name not in self._negatives:
            if pairs.photos is not None:
                total = (self._total(pairs.photos) ** 2 - self._total(pairs.photos, 2)) / 2
            else:
                total = np.zeros(len(self))
                for start in range(0, pairs.negatives, _STEP):
                    total += self._pair_weights(pairs, start).sum(axis=0, dtype=np.uint16)
            if pairs.failed:
                return total
            self._negatives[pairs.name] = total
        return self._negatives[pairs.name]

    def _raise_cuts(self, pairs: RankedPairs, targets: Sequence[float], cuts: Array) -> None:
        """Raise `cuts`, targets by draws, to where these pairs meet each target."""
        # What is left of the false matches that each draw allows.
        left = np.stack([allowed_matches(self.negatives(pairs), target) for target in targets])
        is_open = np.ones(cuts.shape, bool)
        for start in range(0, len(pairs.non_mated), _STEP):
            is_open &= cuts < pairs.non_mated[start]
            if not is_open.any():
                return
            weights = self._pair_weights(pairs, start)
            used = weights.sum(axis=0, dtype=np.uint16)
            if (is_passed := is_open & (used > left)).any():
                passed = np.nonzero(is_passed)
                running = weights[:, passed[1]].cumsum(axis=0, dtype=np.uint16)
                reached = pairs.non_mated[start + (running > left[passed]).argmax(axis=0)]
                cuts[passed] = np.maximum(cuts[passed], reached)
                is_open[passed] = False
            left -= used

    def cuts(self, system: RankedSystem, held: list[RankedPairs], targets: list[float]) -> Array:
        """Targets by draws: the lowest cut at which each of `held` meets the target."""
        cuts = np.full((len(targets), len(self)), -np.inf)
        # Once the groups with the highest cuts are done, the others can stop early.
        for pairs in sorted(held, key=lambda group: -group.cut(max(targets))):
            self._raise_cuts(pairs, targets, cuts)
        if not system.is_whole:
            if (np.isinf(cuts).mean(axis=1) > _STRAY_DRAWS).any():
                raise ShortTailError
            cuts = np.maximum(cuts, system.everyone.non_mated[-1])
        return system.exact(cuts)

    def fnmr(self, pairs: RankedPairs, cuts: Array) -> Array:
        """For each draw, at its own cut. It is 0 where the draw has no positive pair."""
        missed = np.searchsorted(pairs.mated, cuts, "right")
        least, most = int(missed.min()), int(missed.max())
        misses = self._total(np.bincount(pairs.person[:least]))
        for start in range(least, most, _STEP):
            weights = self.weights.take(pairs.person[start : start + _STEP], axis=0)
            misses += weights.sum(axis=0, dtype=np.uint16) * (missed >= start + len(weights))
            if len(ends := np.flatnonzero((missed > start) & (missed < start + len(weights)))):
                is_missed = np.arange(start, start + len(weights))[:, None] < missed[ends]
                misses[ends] += (weights[:, ends] * is_missed).sum(axis=0)
        return misses / self._total(pairs.mated_by_person).clip(1)

    def worst_fnmr(
        self, system: RankedSystem, held: list[RankedPairs], targets: list[float]
    ) -> list[Array]:
        """For each target and draw, the highest FNMR among `held`, with all held to the target."""
        every = self.cuts(system, held, targets)
        return [np.max([self.fnmr(pairs, cuts) for pairs in held], axis=0) for cuts in every]
