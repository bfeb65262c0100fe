"""The three scores' intervals, and a bias score's noise floor. See docs/uncertainty.md."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from ..metrics.arrays import Array
from ..metrics.shapes import Interval
from .influence import GroupMeans
from .significance import ALPHA, level_of_each

LEVEL = 1 - ALPHA
DRAWS = 9_999
Z = NormalDist().inv_cdf((1 + LEVEL) / 2)
# Differences this small are rounding. It also keeps 0 / 0 away when every score is tied.
TINY = 1e-13


@dataclass(frozen=True)
class BiasUncertainty:
    interval: Interval
    discrimination: list[Interval]  # an interval for each group's discrimination
    gap: list[Interval]  # and for its distance from the best group


def intervals(low: Array, high: Array) -> list[Interval]:
    return list(map(Interval, low.tolist(), high.tolist()))


def guard_variance(means: GroupMeans) -> Array:
    """Variance to add for each group that may only have been lucky.

    Errors are rare and belong to few people. A group that drew none of them looks both better
    and steadier than it is. So a variance below what the groups' pooled spread implies is raised
    to that.
    """
    variance = (means.influence**2).sum(axis=0)
    pooled = (variance * means.people).mean() / means.people
    return np.maximum(pooled - variance, 0)


def covariance_of(means: GroupMeans) -> Array:
    return means.influence.T @ means.influence + np.diag(guard_variance(means))


def difference_errors(covariance: Array) -> Array:
    """The standard error of the difference between every two estimates."""
    variance = np.diag(covariance)
    return np.sqrt(np.maximum(variance[:, None] + variance - 2 * covariance, TINY**2))


def _margins(means: GroupMeans, covariance: Array) -> Array:
    """Half-widths that hold for the differences between all groups at once (Sidak)."""
    from scipy.special import stdtrit

    # The variances are estimates too, and poor ones for a group of few people (Welch).
    variance = np.diag(covariance) + TINY**2
    wobble = variance**2 / np.maximum(means.people - 1, 1)
    freedom = (variance[:, None] + variance) ** 2 / (wobble[:, None] + wobble)
    distinct, place = np.unique(freedom.round(1).ravel(), return_inverse=True)
    alpha = level_of_each(math.comb(len(variance), 2))
    margin = stdtrit(distinct, 1 - alpha / 2).take(place).reshape(freedom.shape)
    np.fill_diagonal(margin, 0)
    return margin * difference_errors(covariance)


def noise_floor(means: GroupMeans, rng: np.random.Generator) -> float | None:
    if not means.estimable:
        return None
    covariance = covariance_of(means)
    ridge = np.eye(len(covariance)) * (TINY**2 + 1e-12 * covariance.max())
    # Normal multipliers on the people's totals have exactly this distribution.
    draws = rng.standard_normal((DRAWS, len(covariance))) @ np.linalg.cholesky(covariance + ridge).T
    return float(np.quantile(np.ptp(draws, axis=1), LEVEL))


def _rule_of_three(people: float) -> float:
    """The bound on an error rate when no error was seen, so that the spread is unknown."""
    return min(3 / float(people), 1.0)


def bias_uncertainty(means: GroupMeans, discrimination: Array) -> BiasUncertainty:
    if not means.estimable:
        unknown = [Interval(0.0, 1.0)] * len(means.mean)
        return BiasUncertainty(unknown[0], unknown, unknown)
    if (means.mean > 1 - TINY).all():
        each = [Interval(0.0, _rule_of_three(people)) for people in means.people]
        return BiasUncertainty(max(each), each, each)
    margin = _margins(means, covariance_of(means))
    behind = means.mean - means.mean[:, None]  # how far the row's group is behind the column's
    low, high = (behind - margin).max(axis=1), np.minimum((behind + margin).max(axis=1), 1)
    # Discrimination is never below the gap. Noise inflates its best-in-stratum term, so the
    # estimate can bound it from above only.
    ceiling = np.minimum(discrimination + margin.max(axis=1), 1)
    return BiasUncertainty(
        Interval(float(low.max()), float(high.max())), intervals(low, ceiling), intervals(low, high)
    )


def accuracy_interval(accuracy: float, influence: Array) -> Interval:
    """A normal interval on the logit scale, which follows the skew of an AUC near 1."""
    if accuracy in (0, 1):
        slack = _rule_of_three(len(influence))
        return Interval(1 - slack, 1.0) if accuracy else Interval(0.0, slack)
    margin = Z * math.sqrt(influence @ influence) / (accuracy * (1 - accuracy))
    odds = accuracy / (1 - accuracy)
    margin = min(margin, 50)  # or its exponential could overflow
    return Interval(odds / (odds + math.exp(margin)), odds / (odds + math.exp(-margin)))
