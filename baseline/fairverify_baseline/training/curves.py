"""A picture of how training went."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from fairverify.io.outputs import atomic_file
from fairverify.report.drawing import canvas, line_style


def plot_history(
    history: Sequence[Mapping[str, Any]],
    unit: str,
    panels: Mapping[str, Sequence[str]],
    path: Path,
) -> None:
    """`panels` maps each title to the keys drawn under it."""
    with canvas(3.3 * len(panels), 2.9) as figure, atomic_file(path, force=True) as draft:
        for place, (title, keys) in enumerate(panels.items(), 1):
            axes = figure.add_subplot(1, len(panels), place)
            for number, key in enumerate(keys):
                rows = [row for row in history if row[key] is not None]
                x, y = [row[unit] for row in rows], [row[key] for row in rows]
                axes.plot(x, y, marker=".", label=key, **line_style(number))
            axes.set(title=title, xlabel=unit)
            axes.grid()
            if len(keys) > 1:
                axes.legend()
        figure.savefig(draft, dpi=130)
