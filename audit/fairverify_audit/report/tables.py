"""Scored audits as rows: for the report's main table, and for a CSV."""

from collections.abc import Iterator

from fairverify.metrics.shapes import BIAS_OF, ERRORS
from fairverify.report.document import Noted, Row
from fairverify.report.formats import TITLES, p_text, percent, ratio_range, times, with_range

from ..scoring.catalogue import DIMENSIONS, METRICS, names_in
from ..scoring.results import VerifierRates
from ..scoring.scores import MetricScore, ScoredAudit

TOTALS = (*map(str.capitalize, DIMENSIONS), "Trustworthiness", "Accuracy score")
_GAP = "but SIGNIFICANT GAP"
_CSV_KEYS = ("dimension", "status", "score", "score_sd", "raw", "raw_sd", "runs")


def _shown(value: float | None, deviation: float | None, digits: int) -> str:
    if value is None:
        return "none"
    return f"{value:.{digits}f}" + ("" if deviation is None else f" ({deviation:.{digits}f})")


def _cell(metric: MetricScore) -> Noted:
    if metric.raw is None:
        return Noted(metric.status, metric.reason or "")
    return Noted(_shown(metric.score, metric.score_sd, 2), _shown(metric.raw, metric.raw_sd, 3))


def _unscored(verifier: VerifierRates) -> Iterator[tuple[str, str]]:
    for kind in ERRORS:
        text = ""
        if verifier.gaps and (gap := verifier.gaps[kind]):
            size = "" if gap.times is None else f"{times(gap.times)} "
            text = f"{size}({ratio_range(gap.interval)}), p {p_text(gap.p_value)}"
        elif verifier.rates and "gaps" not in verifier.written:  # an earlier release had no test
            text = times(verifier.rates.highest_over_lowest[kind])
        yield f"Gap in {kind.upper()}, one group over another", text
    text = ""
    if verifier.every_group and (point := verifier.every_group[0]).worst_fnmr is not None:
        rate = with_range(point.worst_fnmr, point.worst_fnmr_interval, percent)
        text = f"{rate}, at FMR {percent(point.target)}"
    yield "Worst-group FNMR", text
    for key in BIAS_OF.values():
        yield f"Causal {TITLES[key].lower()}", f"{verifier.challenge[key]:.6f}"


def column(audit: ScoredAudit) -> dict[str, Noted]:
    """By each row's title: the score, noted with the raw value."""
    cells, results = {}, audit.results
    for dimension in DIMENSIONS:
        metrics = {METRICS[name].title: audit.metrics[name] for name in names_in(dimension)}
        measured = sum(metric.raw is not None for metric in metrics.values())
        note = "" if measured == len(metrics) else f"{measured} of {len(metrics)} metrics"
        cells[dimension.capitalize()] = Noted(
            _shown(audit.dimensions[dimension], audit.deviations[dimension], 2),
            _GAP if dimension == "fairness" and results.has_gap else note,
        )
        cells |= {title: _cell(metric) for title, metric in metrics.items()}
        if dimension == "fairness" and results.model.verifier:
            for title, text in _unscored(results.model.verifier):
                cells[title] = Noted(text and "not scored", text)
    cells["Trustworthiness"] = Noted(
        _shown(audit.trustworthiness, audit.deviations["trustworthiness"], 2),
        _GAP if results.has_gap else "" if audit.complete else "incomplete",
    )
    cells["Accuracy score"] = Noted(f"{audit.accuracy_score:.2f}", f"{results.accuracy:.3f}")
    return cells


def csv_rows(audit: ScoredAudit) -> Iterator[Row]:
    results = audit.results

    def row(name: str, **cells: str | float | None) -> Row:
        blank = dict.fromkeys([*_CSV_KEYS, "best", "worst"])
        return {"audit": results.name, "metric": name, **blank, **cells, "quick": results.quick}

    for name, metric in audit.metrics.items():
        best, worst = metric.limits
        yield row(name, best=best, worst=worst, **{key: vars(metric)[key] for key in _CSV_KEYS})
    for name, score in {**audit.dimensions, "trustworthiness": audit.trustworthiness}.items():
        hides_gap = results.has_gap and name in ("fairness", "trustworthiness")
        status = "significant gap" if hides_gap else None
        yield row(name, score=score, score_sd=audit.deviations[name], status=status)
    yield row("accuracy_score", score=audit.accuracy_score)
    if verifier := results.model.verifier:
        yield from (row(key, raw=verifier.challenge[key]) for key in BIAS_OF.values())
        if rates := verifier.rates:
            yield from (row(f"{kind}_gap_p_value", raw=rates.p_value[kind]) for kind in ERRORS)
