"""The six fairness metrics: the largest difference between groups in a rate."""

from collections.abc import Callable
from statistics import fmean

import numpy as np
from fairlearn.metrics import MetricFrame, false_positive_rate, selection_rate, true_positive_rate
from sklearn.metrics import accuracy_score, precision_score

from fairverify.metrics.arrays import Array

from ..targets.cases import UndefinedError

Values = dict[str, float | UndefinedError]


def _one_class(truth: Array, chosen: Array, groups: Array) -> Values:
    # name: (rate, the rows that it is a share of). Fairlearn reads an empty share as 0, which
    # would turn a group without positives into an equalized-odds difference of 1.
    rates = {
        "precision_difference": (precision_score, chosen, "is never predicted positive"),
        "tpr_difference": (true_positive_rate, truth, "has no positives"),
        "fpr_difference": (false_positive_rate, ~truth, "has no negatives"),
        "demographic_parity_difference": (selection_rate, np.ones_like(truth), ""),
    }
    found: Values = {}
    for name, (rate, base, lack) in rates.items():
        if set(groups[base]) == set(groups):
            frame = MetricFrame(
                metrics=rate,
                y_true=truth.astype(int),
                y_pred=chosen.astype(int),
                sensitive_features=groups,
            )
            found[name] = float(frame.difference())
        else:
            found[name] = UndefinedError(f"a group {lack}")
    odds = [found["tpr_difference"], found["fpr_difference"]]
    found["equalized_odds_difference"] = _combined(odds, max)
    return found


def _combined(
    values: list[float | UndefinedError], combine: Callable[[list[float]], float]
) -> float | UndefinedError:
    numbers = [value for value in values if isinstance(value, float)]
    return next((value for value in values if isinstance(value, UndefinedError)), None) or float(
        combine(numbers)
    )


def fairness(labels: Array, predicted: Array, groups: Array, classes: int) -> Values:
    """With two classes, the second is positive. With more, each is in turn, and the mean counts."""
    if len(set(groups)) < 2:
        raise UndefinedError("the test set has one group")
    accuracy = MetricFrame(
        metrics=accuracy_score, y_true=labels, y_pred=predicted, sensitive_features=groups
    )
    each = [
        _one_class(labels == c, predicted == c, groups)
        for c in ([1] if classes == 2 else range(classes))
    ]
    return {"accuracy_difference": float(accuracy.difference())} | {
        name: _combined([found[name] for found in each], fmean) for name in each[0]
    }
