"""Intervals, p-values and the noise floor of a bias score. See docs/uncertainty.md."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from ..metric.arrays import Array
from .influence import GroupMeans, effective_people

LEVEL = 0.95
DRAWS = 9_999
Z = NormalDist().inv_cdf((1 + LEVEL) / 2)
# Differences this small are rounding. It also keeps 0 / 0 away when every score is tied.
TINY = 1e-13


@dataclass(frozen=True)
class BiasUncertainty:
    interval: list[float]
    p_value: float | None
    noise_floor: float | None
    discrimination: list[list[float]]  # an interval for each group's D(a)
    gap: list[list[float]]  # and for its distance from the best group, D(a) - min D


def guard_variance(means: GroupMeans) -> Array:
    """Variance to add for each group that may only have been lucky.

    Errors are rare and belong to few people. A group that drew none of them looks both better
    and steadier than it is, which doubles the false alarms. So a variance below what the
    groups' pooled spread implies is moved halfway up to that.
    """
    own = (means.influence**2).sum(axis=0)
    pooled = (own * means.people).mean() / means.people
    return np.maximum(pooled - own, 0) / 2


def covariance_of(means: GroupMeans) -> Array:
    return means.influence.T @ means.influence + np.diag(guard_variance(means))


def difference_errors(covariance: Array) -> Array:
    """The standard error of the difference between every two estimates."""
    variance = np.diag(covariance)
    return np.sqrt(np.maximum(variance[:, None] + variance - 2 * covariance, TINY**2))


def bias_uncertainty(
    means: GroupMeans, discrimination: Array, rng: np.random.Generator
) -> BiasUncertainty:
    size = len(means.mean)
    if not means.estimable:
        return BiasUncertainty([0.0, 1.0], None, None, [[0.0, 1.0]] * size, [[0.0, 1.0]] * size)
    covariance = covariance_of(means)
    errors = difference_errors(covariance)
    # Normal multipliers on the people's totals have exactly this distribution.
    draws = (
        rng.standard_normal((DRAWS, size))
        @ np.linalg.cholesky(covariance + np.eye(size) * (TINY**2 + 1e-12 * covariance.max())).T
    )
    # The variances are estimates too, and poor ones for a group of few people.
    freedom = np.maximum(means.people - 1, 1)
    variance = np.diag(covariance) + TINY**2
    wobbly = variance * rng.chisquare(freedom, (DRAWS, size)) / freedom
    largest = np.zeros(DRAWS)
    for a in range(size - 1):
        rest = slice(a + 1, None)
        scale = np.sqrt((wobbly[:, [a]] + wobbly[:, rest]) / (variance[a] + variance[rest]))
        ratios = np.abs(draws[:, [a]] - draws[:, rest]) / (errors[a, rest] * scale)
        largest = np.maximum(largest, ratios.max(axis=1))
    # One critical value for all differences, so the largest of them is covered too.
    margin = np.quantile(largest, LEVEL, method="higher") * errors
    np.fill_diagonal(margin, 0)
    behind = means.mean - means.mean[:, None]  # how far the row's group is behind the column's
    low, high = (behind - margin).max(axis=1), np.minimum((behind + margin).max(axis=1), 1)
    # D(a) is never below the gap. Noise inflates its best-in-stratum term, so the estimate
    # can bound it from above only.
    ceiling = np.minimum(discrimination + margin.max(axis=1), 1)
    return BiasUncertainty(
        [float(low.max()), float(high.max())],
        float(1 + np.count_nonzero(largest >= (behind / errors).max())) / (DRAWS + 1),
        float(np.quantile(np.ptp(draws, axis=1), LEVEL)),
        np.column_stack([low, ceiling]).tolist(),
        np.column_stack([low, high]).tolist(),
    )


def accuracy_interval(accuracy: float, influence: Array) -> list[float]:
    """A normal interval on the logit scale, which follows the skew of an AUC near 1."""
    if accuracy in (0, 1):
        # No error was seen, so the spread is unknown. Use the rule of three, over people.
        slack = min(3 / len(influence), 1)
        return [1 - slack, 1.0] if accuracy else [0.0, slack]
    margin = Z * math.sqrt(influence @ influence) / (accuracy * (1 - accuracy))
    odds = accuracy / (1 - accuracy)
    return [odds / (odds + math.exp(sign * min(margin, 50))) for sign in (1, -1)]


def rate_interval(errors: Array, trials: Array, shared_by: int) -> list[float]:
    """Wilson's interval at the effective sample size, from each person's errors and trials.

    Each trial is in the totals of `shared_by` people.
    """
    pairs = trials.sum() / shared_by
    rate = errors.sum() / trials.sum()
    variance = ((errors - rate * trials) ** 2).sum() / pairs**2
    # With no spread to measure, assume the worst: that one person's trials all agree.
    size = min(rate * (1 - rate) / variance if variance > 0 else effective_people(trials), pairs)
    centre = (rate + Z**2 / (2 * size)) / (1 + Z**2 / size)
    margin = Z * math.sqrt(rate * (1 - rate) / size + Z**2 / (4 * size**2)) / (1 + Z**2 / size)
    return [float(np.clip(centre - margin, 0, rate)), float(np.clip(centre + margin, rate, 1))]
