"""The plots of a submission's report."""

from typing import Any

import numpy as np
from scipy.special import ndtri

from ..metric.design import Design
from ..metric.placements import Placements
from ..metric.rates import Curve
from .drawing import COLOURS, as_image, canvas, label, line_style
from .markup import Html

DRAWN_GROUPS = 12


def discrimination(groups: list[dict[str, Any]], title: str) -> Html:
    with canvas(4.4, 1.0 + 0.42 * len(groups)) as figure:
        axes = figure.subplots()
        for row, group in enumerate(groups):
            clear = group["interval"][0] > 0
            colour = COLOURS[3] if clear else COLOURS[0]
            axes.plot(
                group["interval"],
                [row, row],
                color=colour,
                lw=2.5,
                alpha=0.55,
                solid_capstyle="butt",
            )
            axes.plot(
                group["discrimination"], row, "D" if clear else "o", color=colour, clip_on=False
            )
        axes.set_yticks(range(len(groups)), [label(group["group"]) for group in groups])
        axes.set(ylim=(len(groups) - 0.5, -0.5), title=title, xlabel="Discrimination, in AUC")
        axes.set_xlim(0, max(1e-6, *(group["interval"][1] for group in groups)) * 1.05)
        axes.locator_params(axis="x", nbins=4)
        axes.grid(axis="x")
        values = "; ".join(f"{g['group']} {g['discrimination']:.4f}" for g in groups)
        return as_image(figure, f"{title}: discrimination by group, with 95% intervals. {values}.")


def drawn_groups(design: Design) -> list[int]:
    """The largest groups that have pairs of both kinds."""
    size = len(design.group_names) + 1
    counts = [
        np.bincount(design.group[design.positive == side] + 1, minlength=size)[1:]
        for side in (True, False)
    ]
    fewer = np.minimum(*counts)
    return sorted(
        int(code) for code in np.argsort(-fewer, kind="stable")[:DRAWN_GROUPS] if fewer[code]
    )


def det_curves(placements: Placements, design: Design, codes: list[int]) -> Html:
    with canvas(4.4, 4.4) as figure:
        axes = figure.subplots()
        floor = 10.0 ** np.clip(np.floor(np.log10(20 / placements.opponents(True))), -4, -2)
        ceiling = 0.5
        for number, code in enumerate(codes):
            curve = Curve.among(placements, design.group == code)
            ceiling = max(ceiling, min(0.99, 2 * curve.eer()))
            # A few hundred thresholds, evenly spread along each axis, draw the same line.
            steps = np.geomspace(floor / 10, 1, 250)
            at = np.union1d(np.searchsorted(-curve.fmr, -steps), np.searchsorted(curve.fnmr, steps))
            x, y = (ndtri(np.clip(rate[at], 1e-7, 1 - 1e-7)) for rate in (curve.fmr, curve.fnmr))
            axes.plot(x, y, label=label(design.group_names[code]), **line_style(number))
        ticks = [t for t in (1e-4, 1e-3, 0.01, 0.05, 0.2, 0.5, 0.8, 0.95) if floor <= t <= ceiling]
        limits = ndtri([floor, ceiling])
        axes.set(xlim=limits, ylim=limits, title="Error trade-off (DET)")
        axes.set(xlabel="Strangers accepted (FMR)", ylabel="True matches rejected (FNMR)")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_ticks(ndtri(ticks), [f"{100 * t:g}%" for t in ticks])
        axes.grid()
        figure.legend(loc="outside lower center", ncols=2)
        return as_image(
            figure,
            "One curve for each group, of false non-match rate against false match rate.",
            "Each curve runs through all thresholds. Nearer the lower left is better.",
        )


def distributions(
    placements: Placements, design: Design, codes: list[int], threshold: float | None
) -> Html:
    scores = placements.values.take(placements.level)
    low, high = np.quantile(scores, [0.0005, 0.9995], method="nearest")
    pad = max(abs(low), 1) * 1e-6 if high - low < 1e-9 * max(abs(low), 1e-200) else 0
    edges = np.linspace(low - pad, high + pad, 61)
    with canvas(4.4, max(4.4, 0.9 + 0.7 * len(codes))) as figure:
        panels = figure.subplots(len(codes), sharex=True, squeeze=False)[:, 0]
        for axes, code in zip(panels, codes, strict=True):
            for side, name, style in (
                (False, "Different people", {"color": COLOURS[1], "fill": True, "alpha": 0.55}),
                (True, "Same person", {"color": COLOURS[0], "lw": 1.5}),
            ):
                chosen = scores[(design.group == code) & (design.positive == side)]
                counts, _ = np.histogram(
                    np.clip(chosen, low, high), len(edges) - 1, (edges[0], edges[-1])
                )
                axes.stairs(counts / len(chosen), edges, label=name, **style)
            if threshold is not None and low <= threshold <= high:
                axes.axvline(threshold, color="#4f5b6b", lw=0.8, ls=":")
            axes.set_yticks([])
            axes.set_ylabel(
                label(design.group_names[code], 14), rotation=0, ha="right", va="center"
            )
        panels[0].set_title("Scores")
        panels[-1].set_xlabel("Score")
        figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
        return as_image(
            figure,
            "For each group, histograms of the scores of same-person and different-people pairs.",
            "Less overlap is better. The dotted line is the shared threshold.",
        )
