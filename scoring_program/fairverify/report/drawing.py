"""The look that all plots share. It leaves pyplot and the user's own settings alone."""

import io
import textwrap
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypedDict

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
PLAIN, MARKED = (COLOURS[0], "o"), (COLOURS[3], "D")  # the colour and shape of a dot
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


class LineStyle(TypedDict):
    color: str
    linestyle: str


def line_style(number: int) -> LineStyle:
    return {"color": COLOURS[number % len(COLOURS)], "linestyle": _DASHES[number % len(_DASHES)]}


def label(name: str, width: int = 20) -> str:
    # A legend drops labels that start with an underscore.
    wrapped = textwrap.fill(printable(name), width, max_lines=3, placeholder="...")
    return " " + wrapped if wrapped.startswith("_") else wrapped


def round_percent(rate: float) -> str:
    return f"{Decimal(f'{100 * rate:g}'):f}%"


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


def draw_estimate(
    axes: "Axes",
    place: float,
    value: float | None,
    interval: Interval | None,
    look: tuple[str, str],
    least: float = 0,
) -> None:
    """A dot on its interval's bar. A log scale has no place for what lies below `least`."""
    colour, marker = look
    if interval:
        bar = [max(end, least) for end in interval]
        axes.plot(bar, [place] * 2, color=colour, lw=2.5, alpha=0.5, solid_capstyle="butt")
    if value is not None and value >= least:
        axes.plot(value, place, marker, color=colour, clip_on=False)


def name_rows(axes: "Axes", names: Sequence[str]) -> None:
    axes.set_yticks(range(len(names)), list(map(label, names)))
    axes.set_ylim(len(names) - 0.5, -0.7)
    axes.grid(axis="x")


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
