"""The parts of the audit's text and page, for one audit or several side by side."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fairverify.metrics.shapes import BIAS_OF, ERRORS
from fairverify.report.document import (
    HTML,
    TEXT,
    Chart,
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
from fairverify.report.drawing import label, line_style
from fairverify.report.formats import TITLES, p_text, percent, ratio_range, times, with_range

from ..scoring.catalogue import DIMENSIONS, METRICS, names_in
from ..scoring.results import VerifierRates
from ..scoring.scores import ByName, Correlations, MetricScore, ScoredAudit

TOTALS = (*map(str.capitalize, DIMENSIONS), "Trustworthiness", "Accuracy score")
_GAP = "but SIGNIFICANT GAP"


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


def profiles(audits: Sequence[ScoredAudit]) -> Chart:
    def draw(figure: Any) -> None:
        axes, height = figure.subplots(), 0.8 / len(audits)
        for number, audit in enumerate(audits):
            scores = np.array([audit.dimensions[name] for name in DIMENSIONS], float)
            errors = [audit.deviations[name] or 0 for name in DIMENSIONS]
            places = np.arange(4) + (number - (len(audits) - 1) / 2) * height
            axes.barh(
                places,
                scores,
                height * 0.9,
                xerr=errors,
                color=line_style(number)["color"],
                hatch=("", "//", "..", "xx")[number % 4],
                edgecolor="white",
                label=label(audit.results.name, 30),
            )
            for place, score, error in zip(places, scores, errors, strict=True):
                mark = " (gap)" if audit.results.has_gap and place == places[0] else ""
                text = "none" if np.isnan(score) else f"{score:.1f}{mark}"
                axes.text(np.nan_to_num(score) + error + 0.15, place, text, va="center")
        axes.set_yticks(range(4), [name.capitalize() for name in DIMENSIONS])
        axes.set(xlim=(0, 12.5), ylim=(3.5, -0.5), xticks=range(0, 11, 2))
        axes.set(xlabel="Score (10 is best)", title="Dimension profile")
        figure.legend(loc="outside lower center", ncols=2)

    alt = "Bars of the four dimension scores. The table below has the same numbers."
    return Chart("", draw, (4.6, 2.2 + 0.8 * len(audits)), alt)


def heat_map(correlations: Mapping[str, ByName], title: str) -> Chart | Paragraph:
    names = [name for name in correlations if correlations[name][name] is not None]
    if len(names) < 2:
        return Paragraph(f"{title}: this needs three runs in which the scores vary.", "small")

    def draw(figure: Any) -> None:
        axes = figure.subplots(subplot_kw={"facecolor": "#cccccc"})  # where there is no value
        values = np.array([[correlations[a][b] for b in names] for a in names], float)
        cells = axes.pcolormesh(values, cmap="PuOr", vmin=-1, vmax=1)
        titles = [METRICS[name].title if name in METRICS else name.capitalize() for name in names]
        places = np.arange(len(names)) + 0.5
        axes.set_yticks(places, [f"{text}  {n}" for n, text in enumerate(titles, 1)], fontsize=8)
        axes.set_xticks(places, [str(n + 1) for n in range(len(names))], fontsize=7)
        axes.set(title=title, aspect=1, ylim=(len(names), 0))
        figure.colorbar(cells, shrink=0.5, ticks=[-1, 0, 1])

    side = 2.6 + 0.22 * len(names)
    alt = f"{title}: a heat map of correlations. The JSON output has the values."
    return Chart("", draw, (side + 0.9, side), alt)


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


def tasks(audits: Sequence[ScoredAudit]) -> Section:
    """What was predicted and for whom, and what the scorer found of each verifier."""
    paragraphs, findings = [], []
    for audit in audits:
        name, model = audit.results.name, audit.results.model
        positive = " (positive)" if len(model.classes) == 2 else ""
        text = f"{name}. Classes: {'; '.join(model.classes)}{positive}."
        text += f" Groups: {'; '.join(model.groups)}." if model.groups else ""
        text += f" {model.test_size:,} test cases." if model.test_size else ""
        paragraphs.append(Paragraph(text, "small", wrap=False))
        findings += [f"{name}: {words}" for words in audit.results.findings]
    return tight(*paragraphs, *findings)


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
    maps = [heat_map(matrix, name.capitalize()) for name, matrix in correlations.items()]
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
