"""Paired differences between two entries that were scored on the same pairs."""

from typing import Any

import numpy as np

from ..inputs.reference import Reference
from ..inputs.submission import Predictions
from ..metric.arrays import Array
from ..metric.scores import SCORES
from .evaluation import evaluate
from .influence import GroupMeans, accuracy_influence
from .intervals import LEVEL, TINY, Z, guard_variance


def _lower_bound(a: GroupMeans, b: GroupMeans) -> float:
    """A 97.5% lower bound on bias(A) - bias(B).

    B's bias is its gap between some two groups k and l. A's bias is at least its own gap
    between k and l, and at least its gap between its apparent best and worst groups. The
    first comparison is paired, and so is tight for similar systems; the second serves when
    they harm different groups. As k and l are unknown, the least favourable choice counts.
    """
    from scipy.special import stdtrit

    size = len(a.mean)
    both = np.hstack([a.influence, b.influence])
    covariance = both.T @ both
    guard = np.concatenate([guard_variance(a), guard_variance(b)])
    means = np.concatenate([a.mean, b.mean])
    # Bonferroni over the gaps that can tie for A's largest: half the groups against the rest.
    critical = stdtrit(max(a.people.min() - 1, 1), 1 - (1 - LEVEL) / 2 / (size**2 // 4))
    unit = np.eye(size)
    gaps = (unit[:, None] - unit)[unit == 0]
    widest = np.broadcast_to(unit[a.mean.argmax()] - unit[a.mean.argmin()], gaps.shape)

    def bound(own: Array, covariance: Array) -> Array:
        contrast = np.hstack([own, -gaps])
        variance = ((contrast @ covariance) * contrast).sum(axis=1)
        return contrast @ means - critical * np.sqrt(np.maximum(variance, 0))

    return float(
        np.maximum(bound(gaps, covariance), bound(widest, covariance + np.diag(guard))).min()
    )


def bias_difference_interval(a: GroupMeans, b: GroupMeans) -> list[float]:
    if not a.estimable:
        return [-1.0, 1.0]
    return [max(_lower_bound(a, b), -1.0), min(-_lower_bound(b, a), 1.0)]


def _verdict(differences: dict[str, dict[str, Any]]) -> str:
    phrases = {
        "accuracy": "is more accurate",
        "bias_positive": "is less biased on positive pairs",
        "bias_negative": "is less biased on negative pairs",
    }
    sentences = [
        f"{entry} {' and '.join(wins)}."
        for entry in "AB"
        if (wins := [phrases[key] for key in SCORES if differences[key]["better"] == entry])
    ]
    if not sentences:
        return "These pairs cannot tell A and B apart: every difference could be chance."
    if any(row["better"] is None for row in differences.values()):
        sentences.append("Any other difference could be chance.")
    return " ".join(sentences)


def compare_predictions(
    first: Predictions, second: Predictions, reference: Reference
) -> dict[str, Any]:
    entries = {"A": evaluate(first, reference), "B": evaluate(second, reference)}
    a, b = (entry.measured for entry in entries.values())
    people = reference.people
    paired = accuracy_influence(a.placements, people) - accuracy_influence(b.placements, people)
    change, margin = (
        a.scores["accuracy"] - b.scores["accuracy"],
        Z * float(np.sqrt(paired @ paired)),
    )
    intervals = {"accuracy": [change - margin, change + margin]}
    warnings = [f"{name}: {text}" for name, e in entries.items() for text in e.facts["warnings"]]
    for sides in zip(a.sides, b.sides, strict=True):
        key = f"bias_{sides[0].cells.name}"
        means = [
            GroupMeans.of(side, r.placements, people) for side, r in zip(sides, (a, b), strict=True)
        ]
        intervals[key] = bias_difference_interval(*means)
        warnings += means[0].warnings(reference.design.names(sides[0].cells), sides[0].cells.name)
    differences = {}
    for key, (low, high) in intervals.items():
        ahead, behind = "AB" if key == "accuracy" else "BA"
        differences[key] = {
            "difference": a.scores[key] - b.scores[key],
            "interval": [low, high],
            "better": ahead if low > TINY else behind if high < -TINY else None,
        }
    return {
        "a": a.scores,
        "b": b.scores,
        "differences": differences,
        "verdict": _verdict(differences),
        "signature": reference.signature,
        "warnings": warnings,
    }
