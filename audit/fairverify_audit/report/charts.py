"""The audit's two charts."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fairverify.report.document import Chart, Paragraph
from fairverify.report.drawing import label, line_style

from ..scoring.catalogue import DIMENSIONS, METRICS
from ..scoring.scores import ByName, ScoredAudit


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
