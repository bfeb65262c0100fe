"""From stored raw values to scores. It needs no model, and no torch."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import correlation, fmean, stdev
from typing import Any

from fairverify import FairverifyError
from fairverify.io.documents import check_format, check_keys, is_number, read_yaml

from .budgets import Budgets
from .catalogue import CHANCE, DIMENSIONS, METRICS, RADIUS, names_in

Scores = Mapping[str, float | None]
_NOISE = 1e-4  # a score that moves less has only been rounded differently


@dataclass(frozen=True)
class Config:
    scale: str = "theoretical"
    limits: dict[str, dict[str, float]] = field(default_factory=dict)
    weights: dict[str, float] = field(default_factory=dict)  # of metrics and of dimensions
    budgets: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def load(cls, path: Path | None, scale: str = "theoretical") -> "Config":
        if scale not in ("theoretical", "practical"):
            raise FairverifyError("limits must be 'theoretical' or 'practical'.")
        given = read_yaml(path) if path else {}
        check_format(given, path)
        check_keys(given, ("format", "limits", "weights", "budgets"), path)
        limits, weights, budgets = (
            given.get(key) or {} for key in ("limits", "weights", "budgets")
        )
        if not all(isinstance(part, dict) for part in (limits, weights, budgets)):
            raise FairverifyError(
                f"{path}: limits, weights and budgets must each map names to values."
            )
        check_keys(limits, METRICS, f"{path}, limits")
        check_keys(weights, [*METRICS, *DIMENSIONS], f"{path}, weights")
        for name, ends in limits.items():
            if (
                not isinstance(ends, dict)
                or set(ends) != {"best", "worst"}
                or not all(map(is_number, ends.values()))
                or ends["best"] == ends["worst"]
            ):
                raise FairverifyError(
                    f"{path}: write the limits of {name} as two different numbers, like "
                    f"{{best: 0, worst: 0.1}}."
                )
            higher = METRICS[name].higher_is_better
            if (ends["best"] > ends["worst"]) != higher:
                raise FairverifyError(
                    f"{path}: for {name}, {'higher' if higher else 'lower'} is better. Swap its "
                    "best and worst."
                )
        Budgets().changed(budgets, path)
        for name, weight in weights.items():
            if not is_number(weight) or weight < 0:
                raise FairverifyError(
                    f"{path}: the weight of {name} must be a number of 0 or more."
                )
        return cls(scale, limits, weights, budgets)

    def limits_of(self, name: str, stored: dict[str, Any]) -> list[float]:
        if name in self.limits:
            return [self.limits[name]["best"], self.limits[name]["worst"]]
        known = {CHANCE: 1 / len(stored["classes"]), RADIUS: stored["budgets"]["clever_radius"]}
        return [known.get(end, end) for end in getattr(METRICS[name], self.scale)]


def scaled(raw: float | None, best: float, worst: float) -> float | None:
    return None if raw is None else 10 * min(max((raw - worst) / (best - worst), 0), 1) + 0.0


def _weighted(scores: Scores, names: Sequence[str], weights: Mapping[str, float]) -> float | None:
    """Over those that have a value. One that has none counts neither as 0 nor as 10."""
    known = [
        (score, weights.get(name, 1)) for name in names if (score := scores.get(name)) is not None
    ]
    total = sum(weight for _, weight in known)
    return math.fsum(score * weight for score, weight in known) / total if total else None


def summarize(scores: Scores, weights: Mapping[str, float]) -> dict[str, float | None]:
    """Each dimension's score, and `trustworthiness`, from the metrics' scores."""
    dimensions = {name: _weighted(scores, names_in(name), weights) for name in DIMENSIONS}
    return dimensions | {"trustworthiness": _weighted(dimensions, DIMENSIONS, weights)}


def _spread(rows: Sequence[Scores], name: str) -> tuple[float | None, float | None]:
    values = [value for row in rows if (value := row.get(name)) is not None]
    return fmean(values) if values else None, stdev(values) if len(values) > 1 else None


def correlations(
    rows: Sequence[Scores], names: Sequence[str]
) -> dict[str, dict[str, float | None]]:
    """Pearson's r over runs. It needs three runs in which both scores vary."""

    def between(a: str, b: str) -> float | None:
        pairs = [
            (x, y)
            for row in rows
            if (x := row.get(a)) is not None and (y := row.get(b)) is not None
        ]
        if len(pairs) < 3 or any(
            max(side) - min(side) < _NOISE for side in zip(*pairs, strict=True)
        ):
            return None
        return correlation([x for x, _ in pairs], [y for _, y in pairs])

    return {a: {b: between(a, b) for b in names} for a in names}


def score_audit(stored: dict[str, Any], config: Config) -> dict[str, Any]:
    limits = {name: config.limits_of(name, stored) for name in METRICS}
    raws = [run["raw"] for run in stored["runs"]]
    runs = [{name: scaled(raw.get(name), *limits[name]) for name in METRICS} for raw in raws]
    metrics: dict[str, dict[str, Any]] = {}
    for name, metric in METRICS.items():
        (raw, raw_sd), (score, score_sd) = _spread(raws, name), _spread(runs, name)
        reason = next(
            (run["undefined"][name] for run in stored["runs"] if name in run["undefined"]), None
        )
        metrics[name] = {
            "dimension": metric.dimension,
            "raw": raw,
            "raw_sd": raw_sd,
            "score": score,
            "score_sd": score_sd,
            "limits": limits[name],
            "runs": sum(run[name] is not None for run in runs),
            "status": "measured" if raw is not None else "undefined" if reason else "skipped",
            "reason": reason,
        }
    runs = [run | summarize(run, config.weights) for run in runs]
    # From the metrics' means, so that the table adds up even if a run was cut short.
    totals = summarize({name: row["score"] for name, row in metrics.items()}, config.weights)
    whole = [
        run
        for run in runs
        if all(run[name] is not None for name, row in metrics.items() if row["runs"])
    ]
    missing = [name for name, row in metrics.items() if row["raw"] is None]
    warnings = list(stored.get("warnings", ()))
    if gaps := [found["headline"] for found in stored.get("findings", ()) if found["gap"]]:
        warnings.append(
            f"{' '.join(gaps)} The fairness score does not show this: it is made of differences, "
            "which are near 0 for any accurate model."
        )
    if stored["kind"] == "verifier" and "members_known" not in stored:
        warnings.append(
            "This audit has no test of gaps in error rates, and took the kit's training people "
            "for members, which holds only for a model trained on them alone. Run it again."
        )
    if stored["quick"]:
        warnings.append("These are quick budgets: use the numbers as a first look only.")
    if missing:
        warnings.append(
            f"The scores leave out {len(missing)} of the {len(METRICS)} metrics, which are "
            "skipped or undefined."
        )
    return {
        "format": 1,
        **{key: value for key, value in stored.items() if key != "runs"},
        "scale": config.scale,
        "weights": config.weights,
        "metrics": metrics,
        "dimensions": {name: totals[name] for name in DIMENSIONS},
        "trustworthiness": totals["trustworthiness"],
        "accuracy_score": 10 * stored["accuracy"],
        "deviations": {name: _spread(whole, name)[1] for name in totals},
        "complete": not missing,
        "runs": runs,
        "correlations": {
            "metrics": correlations(whole, list(METRICS)),
            "dimensions": correlations(whole, DIMENSIONS),
        },
        "warnings": warnings,
    }
