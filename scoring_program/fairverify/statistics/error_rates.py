"""Error rates overall and by group, and the gaps between groups. What is undefined is None."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..metric.arrays import Array
from ..metric.cells import Cells
from ..metric.design import Design
from ..metric.folds import accuracy_spread
from ..metric.placements import Placements
from ..metric.rates import Curve, fairness_summaries
from ..result import Facts
from .clusters import Clusters
from .disparity import error_test
from .ratios import ErrorCounts

FMR_TARGETS = (1e-2, 1e-3, 1e-4, 1e-5)
RATE_OF = {"negative": "fmr", "positive": "fnmr"}
_SWEEP = (1e-1, 1e-2, 1e-3, 1e-4)
_SUPPORT = 3  # false matches that a target must allow, by the rule of three
_PER_GROUP = 30  # false matches wanted for each group at the shared threshold
_NEAR_TARGET = 0.5  # tied scores can leave the FMR far below its target
_NO_PAIRS = {"errors": 0, "pairs": 0} | dict.fromkeys(
    ("rate", "interval", "ratio", "ratio_interval", "adjusted_ratio", "adjusted_ratio_interval")
)


@dataclass(frozen=True)
class _Kind:
    """One kind of error, over its side's pairs with the conditions pooled and kept apart."""

    raw: Clusters
    adjusted: Clusters

    @classmethod
    def of(cls, adjusted: Clusters, design: Design) -> "_Kind":
        pooled = np.zeros(len(design.group), np.int8)
        cells = Cells.of(adjusted.cells.positive, design.positive, design.group, pooled, 1)
        return cls(Clusters(cells, adjusted.people), adjusted)

    def gaps(self, wrong: Array) -> tuple[dict[int, Facts], float | None]:
        """A row for each group's code, and the most times the others' rate that any could have."""
        raw, adjusted = (
            ErrorCounts.of(c, wrong.take(c.cells.rows)) for c in (self.raw, self.adjusted)
        )
        rows = {
            code: _NO_PAIRS
            | {
                "rate": errors / pairs,
                "interval": interval,
                "errors": int(errors),
                "pairs": int(pairs),
            }
            | {"ratio": ratio, "ratio_interval": ratio_interval}
            for code, errors, pairs, interval, (ratio, ratio_interval) in zip(
                self.raw.cells.groups.tolist(),
                raw.errors.tolist(),
                raw.pairs.tolist(),
                raw.rate_intervals(),
                raw.ratios(),
                strict=True,
            )
        }
        for code, (ratio, interval) in zip(
            self.adjusted.cells.groups, adjusted.ratios(), strict=True
        ):
            rows[code] |= {"adjusted_ratio": ratio, "adjusted_ratio_interval": interval}
        return rows, adjusted.largest_hidden()


class _Thresholds:
    def __init__(self, placements: Placements, design: Design, sides: Sequence[Clusters]) -> None:
        self.placements, self.design = placements, design
        self.curve = Curve.of(placements.positives, placements.negatives)
        self.negatives = placements.opponents(True)
        self.codes = np.flatnonzero(np.bincount(design.group + 1)[1:]).tolist()
        self.kinds = {RATE_OF[side.cells.name]: _Kind.of(side, design) for side in reversed(sides)}

    def point(self, level: int) -> Facts:
        values = self.placements.values
        return {
            "threshold": float(values[level]) if level < len(values) else None,
            "fmr": float(self.curve.fmr[level]),
            "tar": float(1 - self.curve.fnmr[level]),
        }

    def reaches(self, target: float) -> bool:
        return bool(self.curve.fmr[self.curve.level_at(target)] >= _NEAR_TARGET * target)

    def default_target(self) -> float | None:
        wanted = _PER_GROUP * len(self.codes)
        return next(
            (t for t in (1e-3, 1e-2) if t * self.negatives >= wanted and self.reaches(t)), None
        )

    def wrong(self, level: int) -> Array:
        return (self.placements.level >= level) != self.design.positive

    def by_group(self, level: int) -> Facts:
        wrong = self.wrong(level)
        gaps = {name: kind.gaps(wrong) for name, kind in self.kinds.items()}
        groups = [
            {"group": self.design.group_names[code]}
            | {name: dict(rows.get(code, _NO_PAIRS)) for name, (rows, _) in gaps.items()}
            for code in self.codes
        ]
        rates = {name: [row["rate"] for row in rows.values()] for name, (rows, _) in gaps.items()}
        return {
            "groups": groups,
            "highest_over_lowest": {
                name: max(own) / min(own) if len(own) > 1 and min(own) else None
                for name, own in rates.items()
            },
            "ratio_bound": {name: most for name, (_, most) in gaps.items()},
        }

    def tested(self, level: int) -> Facts:
        """`by_group`, with p-values for each group and for all of them together."""
        found, wrong = self.by_group(level), self.wrong(level)
        for name, kind in self.kinds.items():
            for key, clusters in (("p_value", kind.adjusted), ("unadjusted_p_value", kind.raw)):
                verdict = error_test(clusters, wrong.take(clusters.cells.rows))
                # A threshold that decides all pairs alike tests nothing.
                is_trivial = level in (0, len(self.placements.values))
                found.setdefault(key, {})[name] = None if is_trivial else verdict.p_value
                own = dict(zip(clusters.cells.groups.tolist(), verdict.group_p_values, strict=True))
                for code, row in zip(self.codes, found["groups"], strict=True):
                    row[name][key] = own.get(code)
        return found


