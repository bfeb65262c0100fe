"""The audit's HTML report, for one audit or several side by side."""

from pathlib import Path
from typing import Any

import numpy as np

from fairverify.report.drawing import as_image, canvas, label, line_style
from fairverify.report.markup import Html, grid, image, join, page, small, table, tag, warning_notes

from ..scoring.catalogue import DIMENSIONS, METRICS
from .tables import Audit, gap_lines, has_gap, rows, task


def _finding(audit: Audit) -> str:
    known = {name: score for name, score in audit["dimensions"].items() if score is not None}
    if audit["trustworthiness"] is None:
        return f"{audit['name']} has no scores yet."
    ends = (
        f"{name} ({known[name]:.1f})"
        for name in (max(known, key=known.__getitem__), min(known, key=known.__getitem__))
    )
    return (
        f"{audit['name']} scores {audit['trustworthiness']:.1f} of 10 for trustworthiness, at "
        f"{audit['accuracy']:.1%} accuracy. "
        + ("It is strongest in {} and weakest in {}.".format(*ends) if len(known) > 1 else "")
        + (
            " But its errors differ between groups, which the fairness score does not show."
            if has_gap(audit)
            else ""
        )
    )


def _profiles(audits: list[Audit]) -> Html:
    with canvas(4.6, 2.2 + 0.8 * len(audits)) as figure:
        axes, height = figure.subplots(), 0.8 / len(audits)
        for number, audit in enumerate(audits):
            scores, errors = (
                np.array([audit[key][name] for name in DIMENSIONS], float)
                for key in ("dimensions", "deviations")
            )
            places = np.arange(4) + (number - (len(audits) - 1) / 2) * height
            axes.barh(
                places,
                scores,
                height * 0.9,
                xerr=np.nan_to_num(errors),
                color=line_style(number)["color"],
                hatch=("", "//", "..", "xx")[number % 4],
                edgecolor="white",
                label=label(audit["name"], 30),
            )
            for place, score, error in zip(places, scores, np.nan_to_num(errors), strict=True):
                axes.text(
                    np.nan_to_num(score) + error + 0.15,
                    place,
                    "none"
                    if np.isnan(score)
                    else f"{score:.1f}"
                    + (" (gap)" if has_gap(audit) and place == places[0] else ""),
                    va="center",
                )
        axes.set_yticks(range(4), [name.capitalize() for name in DIMENSIONS])
        axes.set(
            xlim=(0, 12.5),
            ylim=(3.5, -0.5),
            xticks=range(0, 11, 2),
            xlabel="Score (10 is best)",
            title="Dimension profile",
        )
        figure.legend(loc="outside lower center", ncols=2)
        return as_image(
            figure, "Bars of the four dimension scores. The table below has the same numbers."
        )


def _correlations(found: dict[str, dict[str, float | None]], title: str) -> Html:
    import matplotlib

    names = [name for name in found if found[name][name] is not None]
    if len(names) < 2:
        return tag("p", f"{title}: this needs three runs in which the scores vary.", cls="small")
    titles = [METRICS[name].title if name in METRICS else name.capitalize() for name in names]
    side = 2.6 + 0.22 * len(names)
    with canvas(side + 0.9, side) as figure:
        axes = figure.subplots()
        values = np.array([[found[a][b] for b in names] for a in names], float)
        cells = axes.pcolormesh(
            values, cmap=matplotlib.colormaps["PuOr"].with_extremes(bad="#cccccc"), vmin=-1, vmax=1
        )
        places = np.arange(len(names)) + 0.5
        axes.set_yticks(places, [f"{text}  {n}" for n, text in enumerate(titles, 1)], fontsize=8)
        axes.set_xticks(places, [str(n + 1) for n in range(len(names))], fontsize=7)
        axes.set(title=title, aspect=1, ylim=(len(names), 0))
        figure.colorbar(cells, shrink=0.5, ticks=[-1, 0, 1])
        return as_image(
            figure,
            f"{title}: a heat map of correlations. The JSON output has the values.",
            cls="wide" if len(names) > 8 else "",
        )


def audit_page(found: dict[str, Any], examples: list[Path | None]) -> str:
    audits = found["audits"]
    lines = []
    for title, total, cells in rows(audits):
        style = "font-weight:600;background:#f3f5f8" if total else ""
        lines.append(
            [
                tag("td", title, style=style),
                *(tag("td", score, small(raw), style=style) for score, raw in cells),
            ]
        )
    sheets = [
        image(
            path.read_bytes(),
            "jpeg",
            "Test faces, unchanged, augmented and attacked, beside their saliency maps.",
            f"{audit['name']}. Under each image is the model's answer.",
            "wide",
        )
        for audit, path in zip(audits, examples, strict=True)
        if path and path.exists()
    ]
    limits = (
        [
            METRICS[name].title,
            *("{:g} to {:g}".format(*a["metrics"][name]["limits"]) for a in audits),
        ]
        for name in METRICS
    )
    budgets = ([key, *(str(a["budgets"][key]) for a in audits)] for key in audits[0]["budgets"])
    sizes = [
        "test set (a smaller one is used whole)",
        *(str(a.get("test_size", "")) for a in audits),
    ]
    names = [audit["name"] for audit in audits]
    return page(
        "Trustworthiness audit",
        tag("p", " ".join(map(_finding, audits)), cls="finding"),
        join(tag("p", text) for text in gap_lines(audits)),
        join([tag("p", task(audit), cls="small") for audit in audits]),
        warning_notes(found["warnings"]),
        _profiles(audits),
        tag("h2", "All 21 metrics"),
        tag(
            "p",
            f"Each score runs from 0 to 10 between {audits[0]['scale']} limits, with the raw "
            "value under it. Brackets hold the deviation over runs "
            f"({', '.join(str(len(a['runs'])) for a in audits)}).",
        ),
        tag("div", table(["", *names], lines), style=f"max-width:{22 + 10 * len(audits)}rem"),
        tag("h2", "Do the scores move together?"),
        tag(
            "p",
            "Correlations over runs. With few runs, most of what they show is chance. Scores "
            "that did not vary are left out.",
        ),
        _correlations(found["correlations"]["dimensions"], "Dimensions"),
        _correlations(found["correlations"]["metrics"], "Metrics"),
        join([tag("h2", "Examples"), *sheets]) if sheets else "",
        tag("h2", "Method and limits"),
        tag(
            "p",
            "The framework is Schreiner and Kemmerzell's. A dimension is the mean of its "
            "metrics' scores, and trustworthiness is the mean of the four. "
            "These scores compare models under one configuration, and certify nothing. A weak "
            "dimension can hide behind a strong one. "
            "Binary gender and race labels are the data sets' simplification.",
        ),
        tag("p", f"Weights other than 1: {audits[0]['weights']}", cls="small")
        if audits[0]["weights"]
        else "",
        grid(
            [
                table(["Limits, best to worst", *names], limits),
                table(["Budgets", *names], [*budgets, sizes]),
            ]
        ),
    )
