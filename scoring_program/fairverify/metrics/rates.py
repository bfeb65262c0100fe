"""The error rates and fairness summaries of the biometrics field.

A pair is accepted when its score is at least the threshold. What is undefined is None.
"""

from dataclasses import dataclass

import numpy as np

from .arrays import Array, divide
from .placements import Placements
from .ranked import FEWEST_FALSE_MATCHES


@dataclass(frozen=True)
class FairnessSummaries:
    fdr: float | None
    inequity_rate: float | None
    garbe: float | None
    max_geomean_fmr: float | None
    max_geomean_fnmr: float | None


@dataclass(frozen=True)
class Curve:
    """Error rates with the threshold at each level of score, and then above them all."""

    fmr: Array
    fnmr: Array

    @classmethod
    def of(cls, placements: Placements, chosen: Array | None = None) -> "Curve":
        """Of all pairs, or of those that are `chosen`."""
        counts = [placements.positives, placements.negatives]
        if chosen is not None:
            levels = (placements.level[chosen & (placements.positive == s)] for s in (True, False))
            counts = [np.bincount(level, minlength=len(placements.values)) for level in levels]
        misses, rejections = (np.append(0, np.cumsum(n)) for n in counts)
        if placements.has_failures:  # they are in no FMR
            rejections[1:] -= rejections[1]
        fmr = divide(rejections[-1] - rejections[1:], rejections[-1])
        return cls(np.append(1, fmr), misses / misses[-1])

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


def _rates(errors: Array, pairs: Array) -> Array:
    return errors[pairs > 0] / pairs[pairs > 0]


def _telling_rates(errors: Array, pairs: Array) -> Array | None:
    """The rates that a ratio may rest on. None: there are not two, or one of them is 0.

    A group with no errors is passed over if it is so small that it would expect under three even
    at the lowest rate seen. Its 0 says nothing, and would leave every ratio undefined.
    """
    rates = _rates(errors[errors > 0], pairs[errors > 0])
    if len(rates) < 2 or (pairs[errors == 0] * rates.min() >= FEWEST_FALSE_MATCHES).any():
        return None
    return rates


def highest_over_lowest(errors: Array, pairs: Array) -> float | None:
    rates = _telling_rates(errors, pairs)
    return None if rates is None else float(rates.max() / rates.min())


def highest_over_geomean(errors: Array, pairs: Array) -> float | None:
    rates = _telling_rates(errors, pairs)
    return None if rates is None else float(rates.max() / np.exp(np.log(rates).mean()))


def gini(errors: Array, pairs: Array) -> float | None:
    rates = _rates(errors, pairs)
    if (size := len(rates)) < 2 or not rates.any():
        return None
    return float(np.abs(rates[:, None] - rates).sum() / (2 * size * (size - 1) * rates.mean()))


def fairness_summaries(fmr: Array, fnmr: Array) -> FairnessSummaries:
    """FDR, inequity rate and GARBE (arXiv 2203.05051) at alpha 0.5, and NIST's max/geomean.

    Each kind of error has two rows: the groups' errors, and their pairs.
    """
    fdr = inequity_rate = garbe = None
    if min(len(_rates(*fmr)), len(_rates(*fnmr))) >= 2:
        fdr = 1 - float(np.ptp(_rates(*fmr)) + np.ptp(_rates(*fnmr))) / 2
    if (first := gini(*fmr)) is not None and (second := gini(*fnmr)) is not None:
        garbe = (first + second) / 2
    if (first := highest_over_lowest(*fmr)) and (second := highest_over_lowest(*fnmr)):
        inequity_rate = float(np.sqrt(first * second))
    geomeans = highest_over_geomean(*fmr), highest_over_geomean(*fnmr)
    return FairnessSummaries(fdr, inequity_rate, garbe, *geomeans)
