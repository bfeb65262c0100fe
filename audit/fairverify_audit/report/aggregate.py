"""Stored audits, scored side by side. No model is run, and torch is not needed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from fairverify.encoding import Hidden, to_json
from fairverify.errors import Notice
from fairverify.io.outputs import PathLike, write_json
from fairverify.metrics.shapes import BIAS_OF, ERRORS
from fairverify.report.document import HTML, TEXT, Document, Paragraph, Row, Warnings, only
from fairverify.report.paper import write_rows
from fairverify.report.result import Reported

from ..scoring.config import Config
from ..scoring.results import EXAMPLES, AuditResults, read_results, results_file
from ..scoring.scores import Correlations, ScoredAudit, correlations, score_audit
from . import sections

_CSV_KEYS = ("dimension", "status", "score", "score_sd", "raw", "raw_sd", "runs")


@dataclass(frozen=True, kw_only=True)
class Aggregate(Reported):
    format: int = 1
    audits: list[ScoredAudit]
    correlations: Correlations
    warnings: list[Notice]
    sheets: Hidden[list[Path]]  # each audit's examples, if they are to be shown

    def document(self) -> Document:
        blocks = [
            only(HTML, sections.finding(self.audits)),
            sections.tasks(self.audits),
            only(HTML, Warnings(self.warnings), sections.profiles(self.audits)),
            sections.scores(self.audits),
            sections.moving_together(self.correlations),
            sections.examples(self.audits, self.sheets),
            sections.method(self.audits),
        ]
        return Document("Trustworthiness audit", blocks)

    def write_csv(self, path: Path, *, force: bool) -> None:
        write_rows(path, [row for audit in self.audits for row in csv_rows(audit)], force)


@dataclass(frozen=True)
class FinishedAudit(Reported):
    scores: Aggregate  # of it alone
    out: Path

    @classmethod
    def write(cls, out: Path, config: Config, sheet: Path | None) -> "FinishedAudit":
        scores = replace(score_audits([out], config), sheets=[sheet] if sheet else [])
        # These three follow from results.json, so making them again loses nothing.
        write_json(out / "scores.json", scores.audits[0], force=True)
        scores.write_csv(out / "scores.csv", force=True)
        scores.write_report(out / "report.html", force=True)
        return cls(scores, out)

    def to_dict(self) -> dict[str, Any]:
        return to_json(self.scores.audits[0])

    def document(self) -> Document:
        whole = self.scores.document()
        files = f"Wrote report.html, scores.json and scores.csv in {self.out}."
        return replace(whole, blocks=[*whole.blocks, only(TEXT, Paragraph(files, wrap=False))])


def _mismatches(audits: Sequence[AuditResults], config: Config) -> Iterator[Notice]:
    settings: dict[str, set[object]] = {
        "budgets": {audit.budgets for audit in audits},
        "kind of model": {audit.model.kind for audit in audits},
        "number of classes": {len(audit.model.classes) for audit in audits},
        "number of groups": {len(audit.model.groups or ()) for audit in audits},
    }
    if unlike := " and ".join(what for what, values in settings.items() if len(values) > 1):
        yield Notice(
            "audits-not-comparable",
            f"These audits differ in their {unlike}, so their scores are not directly comparable.",
        )
    if any(replace(audit.budgets, **config.budgets) != audit.budgets for audit in audits):
        yield Notice(
            "audit-budgets-ignored",
            f"The budgets in {config.path} apply only to a new audit, not to stored ones.",
        )


def score_audits(paths: Sequence[PathLike], config: Config, examples: bool = False) -> Aggregate:
    files = [results_file(Path(path)) for path in paths]
    stored = list(map(read_results, files))
    if len({results.name for results in stored}) < len(stored):
        stored = [replace(r, name=str(path)) for r, path in zip(stored, paths, strict=True)]
    audits = [score_audit(results, config) for results in stored]
    # One audit given twice would count its runs twice.
    distinct = {(a.results.model.fingerprint, a.results.seed, a.results.budgets): a for a in audits}
    runs = [run for audit in distinct.values() for run in audit.runs]
    warnings = [notice.about(a.results.name) for a in audits for notice in a.results.warnings]
    return Aggregate(
        audits=audits,
        correlations=audits[0].correlations if len(audits) == 1 else correlations(runs),
        warnings=[*warnings, *_mismatches(stored, config)],
        sheets=[file.with_name(EXAMPLES) for file in files if examples],
    )


def aggregate(
    results: Sequence[PathLike], *, limits: str = "theoretical", config: PathLike | None = None
) -> dict[str, Any]:
    """Score stored audits again. Returns what `fairverify audit aggregate --json` prints."""
    return score_audits(results, Config.load(config, limits)).to_dict()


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
