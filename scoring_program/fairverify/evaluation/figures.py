"""The charts of a choice, and of the false matches between groups."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from ..report.document import Chart
from ..report.drawing import COLOURS, label, log_ticks, round_percent
from ..report.finding import groups_held
from ..report.formats import share
from ..stats.choice import Choice
from ..stats.worst_group import EveryGroupPoint
from .results import StudiedSystem, Study
from .tables import where

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_WRITTEN_CELLS = 10  # groups. With more, a cell has no room for its figure


def draw_choice(
    figure: "Figure", choice: Choice, points: Mapping[str, EveryGroupPoint], caveat: str = ""
) -> None:
    """With a `caveat` on the leader, no bar is coloured as a winner's or a loser's."""
    from matplotlib.ticker import PercentFormatter

    axes, names = figure.subplots(), [choice.best, *(rival.name for rival in choice.against)]
    worse = {rival.name for rival in choice.against if rival.clear and not caveat}
    for place, name in enumerate(names):
        rate, interval = points[name].worst_fnmr or 0, points[name].worst_fnmr_interval
        colour = COLOURS[3] if name in worse else "#8793a3" if place or caveat else COLOURS[2]
        axes.barh(place, rate, 0.6, color=colour, alpha=0.75)
        if interval:
            axes.plot(interval, [place] * 2, "|-", color="black", lw=1)
        text = share(rate) + (
            ", clearly worse" if name in worse else "" if place else f", {caveat or 'lowest'}"
        )
        end = interval.high if interval else rate
        axes.annotate(text, (end, place), (6, 0), textcoords="offset points", va="center")
    axes.set_yticks(range(len(names)), [label(name, 24) for name in names])
    axes.set(ylim=(len(names) - 0.5, -0.5), xlim=(0, axes.get_xlim()[1] * 1.3))
    axes.set_title("True matches rejected in the worst-served group")
    axes.set_xlabel(
        f"With {groups_held(points[choice.best])} held to an FMR of {share(choice.target)}"
    )
    axes.set_xticks([tick for tick in axes.get_xticks() if 0 <= tick <= min(axes.get_xlim()[1], 1)])
    axes.xaxis.set_major_formatter(PercentFormatter(1))


def _draw_cross(figure: "Figure", study: Study, system: StudiedSystem) -> None:
    """All the systems share one scale of colours."""
    every = (other.points[study.main_point].cross for other in study.systems)
    rates = [rate for cross in every for row in cross.values() for rate in row.values() if rate]
    least, most = min(rates, default=1e-6) / 1.5, max(rates, default=1e-3) * 1.5
    cross = system.points[study.main_point].cross
    names, axes = list(cross), figure.subplots()
    cells = np.array([[cross[a][b] or np.nan for b in names] for a in names], float)
    mesh = axes.pcolormesh(
        cells, cmap="YlOrBr", norm="log", vmin=least, vmax=most, edgecolors="white", linewidth=0.5
    )
    for row, column in np.ndindex(cells.shape) if len(names) <= _WRITTEN_CELLS else ():
        if (rate := cross[names[row]][names[column]]) is not None:
            text = np.format_float_positional(float(f"{100 * rate:.2g}"), trim="-")
            colour = "white" if rate and rate > least * (most / least) ** 0.65 else "black"
            size = min(9, 52 / len(names))
            axes.text(
                column + 0.5, row + 0.5, text, ha="center", va="center", color=colour, size=size
            )
    ticks, size = np.arange(len(names)) + 0.5, min(9, 200 / len(names))
    axes.set_yticks(ticks, [label(name, 24) for name in names], size=size)
    axes.set_xticks(ticks, [label(n, 24) for n in names], rotation=40, ha="right", size=size)
    axes.set(ylim=(len(names), 0), title="Strangers accepted (FMR), in %")
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    bar = figure.colorbar(mesh, shrink=0.8)
    log_ticks(bar.ax.yaxis, round_percent, sparse=True)


def cross_chart(study: Study, system: StudiedSystem) -> Chart | None:
    caption = (
        f"The FMR between each two groups, at {where(study, system.points[study.main_point])}. "
        "Darker is worse, and a white cell has no false match."
    )
    side = min(3.6 + 0.25 * len(study.groups), 9)
    draw = partial(_draw_cross, study=study, system=system)
    return Chart(caption, draw, (side + 1, side), name="cross") if study.groups else None
