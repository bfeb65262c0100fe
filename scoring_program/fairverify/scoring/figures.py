"""The plots of a submission's report."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from scipy.special import ndtri

from ..metrics.design import Design
from ..metrics.placements import Placements
from ..metrics.rates import Curve
from ..metrics.shapes import ErrorName, Interval, PerScore, ScoreName, Scores
from ..report.drawing import COLOURS, as_image, canvas, label, line_style, log_ticks, round_percent
from ..report.formats import TITLES, percent, times
from ..report.group_rates import RATE_TITLES
from ..report.markup import Html
from ..stats.error_rates import GroupRates, ThresholdRates
from .results import GroupScore

DRAWN_GROUPS = 12
_LEAST_RATIO = 0.01
_MARKERS = "osD^vP"


def discrimination(groups: Sequence[GroupScore], title: str) -> Html:
    with canvas(4.4, 1.0 + 0.42 * len(groups)) as figure:
        axes, widest = figure.subplots(), 1e-6
        for row, group in enumerate(groups):
            is_harmed = group.test and group.test.is_harmed
            colour, marker = (COLOURS[3], "D") if is_harmed else (COLOURS[0], "o")
            if group.test:
                bar = group.test.interval
                axes.plot(bar, [row, row], color=colour, lw=2.5, alpha=0.55, solid_capstyle="butt")
                widest = max(widest, bar.high)
            axes.plot(group.discrimination, row, marker, color=colour, clip_on=False)
        axes.set_yticks(range(len(groups)), [label(group.group) for group in groups])
        axes.set(ylim=(len(groups) - 0.5, -0.5), title=title, xlabel="Discrimination, in AUC")
        axes.set_xlim(0, widest * 1.05)
        axes.locator_params(axis="x", nbins=4)
        axes.grid(axis="x")
        values = "; ".join(f"{g.group} {g.discrimination:.4f}" for g in groups)
        return as_image(figure, f"{title}: discrimination by group, with 95% intervals. {values}.")


def ratios(groups: Sequence[GroupRates], key: ErrorName, has_conditions: bool) -> Html:
    with canvas(4.4, 1.4 + 0.45 * len(groups)) as figure:
        axes = figure.subplots()
        ends = [0.5, 2.0]
        errors = [group.errors[key] for group in groups]
        measured = [(own.ratio, own.ratio_interval) for own in errors]
        adjusted = [(own.adjusted_ratio, own.adjusted_ratio_interval) for own in errors]
        series = [(measured, "As measured", -0.14 * has_conditions, COLOURS[0], "o")]
        if has_conditions:
            series.append((adjusted, "Under like conditions", 0.14, COLOURS[1], "s"))
        for found, name, offset, colour, marker in series:
            axes.plot([], [], marker, color=colour, label=name)
            for row, (ratio, interval) in enumerate(found):
                if interval:
                    bar = np.maximum(interval, _LEAST_RATIO)
                    axes.plot(bar, [row + offset] * 2, color=colour, lw=2, alpha=0.55)
                    ends += bar.tolist()
                if ratio:  # a group with no errors has only its bound
                    axes.plot(max(ratio, _LEAST_RATIO), row + offset, marker, color=colour, ms=5)
        axes.axvline(1, color="#4f5b6b", lw=0.8)
        axes.set_yticks(range(len(groups)), [label(group.group) for group in groups])
        axes.set(
            xscale="log", xlim=(min(ends) / 1.2, max(ends) * 1.2), ylim=(len(groups) - 0.5, -0.5)
        )
        axes.set_xlabel("Times the rate of all groups")
        figure.suptitle(RATE_TITLES[key], size=10, weight="bold")
        log_ticks(axes.xaxis, times)
        axes.grid(axis="x")
        if has_conditions:
            figure.legend(loc="outside lower center", ncols=2)
        values = "; ".join(f"{g.group} {times(g.errors[key].ratio)}" for g in groups)
        return as_image(figure, f"{RATE_TITLES[key]}, as a multiple of all groups' rate. {values}.")


def by_threshold(sweep: list[ThresholdRates], groups: Sequence[GroupRates], key: ErrorName) -> Html:
    overall = [step.point.fmr for step in sweep]
    steps = [{g.group: g.errors[key] for g in step.groups} for step in sweep]
    with canvas(4.4, 3.0 + 0.12 * len(groups)) as figure:
        axes = figure.subplots()
        ends = [0.5, 2.0]
        for number, name in enumerate(group.group for group in groups):
            values = [step[name].ratio or np.nan for step in steps]
            axes.plot(overall, values, marker="o", ms=3, label=label(name), **line_style(number))
            ends += values
        axes.axhline(1, color="#4f5b6b", lw=0.8)
        axes.set(xscale="log", yscale="log", ylim=(np.nanmin(ends) / 1.2, np.nanmax(ends) * 1.2))
        axes.set(
            xlim=(min(overall) / 1.5, max(overall) * 1.5),
            title=f"{key.upper()} at other thresholds",
        )
        axes.set(xlabel="Overall FMR (stricter to the left)", ylabel="Times the rate of all groups")
        log_ticks(axes.xaxis, round_percent)
        log_ticks(axes.yaxis, times)
        axes.grid()
        figure.legend(loc="outside lower center", ncols=2)
        return as_image(
            figure,
            f"Each group's {key.upper()} as a multiple of all groups', at an overall FMR of "
            f"{', '.join(map(percent, overall))}.",
            "These ratios are as measured. A point is missing where the group has no errors.",
        )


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


def draw_det(figure: Figure, curves: Mapping[str, Curve], negatives: int) -> None:
    axes = figure.subplots()
    floor = 10.0 ** np.clip(np.floor(np.log10(20 / negatives)), -4, -2)
    ceiling = 0.5
    for number, (name, curve) in enumerate(curves.items()):
        ceiling = max(ceiling, min(0.99, 2 * curve.eer()))
        # A few hundred thresholds, evenly spread along each axis, draw the same line.
        steps = np.geomspace(floor / 10, 1, 250)
        at = np.union1d(np.searchsorted(-curve.fmr, -steps), np.searchsorted(curve.fnmr, steps))
        x, y = (ndtri(np.clip(rate[at], 1e-7, 1 - 1e-7)) for rate in (curve.fmr, curve.fnmr))
        axes.plot(x, y, label=label(name), **line_style(number))
    ticks = [t for t in (1e-4, 1e-3, 0.01, 0.05, 0.2, 0.5, 0.8, 0.95) if floor <= t <= ceiling]
    limits = ndtri([floor, ceiling])
    axes.set(xlim=limits, ylim=limits, title="Error trade-off (DET)")
    axes.set(xlabel="Strangers accepted (FMR)", ylabel="True matches rejected (FNMR)")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(ndtri(ticks), [round_percent(t) for t in ticks])
    axes.grid()
    figure.legend(loc="outside lower center", ncols=2)


class Marker(NamedTuple):
    name: str
    scores: Scores
    intervals: PerScore[Interval] | None = None


def draw_trade_off(figure: Figure, systems: Sequence[Marker], key: ScoreName) -> None:
    """Accuracy against one bias."""
    axes = figure.subplots()
    losses = [1 - system.scores.accuracy for system in systems]
    floor = min((loss for loss in losses if loss > 0), default=1e-6) / 10
    for number, (system, loss) in enumerate(zip(systems, losses, strict=True)):
        x, y, colour = max(loss, floor), system.scores[key], line_style(number)["color"]
        if ranges := system.intervals:
            bar = partial(axes.plot, color=colour, lw=1.2, alpha=0.5)
            bar(np.maximum(1 - np.array(ranges.accuracy), floor), [y, y])
            bar([x, x], ranges[key])
        marker = _MARKERS[number % len(_MARKERS)]
        axes.plot(x, y, marker, color=colour, label=label(system.name), clip_on=False)
    axes.set(xscale="log", title=TITLES[key], xlabel="1 \u2212 AUC", ylabel="Bias")
    low, high = axes.get_xlim()
    biases = [system.scores[key] for system in systems if system.scores[key] > 0]
    if biases and max(biases) > 20 * min(biases):  # or the best systems would lie on the axis
        axes.set_yscale("symlog", linthresh=10 ** np.floor(np.log10(min(biases))), linscale=0.4)
        axes.yaxis.set_major_formatter(
            lambda value, _: np.format_float_positional(round(value, 12), trim="-")
        )
    axes.set(xlim=(low / 1.5, min(high * 1.5, 1)), ylim=(0, None))
    log_ticks(axes.xaxis, round_percent)
    axes.grid()
    figure.legend(loc="outside lower center", ncols=2)


def det_curves(placements: Placements, design: Design, codes: list[int]) -> Html:
    curves = {design.group_names[c]: Curve.among(placements, design.group == c) for c in codes}
    with canvas(4.4, 4.4) as figure:
        draw_det(figure, curves, placements.opponents(True))
        return as_image(
            figure,
            "One curve for each group, of false non-match rate against false match rate.",
            "Each curve runs through all thresholds. Nearer the lower left is better.",
        )


def distributions(
    placements: Placements, design: Design, codes: list[int], threshold: float | None
) -> Html:
    scores = placements.values.take(placements.level)
    low, high = np.quantile(scores, [0.00001, 0.99999], method="nearest")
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
            axes.set(yscale="log", ylim=(0.3 / len(scores), 1), yticks=[])
            axes.minorticks_off()
            axes.set_ylabel(
                label(design.group_names[code], 14), rotation=0, ha="right", va="center"
            )
        panels[0].set_title("Scores")
        panels[-1].set_xlabel("Score")
        figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
        return as_image(
            figure,
            "For each group, histograms of the scores of same-person and different-people pairs.",
            "Heights are on a log scale, so that rare errors show. The dotted line is the shared "
            "threshold.",
        )
