"""From stored raw values to scores."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import correlation, fmean, stdev

from fairverify.encoding import Inline
from fairverify.errors import Notice

from .catalogue import CHANCE, DIMENSIONS, METRICS, RADIUS, names_in
from .config import Config
from .results import AuditResults

ByName = Mapping[str, float | None]
Correlations = dict[str, Mapping[str, ByName]]  # a matrix of "dimensions", and one of "metrics"
_NOISE = 1e-4  # a score that moves less has only been rounded differently


@dataclass(frozen=True)
class MetricScore:
    """Means and deviations are over the runs in which it has a value."""

    dimension: str
    raw: float | None
    raw_sd: float | None
    score: float | None
    score_sd: float | None
    limits: tuple[float, float]  # the raw values that score 10 and 0
    runs: int
    status: str  # measured, undefined or skipped
    reason: str | None


@dataclass(frozen=True)
class ScoredAudit:
    results: Inline[AuditResults]  # in the JSON, the scored runs take the place of its raw ones
    scale: str
    weights: dict[str, float]
    metrics: dict[str, MetricScore]
    dimensions: ByName
    trustworthiness: float | None
    accuracy_score: float
    deviations: ByName  # of the dimensions and of trustworthiness
    complete: bool
    runs: list[ByName]
    correlations: Correlations


def _weighted(scores: ByName, names: Sequence[str], weights: Mapping[str, float]) -> float | None:
    """Over those that have a value. One that has none counts neither as 0 nor as 10."""
    known = [
        (score, weights.get(name, 1)) for name in names if (score := scores.get(name)) is not None
    ]
    total = sum(weight for _, weight in known)
    return math.fsum(score * weight for score, weight in known) / total if total else None


def summarize(scores: ByName, weights: Mapping[str, float]) -> dict[str, float | None]:
    """Each dimension's score, and `trustworthiness`, from the metrics' scores."""
    dimensions = {name: _weighted(scores, names_in(name), weights) for name in DIMENSIONS}
    return dimensions | {"trustworthiness": _weighted(dimensions, DIMENSIONS, weights)}


def _spread(runs: Sequence[ByName], name: str) -> tuple[float | None, float | None]:
    values = [value for run in runs if (value := run.get(name)) is not None]
    return fmean(values) if values else None, stdev(values) if len(values) > 1 else None


def correlations(runs: Sequence[ByName]) -> Correlations:
    """Pearson's r over runs. It needs three runs in which both scores vary."""

    def between(a: str, b: str) -> float | None:
        pairs = [(x, y) for run in runs if (x := run[a]) is not None and (y := run[b]) is not None]
        sides = list(zip(*pairs, strict=True))
        varies = len(pairs) >= 3 and all(max(side) - min(side) >= _NOISE for side in sides)
        return correlation(*sides) if varies else None

    return {
        kind: {a: {b: between(a, b) for b in names} for a in names}
        for kind, names in (("dimensions", DIMENSIONS), ("metrics", METRICS))
    }


def _limits(name: str, results: AuditResults, config: Config) -> tuple[float, float]:
    known = {CHANCE: 1 / len(results.model.classes), RADIUS: results.budgets.clever_radius}
    best, worst = (known.get(end, end) for end in getattr(METRICS[name], config.scale))
    return config.limits.get(name, (best, worst))


def _scaled(raw: float | None, best: float, worst: float) -> float | None:
    return None if raw is None else 10 * min(max((raw - worst) / (best - worst), 0), 1) + 0.0


def _caveats(results: AuditResults, missing: int) -> Iterator[Notice]:
    if gaps := [finding.headline for finding in results.findings if finding.gap]:
        yield Notice(
            "audit-score-hides-gap",
            f"{' '.join(gaps)} The fairness score does not show this: it is made of differences, "
            "which are near 0 for any accurate model.",
        )
    if results.model.kind == "verifier" and results.model.members_known is None:
        yield Notice(
            "audit-outdated",
            "This audit has no test of gaps in error rates, and took the kit's training people "
            "for members, which holds only for a model trained on them alone. Run it again.",
        )
    if results.quick:
        yield Notice(
            "audit-quick", "These are quick budgets: use the numbers as a first look only."
        )
    if missing:
        yield Notice(
            "audit-incomplete",
            f"The scores leave out {missing} of the {len(METRICS)} metrics, which are "
            "skipped or undefined.",
        )


def score_audit(results: AuditResults, config: Config) -> ScoredAudit:
    limits = {name: _limits(name, results, config) for name in METRICS}
    raws = [run.raw for run in results.runs]
    runs = [{name: _scaled(raw.get(name), *limits[name]) for name in METRICS} for raw in raws]
    reasons = {name: why for run in reversed(results.runs) for name, why in run.undefined.items()}
    metrics = {}
    for name, metric in METRICS.items():
        count, reason = sum(name in raw for raw in raws), reasons.get(name)
        status = "measured" if count else "undefined" if reason else "skipped"
        spreads = (*_spread(raws, name), *_spread(runs, name))
        metrics[name] = MetricScore(metric.dimension, *spreads, limits[name], count, status, reason)
    measured = [name for name in METRICS if metrics[name].runs]
    scored: list[ByName] = [run | summarize(run, config.weights) for run in runs]
    whole = [run for run in scored if all(run[name] is not None for name in measured)]
    # From the metrics' means, so that the table adds up even if a run was cut short.
    totals = summarize({name: metrics[name].score for name in METRICS}, config.weights)
    missing = len(METRICS) - len(measured)
    return ScoredAudit(
        results=replace(results, warnings=[*results.warnings, *_caveats(results, missing)]),
        scale=config.scale,
        weights=config.weights,
        metrics=metrics,
        dimensions={name: totals[name] for name in DIMENSIONS},
        trustworthiness=totals["trustworthiness"],
        accuracy_score=10 * results.accuracy,
        deviations={name: _spread(whole, name)[1] for name in totals},
        complete=not missing,
        runs=scored,
        correlations=correlations(whole),
    )
