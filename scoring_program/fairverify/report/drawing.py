"""The look that all plots share. It leaves pyplot and the user's own settings alone."""

import io
import textwrap
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from ..io.terminal import printable
from ..metrics.shapes import Interval
from .document import Chart

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.figure import Figure

# Okabe and Ito's palette, for all common kinds of colour blindness. Dashes repeat its message.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#000000")
GREY = "#4f5b6b"
_DASHES = ("-", "--", "-.", ":")
_STYLE: Any = {
    "font.size": 9,
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.titlesize": 10,
    "axes.titleweight": "bold",
    "axes.formatter.use_mathtext": False,
    "grid.color": "#e6e9ee",
    "legend.frameon": False,
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
    "svg.fonttype": "none",  # the browser draws text, and has fonts for every script
    "svg.hashsalt": "fairverify",  # the same input gives the same file
    "text.parse_math": False,  # a dollar sign in a name is not a formula
    "text.usetex": False,
}
_BESIDE_DOT: Any = {
    "textcoords": "offset points",
    "size": 8,
    "color": GREY,
    "bbox": {"color": "white", "pad": 0, "lw": 0},
    "annotation_clip": False,
}


def line_style(number: int) -> dict[str, Any]:
    return {"color": COLOURS[number % len(COLOURS)], "linestyle": _DASHES[number % len(_DASHES)]}


def label(name: str, width: int = 20) -> str:
    # A legend drops labels that start with an underscore.
    wrapped = textwrap.fill(printable(name), width, max_lines=3, placeholder="...")
    return " " + wrapped if wrapped.startswith("_") else wrapped


def log_ticks(axis: "Axis", form: Callable[[float], str], sparse: bool = False) -> None:
    """Plain numbers at round values, and few enough to read on a phone."""
    low, high = axis.get_view_interval()
    span = high / low * (4 if sparse else 1)
    steps = (1, 2, 5) if span < 60 else (1, 3) if span < 500 else (1,)
    ticks = [
        s * 10.0**power for power in range(-12, 5) for s in steps if low <= s * 10.0**power <= high
    ]
    axis.set_ticks(ticks, [form(tick) for tick in ticks])
    axis.set_ticks([], minor=True)


class Dot(NamedTuple):
    """An estimate, on its interval's bar. One that is marked is a red diamond."""

    name: str
    value: float | None
    interval: Interval | None
    is_marked: bool = False
    remark: str = ""  # follows its figure


class Panel(NamedTuple):
    title: str
    dots: Sequence[Dot]
    form: Callable[[float], str]  # writes the figures and the ticks
    unit: str = ""
    overall: float = 0  # a dashed line
    is_log: bool = False


def _draw_panel(axes: "Axes", panel: Panel) -> None:
    dots, form = panel.dots, panel.form
    values = list(filter(None, [panel.overall, *(dot.value for dot in dots)]))
    ends = [dot.interval.high for dot in dots if dot.interval]
    # One tiny group's interval, from 0 to 100%, must not flatten the others.
    right = min(max([0, *ends, *values]) or 0.01, 5 * max(values, default=0.2))
    left = min(values, default=right / 100) / 4 if panel.is_log else 0
    for place, (_, value, interval, is_marked, remark) in enumerate(dots):
        colour, marker = (COLOURS[3], "D") if is_marked else (COLOURS[0], "o")
        if interval:
            bar = [max(end, left) for end in interval]
            axes.plot(bar, [place] * 2, color=colour, lw=2.5, alpha=0.5, solid_capstyle="butt")
        if value is not None:
            at = max(value, left), place
            axes.plot(*at, marker, color=colour, clip_on=False, visible=value >= left)
            axes.annotate(form(value) + remark, at, (4, 4), **_BESIDE_DOT)
    if panel.overall:
        axes.axvline(panel.overall, color=GREY, lw=0.8, ls="--")
    axes.set(xscale="log" if left else "linear", xlim=(left, right * 1.1), xlabel=panel.unit)
    axes.set_title(panel.title, size=9)
    axes.set_yticks(range(len(dots)), [label(dot.name) for dot in dots])
    axes.set_ylim(len(dots) - 0.5, -0.7)
    axes.grid(axis="x")
    if left:
        log_ticks(axes.xaxis, form, sparse=True)
    else:
        axes.xaxis.set_major_formatter(lambda tick, _: form(tick))
        axes.locator_params(axis="x", nbins=4)


def dot_chart(*panels: Panel, width: float = 4.4, caption: str = "", name: str = "") -> Chart:
    """The panels stand side by side, and must name the same rows."""

    def draw(figure: "Figure") -> None:
        (row,) = figure.subplots(1, len(panels), sharey=True, squeeze=False)
        for axes, panel in zip(row, panels, strict=True):
            _draw_panel(axes, panel)

    def in_words(panel: Panel) -> str:
        dots = (
            f"{name} {panel.form(value)}" for name, value, *_ in panel.dots if value is not None
        )
        return f"{panel.title}: {'; '.join(dots)}."

    alt = " ".join(map(in_words, panels))
    return Chart(caption, draw, (width, 1.0 + 0.4 * len(panels[0].dots)), alt, name)


@contextmanager
def canvas(width: float, height: float) -> Iterator["Figure"]:
    import matplotlib
    from matplotlib.figure import Figure

    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield Figure(figsize=(width, height), layout="constrained")


def save_chart(chart: Chart, target: Path | io.BytesIO, kind: Literal["svg", "pdf"]) -> None:
    undated = {"Date": None, "Creator": None} if kind == "svg" else {"CreationDate": None}
    with canvas(*chart.size) as figure:
        chart.draw(figure)
        figure.savefig(target, format=kind, metadata=undated)
