"""The six fairness metrics: the largest difference between groups in a rate."""

from collections.abc import Callable
from statistics import fmean
from typing import Any

import numpy as np
from fairlearn.metrics import MetricFrame, false_positive_rate, selection_rate, true_positive_rate
from sklearn.metrics import accuracy_score, precision_score

from fairverify.metrics.arrays import Array

from ..targets.cases import UndefinedError, Value, Values


def _difference(rate: Callable[..., float], truth: Array, chosen: Array, groups: Array) -> float:
    frame = MetricFrame(metrics=rate, y_true=truth, y_pred=chosen, sensitive_features=groups)
    return float(frame.difference())


def _combined(values: list[Value], combine: Callable[[list[Any]], float]) -> Value:
    undefined = [value for value in values if isinstance(value, UndefinedError)]
    return undefined[0] if undefined else combine(values)


def _one_class(truth: Array, chosen: Array, groups: Array) -> Values:
    # name: (rate, the rows that it is a share of). Fairlearn reads an empty share as 0, which
    # would turn a group without positives into an equalized-odds difference of 1.
    rates = {
        "precision_difference": (precision_score, chosen, "is never predicted positive"),
        "tpr_difference": (true_positive_rate, truth, "has no positives"),
        "fpr_difference": (false_positive_rate, ~truth, "has no negatives"),
        "demographic_parity_difference": (selection_rate, np.ones_like(truth), ""),
    }
    differences: Values = {
        name: _difference(rate, truth.astype(int), chosen.astype(int), groups)
        if set(groups[base]) == set(groups)
        else UndefinedError(f"a group {lack}")
        for name, (rate, base, lack) in rates.items()
    }
    odds = [differences["tpr_difference"], differences["fpr_difference"]]
    return differences | {"equalized_odds_difference": _combined(odds, max)}


def fairness(labels: Array, predicted: Array, groups: Array, classes: int) -> Values:
    """With two classes, the second is positive. With more, each is in turn, and the mean counts."""
    if len(set(groups)) < 2:
        raise UndefinedError("the test set has one group")
    positives = [1] if classes == 2 else range(classes)
    by_class = [_one_class(labels == c, predicted == c, groups) for c in positives]
    means = {name: _combined([values[name] for values in by_class], fmean) for name in by_class[0]}
    return {"accuracy_difference": _difference(accuracy_score, labels, predicted, groups)} | means
