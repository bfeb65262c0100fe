"""The charts of a submission's report."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ...metrics.rates import Curve
from ...metrics.scores import Measurement
from ...metrics.shapes import ErrorName, Interval, PerScore, ScoreName, Scores
from ...report.document import Chart
from ...report.drawing import COLOURS, GREY, Dot, Panel, dot_chart, label, line_style, log_ticks
from ...report.formats import TITLES, percent, share, significant, times
from ..rates import GroupRates, Rates, ThresholdRates
from ..sections import DRAWN_GROUPS
from .group_rates import RATE_TITLES

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MARKERS = "osD^vP"


def adjusted_ratios(groups: Sequence[GroupRates], kind: ErrorName, has_conditions: bool) -> Chart:
    """The chart that opens the report has the rates as measured."""
    errors = ((group.group, group.errors[kind]) for group in groups)
    dots = [Dot(name, row.adjusted_ratio, row.adjusted_ratio_interval) for name, row in errors]
    unit = "Times the rate of all groups" + ", under like conditions" * has_conditions
    return dot_chart(Panel(RATE_TITLES[kind], dots, times, unit, overall=1, is_log=True))


def by_threshold(
    sweep: Sequence[ThresholdRates], groups: Sequence[GroupRates], kind: ErrorName
) -> Chart | None:
    overall = [step.point.fmr for step in sweep]

    def draw(figure: "Figure") -> None:
        axes, ends = figure.subplots(), [0.5, 2.0]
        steps = [{group.group: group.errors[kind] for group in step.groups} for step in sweep]
        for number, name in enumerate(group.group for group in groups):
            values = [step[name].ratio or np.nan for step in steps]
            axes.plot(overall, values, marker="o", ms=3, label=label(name), **line_style(number))
            ends += values
        axes.axhline(1, color=GREY, lw=0.8)
        axes.set(xscale="log", xlim=(min(overall) / 1.5, max(overall) * 1.5))
        axes.set(yscale="log", ylim=(np.nanmin(ends) / 1.2, np.nanmax(ends) * 1.2))
        axes.set(xlabel="Overall FMR (stricter to the left)", ylabel="Times the rate of all groups")
        axes.set_title(f"{kind.upper()} at other thresholds")
        log_ticks(axes.xaxis, share)
        log_ticks(axes.yaxis, times)
        axes.grid()
        figure.legend(loc="outside lower center", ncols=2)

    caption = "These ratios are as measured. A point is missing where the group has no errors."
    alt = (
        f"Each group's {kind.upper()} as a multiple of all groups', at an overall FMR of "
        f"{', '.join(map(percent, overall))}."
    )
    return Chart(caption, draw, (4.4, 3.0 + 0.12 * len(groups)), alt) if len(sweep) > 1 else None


def largest_groups(rates: Rates) -> list[str]:
    """Of those that have pairs of both kinds."""
    sizes = {row.group: min(row.errors.fmr.pairs, row.errors.fnmr.pairs) for row in rates.groups}
    largest = sorted(sizes, key=sizes.__getitem__, reverse=True)[:DRAWN_GROUPS]
    return [name for name, size in sizes.items() if size and name in largest]


def _draw_det(figure: "Figure", curves: Callable[[], Mapping[str, Curve]], negatives: int) -> None:
    from scipy.special import ndtri

    axes = figure.subplots()
    floor = 10.0 ** np.clip(np.floor(np.log10(20 / negatives)), -4, -2)
    ceiling = 0.5
    for number, (name, curve) in enumerate(curves().items()):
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
        axis.set_ticks(ndtri(ticks), list(map(share, ticks)))
    axes.grid()
    figure.legend(loc="outside lower center", ncols=2)


def det_chart(curves: Callable[[], Mapping[str, Curve]], measured: Measurement) -> Chart:
    """`curves` is slow, so it is called only for a drawing."""
    caption = "Each curve runs through all thresholds. Nearer the lower left is better."
    draw = partial(_draw_det, curves=curves, negatives=measured.placements.opponents(True))
    alt = "Curves of the false non-match rate against the false match rate."
    return Chart(caption, draw, alt=alt, name="det")


class Marker(NamedTuple):
    name: str
    scores: Scores
    intervals: PerScore[Interval] | None = None


def draw_trade_off(figure: "Figure", systems: Sequence[Marker], key: ScoreName) -> None:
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
        axes.yaxis.set_major_formatter(lambda value, _: significant(value))
    axes.set(xlim=(low / 1.5, min(high * 1.5, 1)), ylim=(0, None))
    log_ticks(axes.xaxis, share)
    axes.grid()
    figure.legend(loc="outside lower center", ncols=2)


def group_curves(measured: Measurement, groups: Sequence[str]) -> dict[str, Curve]:
    design = measured.design
    members = ((name, design.group == design.group_names.index(name)) for name in groups)
    return {name: Curve.of(measured.placements, rows) for name, rows in members}


def distributions(measured: Measurement, groups: Sequence[str], threshold: float | None) -> Chart:
    def draw(figure: "Figure") -> None:
        design, scores = measured.design, measured.placements.values.take(measured.placements.level)
        low, high = np.quantile(scores, [0.00001, 0.99999], method="nearest")
        pad = max(abs(low), 1) * 1e-6 if high - low < 1e-9 * max(abs(low), 1e-200) else 0
        panels = figure.subplots(len(groups), sharex=True, squeeze=False)[:, 0]
        for axes, group in zip(panels, groups, strict=True):
            members = design.group == design.group_names.index(group)
            for side, name, style in (
                (False, "Different people", {"color": COLOURS[1], "fill": True, "alpha": 0.55}),
                (True, "Same person", {"color": COLOURS[0], "lw": 1.5}),
            ):
                chosen = np.clip(scores[members & (design.positive == side)], low, high)
                counts, edges = np.histogram(chosen, 60, (low - pad, high + pad))
                axes.stairs(counts / len(chosen), edges, label=name, **style)
            if threshold is not None and low <= threshold <= high:
                axes.axvline(threshold, color=GREY, lw=0.8, ls=":")
            axes.set(yscale="log", ylim=(0.3 / len(scores), 1), yticks=[])
            axes.minorticks_off()
            axes.set_ylabel(label(group, 14), rotation=0, ha="right", va="center")
        panels[0].set_title("Scores")
        panels[-1].set_xlabel("Score")
        figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)

    caption = (
        "Heights are on a log scale, so that rare errors show. The dotted line is the shared "
        "threshold."
    )
    alt = "For each group, histograms of the scores of same-person and different-people pairs."
    return Chart(caption, draw, (4.4, max(4.4, 0.9 + 0.7 * len(groups))), alt)