def error_rates(
    placements: Placements,
    design: Design,
    sides: Sequence[Clusters],
    fmr: float | None = None,
    threshold: float | None = None,
) -> tuple[Facts, list[str]]:
    """The `rates` of the JSON, and warnings. `fmr` or `threshold` sets the shared threshold."""
    at = _Thresholds(placements, design, sides)
    curve, warnings = at.curve, []
    shared: dict[str, Any]
    if threshold is not None:
        level = int(np.searchsorted(placements.values, threshold))
        shared = {"target": None, **at.point(level), "threshold": threshold}
        if level in (0, len(placements.values)):
            warnings.append(
                f"The threshold {threshold:g} {'rejects' if level else 'accepts'} every pair: the "
                f"scores run from {placements.values[0]:.6g} to {placements.values[-1]:.6g}. "
                "Imported distances are negated, and so must their threshold be."
            )
    else:
        target = fmr or at.default_target()
        level = curve.nearest_equal if target is None else curve.level_at(target)
        shared = {"target": target, **at.point(level)}
        if target and not at.reaches(target):
            warnings.append(
                f"No threshold gives an FMR near {target:g}, since the scores are tied or the "
                f"pairs too few. The nearest one below it gives {shared['fmr']:.3g}."
            )
    found = at.tested(level)
    rates = (
        np.array([g[name]["rate"] for g in found["groups"] if g[name]["pairs"]])
        for name in at.kinds
    )
    for row in found["groups"]:
        errors, pairs = (sum(row[name][key] for name in at.kinds) for key in ("errors", "pairs"))
        has_both = all(row[name]["pairs"] for name in at.kinds)
        row["accuracy"] = 1 - errors / pairs if has_both else None
    accuracies = [row["accuracy"] for row in found["groups"] if row["accuracy"] is not None]
    unsupported = dict.fromkeys(("threshold", "fmr", "tar"))
    sweep = {t: curve.level_at(t) for t in _SWEEP if t * at.negatives >= _SUPPORT and at.reaches(t)}
    return {
        "eer": curve.eer(),
        "tar_at_fmr": [
            {"target": t}
            | (at.point(curve.level_at(t)) if t * at.negatives >= _SUPPORT else unsupported)
            for t in FMR_TARGETS
        ],
        "shared_threshold": shared,
        **found,
        **fairness_summaries(*rates),
        **accuracy_spread(np.array(accuracies)),
        "by_threshold": [
            {"target": t, **at.point(step), **at.by_group(step)} for t, step in sweep.items()
        ],
    }, warnings


def without_inference(rates: Any) -> Any:
    """The same figures with no interval and no test, for pairs whose people are not known."""
    if isinstance(rates, list):
        return list(map(without_inference, rates))
    if not isinstance(rates, dict):
        return rates

    def blank(value: Any) -> Any:
        return dict.fromkeys(value) if isinstance(value, dict) else None

    inferred = ("interval", "p_value", "ratio_bound")
    return {
        key: blank(value) if key.endswith(inferred) else without_inference(value)
        for key, value in rates.items()
    }
