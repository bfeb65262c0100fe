"""Error rates overall and by group, with their intervals. What is undefined is None."""

from typing import Any

import numpy as np

from ..metric.arrays import Array
from ..metric.design import Design, People
from ..metric.placements import Placements
from ..metric.rates import Curve, fairness_summaries
from .influence import person_totals
from .intervals import rate_interval

FMR_TARGETS = (1e-2, 1e-3, 1e-4, 1e-5)
_SUPPORT = 3  # false matches that a target must allow, by the rule of three
_PER_GROUP = 30  # false matches wanted for each group at the shared threshold


def _group_rate(rows: Array, wrong: Array, positive: bool, people: People) -> dict[str, Any]:
    if not len(rows):
        return {"rate": None, "interval": None, "errors": 0, "pairs": 0}
    errors = person_totals(people, rows, wrong[rows].astype(float), positive)
    trials = person_totals(people, rows, np.ones(len(rows)), positive)
    share = 1 if positive else 2  # a negative pair is in two people's totals, but is one trial
    return {
        "rate": float(wrong[rows].mean()),
        "interval": rate_interval(errors, trials, share),
        "errors": int(wrong[rows].sum()),
        "pairs": len(rows),
    }


def error_rates(
    placements: Placements, design: Design, people: People, fmr: float | None
) -> dict[str, Any]:
    curve = Curve.of(placements.positives, placements.negatives)
    negatives = placements.opponents(True)

    def point(level: int) -> dict[str, Any]:
        return {
            "threshold": float(placements.values[level])
            if level < len(placements.values)
            else None,
            "fmr": float(curve.fmr[level]),
            "tar": float(1 - curve.fnmr[level]),
        }

    unsupported = dict.fromkeys(("threshold", "fmr", "tar"))
    operating = [
        {"target": t, **(point(curve.level_at(t)) if t * negatives >= _SUPPORT else unsupported)}
        for t in FMR_TARGETS
    ]
    codes = np.flatnonzero(np.bincount(design.group + 1)[1:])
    if fmr is None:
        fmr = next((t for t in (1e-3, 1e-2) if t * negatives >= _PER_GROUP * len(codes)), None)
    level = curve.crossing if fmr is None else curve.level_at(fmr)
    wrong = (placements.level >= level) != design.positive
    groups = []
    for code in codes:
        row: dict[str, Any] = {"group": design.group_names[code]}
        for name, side in (("fmr", False), ("fnmr", True)):
            rows = np.flatnonzero((design.group == code) & (design.positive == side))
            row[name] = _group_rate(rows, wrong, side, people)
        groups.append(row)
    rates = (
        np.array([g[name]["rate"] for g in groups if g[name]["pairs"]]) for name in ("fmr", "fnmr")
    )
    return {
        "eer": curve.eer(),
        "tar_at_fmr": operating,
        "shared_threshold": {"target": fmr, **point(level)},
        "groups": groups,
        **fairness_summaries(*rates),
    }
