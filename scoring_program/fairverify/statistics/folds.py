"""Accuracy over a benchmark's folds, overall and by group."""

import numpy as np

from ..metric.arrays import Array
from ..metric.folds import accuracy_spread, fold_accuracies
from ..metric.scores import Measurement
from ..result import Facts


def fold_facts(measured: Measurement, folds: Array) -> Facts:
    """Each group has thresholds of its own, as in the RFW protocol."""
    design, placements = measured.design, measured.placements
    scores = placements.values.take(placements.level)

    def among(rows: Array) -> Facts:
        positive, fold = design.positive[rows], folds[rows]
        if positive.all() or not positive.any() or fold.min() == fold.max():
            return {"folds": 0, "accuracy": None, "deviation": None}
        found = fold_accuracies(positive, scores[rows], fold)
        return {
            "folds": len(found),
            "accuracy": float(found.mean()),
            "deviation": float(found.std()),
        }

    groups = [
        {"group": design.group_names[code], **among(design.group == code)}
        for code in np.unique(design.group[design.group >= 0])
    ]
    accuracies = np.array([g["accuracy"] for g in groups if g["accuracy"] is not None])
    return among(np.ones(len(folds), bool)) | {"groups": groups} | accuracy_spread(accuracies)
