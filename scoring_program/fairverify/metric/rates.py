"""The error rates and fairness summaries of the biometrics field.

A pair is accepted when its score is at least the threshold. What is undefined is None.
"""

from dataclasses import dataclass

import numpy as np

from ..results.rates import FairnessSummaries
from .arrays import Array
from .placements import Placements


@dataclass(frozen=True)
class Curve:
    """Error rates with the threshold at each level of score, and then above them all."""

    fmr: Array
    fnmr: Array

    @classmethod
    def of(cls, positives: Array, negatives: Array) -> "Curve":
        misses, rejections = (np.append(0, np.cumsum(n)) for n in (positives, negatives))
        return cls((rejections[-1] - rejections) / rejections[-1], misses / misses[-1])

    @classmethod
    def among(cls, placements: Placements, chosen: Array) -> "Curve":
        levels = (
            placements.level[chosen & (placements.positive == side)] for side in (True, False)
        )
        return cls.of(*(np.bincount(level, minlength=len(placements.values)) for level in levels))

    def level_at(self, fmr: float) -> int:
        """The lowest threshold whose FMR does not exceed the target."""
        return int(np.argmax(self.fmr <= fmr))

    @property
    def crossing(self) -> int:
        return int(np.argmax(self.fnmr >= self.fmr))

    @property
    def nearest_equal(self) -> int:
        """The threshold whose two rates are closest. With coarse scores they can be far apart."""
        return min(
            (self.crossing, self.crossing - 1), key=lambda at: abs(self.fmr[at] - self.fnmr[at])
        )

    def eer(self) -> float:
        """Where the two rates meet, on the straight line between the neighbouring thresholds."""
        near = slice(self.crossing - 1, self.crossing + 1)
        return float(np.interp(0, self.fnmr[near] - self.fmr[near], self.fmr[near]))


def _gini(rates: Array) -> float:
    size = len(rates)
    return float(np.abs(rates[:, None] - rates).sum() / (2 * size * (size - 1) * rates.mean()))


def _is_all_above_zero(rates: Array) -> bool:
    return len(rates) >= 2 and bool(rates.min() > 0)


def _max_over_geomean(rates: Array) -> float | None:
    if not _is_all_above_zero(rates):
        return None
    return float(rates.max() / np.exp(np.log(rates).mean()))


def fairness_summaries(fmr: Array, fnmr: Array) -> FairnessSummaries:
    """FDR, inequity rate and GARBE (arXiv 2203.05051) at alpha 0.5, and NIST's max/geomean."""
    fdr = inequity_rate = garbe = None
    if len(fmr) >= 2 and len(fnmr) >= 2:
        fdr = 1 - float(np.ptp(fmr) + np.ptp(fnmr)) / 2
        garbe = (_gini(fmr) + _gini(fnmr)) / 2 if fmr.any() and fnmr.any() else None
    if _is_all_above_zero(fmr) and _is_all_above_zero(fnmr):
        inequity_rate = float(np.sqrt(fmr.max() / fmr.min() * fnmr.max() / fnmr.min()))
    return FairnessSummaries(
        fdr, inequity_rate, garbe, _max_over_geomean(fmr), _max_over_geomean(fnmr)
    )
