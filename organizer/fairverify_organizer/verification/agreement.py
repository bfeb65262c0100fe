"""How closely a re-run agrees with the submission."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fairverify.metric.arrays import Array
from fairverify.metric.placements import Placements
from fairverify.metric.scores import SCORES


@dataclass(frozen=True)
class Tolerances:
    accuracy: float = 1e-4
    bias: float = 1e-3
    pair: float = 0.01  # of the scores' interquartile range, or of their percentile rank
    share: float = 0.99  # of pairs that must agree

    @property
    def is_loose(self) -> bool:
        usual = Tolerances()
        return (
            self.accuracy > usual.accuracy
            or self.bias > usual.bias
            or self.pair > usual.pair
            or self.share < usual.share
        )


def _percentiles(scores: Array) -> Array:
    placements = Placements.of(np.zeros(len(scores), bool), scores)
    return ((np.cumsum(placements.negatives) - placements.negatives / 2) / len(scores))[
        placements.level
    ]


def spread(scores: Array) -> float:
    """The interquartile range."""
    return float(np.ptp(np.quantile(scores, [0.25, 0.75])))


def pair_agreement(first: Array, second: Array, tolerance: float) -> dict[str, Any]:
    """A pair agrees if its score has barely moved, or if its rank has.

    Values forgive the ties that rounding makes or breaks. Ranks forgive a rescaling, which
    changes none of the three scores.
    """
    gap = np.abs(first - second)
    ranks = _percentiles(first), _percentiles(second)
    near = gap <= tolerance * spread(first)
    varies = all(np.ptp(rank) > 0 for rank in ranks)
    return {
        "share": float((near | (np.abs(ranks[0] - ranks[1]) <= tolerance)).mean()),
        "share_by_value": float(near.mean()),
        "identical": float((gap == 0).mean()),
        "largest_difference": float(min(gap.max(), np.finfo(float).max)),
        "rank_correlation": float(np.corrcoef(*ranks)[0, 1]) if varies else None,
    }


def disagreements(
    claimed: dict[str, float], found: dict[str, float], share: float, allowed: Tolerances
) -> list[str]:
    reasons = []
    for key in SCORES:
        limit = allowed.accuracy if key == "accuracy" else allowed.bias
        if (gap := abs(claimed[key] - found[key])) > limit:
            reasons.append(f"{key} differs by {gap:.3g}, over the tolerance of {limit:g}")
    if share < allowed.share:
        reasons.append(f"only {share:.2%} of pairs agree, and {allowed.share:.2%} must")
    return reasons
