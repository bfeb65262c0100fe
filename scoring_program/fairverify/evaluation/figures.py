"""The chart of the false matches between groups."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from ..report.document import Chart
from ..report.drawing import label, log_ticks
from ..report.formats import share, significant
from .results import StudiedSystem, Study
from .tables import where

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_WRITTEN_CELLS = 10  # groups. With more, a cell has no room for its figure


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
            colour = "white" if rate > least * (most / least) ** 0.65 else "black"
            look = {"ha": "center", "va": "center", "size": min(9, 52 / len(names))}
            axes.text(column + 0.5, row + 0.5, significant(100 * rate, 2), look, color=colour)
    ticks, size = np.arange(len(names)) + 0.5, min(9, 200 / len(names))
    axes.set_yticks(ticks, [label(name, 24) for name in names], size=size)
    axes.set_xticks(ticks, [label(n, 24) for n in names], rotation=40, ha="right", size=size)
    axes.set(ylim=(len(names), 0), title="Strangers accepted (FMR), in %")
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    bar = figure.colorbar(mesh, shrink=0.8)
    log_ticks(bar.ax.yaxis, share, sparse=True)


def cross_chart(study: Study, system: StudiedSystem) -> Chart | None:
    caption = (
        f"The FMR between each two groups, at {where(study, system.points[study.main_point])}. "
        "Darker is worse, and a white cell has no false match."
    )
    side = min(3.6 + 0.25 * len(study.groups), 9)
    draw = partial(_draw_cross, study=study, system=system)
    return Chart(caption, draw, (side + 1, side), name="cross") if study.groups else None
