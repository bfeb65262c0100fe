"""The pictures that a report opens with, and the heat map of false matches between groups."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..metrics.shapes import ERRORS, ErrorName, PerError
from .drawing import COLOURS, label, log_ticks, round_percent
from .formats import share
from .group_rates import RATE_TITLES, GroupRow

GREY = "#4f5b6b"


def _draw_kind(
    axes: Axes, rows: Sequence[GroupRow], kind: ErrorName, overall: float, named: str
) -> None:
    rates = [rate for row in rows if (rate := row.rates[kind])] + [overall] * (overall > 0)
    # One tiny group's interval, from 0 to 100%, must not flatten the others.
    ends = [own.high for row in rows if (own := row.intervals[kind])]
    right = min(max([*ends, *rates], default=0.01), 5 * max(rates, default=0.2), 1)
    left = min(rates, default=right / 100) / 4 if kind == "fmr" else 0
    for place, row in enumerate(rows):
        colour, marker = (COLOURS[3], "D") if row.group == named else (COLOURS[0], "o")
        if interval := row.intervals[kind]:
            bar = np.maximum(interval, left)
            axes.plot(bar, [place] * 2, color=colour, lw=2.5, alpha=0.5, solid_capstyle="butt")
        if (rate := row.rates[kind]) is not None:
            if rate >= left:  # a log scale has no place for 0, which is only written
                axes.plot(rate, place, marker, color=colour, clip_on=False)
            axes.annotate(
                share(rate),
                (max(rate, left), place),
                (4, 4),
                textcoords="offset points",
                size=8,
                color=GREY,
                bbox={"color": "white", "pad": 0, "lw": 0},
                annotation_clip=False,
            )
    if overall > left:
        axes.axvline(overall, color=GREY, lw=0.8, ls="--")
    axes.set(xscale="log" if left else "linear", xlim=(left, right * 1.1))
    axes.set_title(RATE_TITLES[kind], size=9)
    if left:
        log_ticks(axes.xaxis, round_percent, sparse=True)
    else:
        axes.xaxis.set_major_formatter(lambda rate, _: round_percent(rate))
        axes.locator_params(axis="x", nbins=5)
    axes.grid(axis="x")


def draw_group_rates(
    figure: Figure, rows: Sequence[GroupRow], overall: PerError[float], named: PerError[str]
) -> None:
    panels = figure.subplots(1, 2, sharey=True)
    for axes, kind in zip(panels, ERRORS, strict=True):
        _draw_kind(axes, rows, kind, overall[kind], named[kind])
    panels[0].set_yticks(range(len(rows)), [label(row.group) for row in rows])
    panels[0].set_ylim(len(rows) - 0.5, -0.7)
