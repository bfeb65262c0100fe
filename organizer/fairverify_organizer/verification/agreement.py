"""How closely a re-run agrees with the submission."""

from dataclasses import dataclass

import numpy as np

from fairverify.metrics.arrays import Array
from fairverify.metrics.placements import Placements
from fairverify.metrics.shapes import SCORES, Scores


@dataclass(frozen=True)
class Tolerances:
    accuracy: float = 1e-4
    bias: float = 1e-3
    pair: float = 0.01  # of the scores' interquartile range, or of their percentile rank
    share: float = 0.99  # of pairs that must agree


@dataclass(frozen=True)
class Agreement:
    """Shares of the pairs."""

    share: float
    share_by_value: float
    identical: float
    largest_difference: float
    rank_correlation: float | None


def _percentiles(scores: Array) -> Array:
    placements = Placements.of(np.zeros(len(scores), bool), scores)
    middles = np.cumsum(placements.negatives) - placements.negatives / 2
    return middles[placements.level] / len(scores)


def pair_agreement(first: Array, second: Array, tolerance: float) -> Agreement:
    """A pair agrees if its score has barely moved, or if its rank has.

    Values forgive the ties that rounding makes or breaks. Ranks forgive a rescaling, which
    changes none of the three scores.
    """
    gap = np.abs(first - second)
    ranks = _percentiles(first), _percentiles(second)
    near = gap <= tolerance * np.ptp(np.quantile(first, [0.25, 0.75]))
    varies = all(np.ptp(rank) > 0 for rank in ranks)
    return Agreement(
        share=float((near | (np.abs(ranks[0] - ranks[1]) <= tolerance)).mean()),
        share_by_value=float(near.mean()),
        identical=float((gap == 0).mean()),
        largest_difference=float(min(gap.max(), np.finfo(float).max)),
        rank_correlation=float(np.corrcoef(*ranks)[0, 1]) if varies else None,
    )


def disagreements(claimed: Scores, rerun: Scores, share: float, allowed: Tolerances) -> list[str]:
    reasons = []
    for key in SCORES:
        limit = allowed.accuracy if key == "accuracy" else allowed.bias
        if (gap := abs(claimed[key] - rerun[key])) > limit:
            reasons.append(f"{key} differs by {gap:.3g}, over the tolerance of {limit:g}")
    if share < allowed.share:
        reasons.append(f"only {share:.2%} of pairs agree, and {allowed.share:.2%} must")
    return reasons
