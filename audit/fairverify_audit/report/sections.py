"""The parts of the audit's text and page, for one audit or several side by side."""

from collections.abc import Sequence
from pathlib import Path

from fairverify.report.document import (
    HTML,
    TEXT,
    Noted,
    Paragraph,
    Picture,
    Section,
    Table,
    Wording,
    columns,
    only,
    tight,
)

from ..scoring.catalogue import METRICS
from ..scoring.results import AuditResults
from ..scoring.scores import Correlations, ScoredAudit
from .charts import heat_map
from .tables import TOTALS, column


def finding(audits: Sequence[ScoredAudit]) -> Wording:
    sentences = []
    for audit in audits:
        results = audit.results
        if audit.trustworthiness is None:
            sentences.append(f"{results.name} has no scores yet.")
            continue
        sentences.append(
            f"{results.name} scores {audit.trustworthiness:.1f} of 10 for trustworthiness, at "
            f"{results.accuracy:.1%} accuracy."
        )
        known = {name: score for name, score in audit.dimensions.items() if score is not None}
        if len(known) > 1:
            best, worst = (end(known, key=known.__getitem__) for end in (max, min))
            sentences.append(
                f"It is strongest in {best} ({known[best]:.1f}) and weakest in {worst} "
                f"({known[worst]:.1f})."
            )
        if results.has_gap:
            sentences.append(
                "But its errors differ between groups, which the fairness score does not show."
            )
    return Wording.of(any(audit.results.has_gap for audit in audits), sentences)


def _task(results: AuditResults) -> Paragraph:
    model = results.model
    positive = " (positive)" if len(model.classes) == 2 else ""
    text = f"{results.name}. Classes: {'; '.join(model.classes)}{positive}."
    text += f" Groups: {'; '.join(model.groups)}." if model.groups else ""
    text += f" {model.test_size:,} test cases." if model.test_size else ""
    return Paragraph(text, "small", wrap=False)


def tasks(audits: Sequence[ScoredAudit]) -> Section:
    """What was predicted and for whom, and what the scorer found of each verifier."""
    stored = [audit.results for audit in audits]
    findings = (f"{results.name}: {words}" for results in stored for words in results.findings)
    return tight(*map(_task, stored), *findings)


def scores(audits: Sequence[ScoredAudit]) -> Section:
    by_audit = list(map(column, audits))
    titles = max(map(list, by_audit), key=len)  # a verifier has a few more
    rows = {title: [cells.get(title, Noted("")) for cells in by_audit] for title in titles}
    names = [audit.results.name for audit in audits]
    runs, scale = ", ".join(str(len(audit.runs)) for audit in audits), audits[0].scale
    stacked = Table(
        ["", *names],
        [[title, *cells] for title, cells in rows.items()],
        f"Each score runs from 0 to 10 between {scale} limits, with the raw value under it. "
        f"Brackets hold the deviation over runs ({runs}).",
        strong=list(map(titles.index, TOTALS)),
    )
    # The text has no room under a score, so it gives the raw value a column.
    spread = Table(
        ["", *(title for name in names for title in (name, "raw"))],
        [
            ["  " * (title not in TOTALS) + title, *(t for c in cells for t in (c.value, c.note))]
            for title, cells in rows.items()
        ],
    )
    quick = " Quick budgets." if any(audit.results.quick for audit in audits) else ""
    key = f"Scores from 0 to 10 between {scale} limits: mean (deviation). Runs: {runs}.{quick}"
    return Section("All 21 metrics", [only(HTML, stacked), only(TEXT, spread, key)])


def moving_together(correlations: Correlations) -> Section:
    caveat = (
        "Correlations over runs. With few runs, most of what they show is chance. Scores that "
        "did not vary are left out."
    )
    maps = [heat_map(matrix, name.capitalize()) for name, matrix in vars(correlations).items()]
    return Section("Do the scores move together?", [caveat, *maps], HTML)


def examples(audits: Sequence[ScoredAudit], sheets: Sequence[Path]) -> Section:
    alt = "Test faces, unchanged, augmented and attacked, beside their saliency maps."
    caption = "Under each image is the model's answer."
    pictures = [
        Picture(f"{audit.results.name}. {caption}", sheet.read_bytes, alt, "wide")
        for audit, sheet in zip(audits, sheets, strict=False)
        if sheet.exists()
    ]
    return Section("Examples", pictures, HTML)


def method(audits: Sequence[ScoredAudit]) -> Section:
    text = (
        "The framework is Schreiner and Kemmerzell's. A dimension is the mean of its metrics' "
        "scores, and trustworthiness is the mean of the four. These scores compare models under "
        "one configuration, and certify nothing. A weak dimension can hide behind a strong one. "
        "Binary gender and race labels are the data sets' simplification."
    )
    weights = audits[0].weights
    weighting = Paragraph(f"Weights other than 1: {weights}", "small") if weights else None
    limits = [
        [metric.title, *("{:g} to {:g}".format(*audit.metrics[name].limits) for audit in audits)]
        for name, metric in METRICS.items()
    ]
    spent = [
        vars(audit.results.budgets)
        | {"test set (a smaller one is used whole)": audit.results.model.test_size or ""}
        for audit in audits
    ]
    budgets = [[key, *(str(values[key]) for values in spent)] for key in spent[0]]
    names = [audit.results.name for audit in audits]
    tables = Table(["Limits, best to worst", *names], limits), Table(["Budgets", *names], budgets)
    return Section("Method and limits", [text, weighting, columns(*tables)], HTML)
