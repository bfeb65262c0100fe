"""Each group's two error rates at one threshold, as a table, a chart and words."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from ..metrics.shapes import ERRORS, ErrorName, Interval, PerError
from ..stats.finding import Finding
from ..stats.worst_group import EveryGroupPoint
from .document import Cell, Chart, Noted, Table
from .drawing import GREY, MARKED, PLAIN, draw_estimate, log_ticks, name_rows, round_percent
from .finding import groups_held, quoted
from .formats import INTERVAL, share, span_of, strict_threshold, with_range

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_SHOWN_GROUPS = 10
RATE_TITLES = PerError("Strangers in the group accepted (FMR)", "True matches rejected (FNMR)")


class GroupRow(NamedTuple):
    group: str
    rates: PerError[float | None]
    intervals: PerError[Interval | None]


def _named_by(finding: Finding) -> list[str]:
    named = [gap.group for gap in (*finding.scores[:1], *finding.unproven.values()) if gap]
    clear = [ratio for ratio in finding.ratios.values() if ratio and ratio.clear]
    return named + [group for ratio in clear for group in (ratio.group, ratio.against)]


def _worst_served(rows: Sequence[GroupRow], finding: Finding | None) -> list[GroupRow]:
    """As many as fit, in their order: those that the finding names, and the surest high rates."""
    named = _named_by(finding) if finding else []
    least = [[(row.intervals[k] or [row.rates[k] or 0])[0] for row in rows] for k in ERRORS]

    def rank(place: int) -> int:
        above = (sum(rate > rates[place] for rate in rates) for rates in least)
        return -1 if rows[place].group in named else min(above)

    return [rows[place] for place in sorted(sorted(range(len(rows)), key=rank)[:_SHOWN_GROUPS])]


def rates_table(every: Sequence[GroupRow], finding: Finding | None) -> Table:
    shown = _worst_served(every, finding)
    rows: list[list[Cell]] = [
        [row.group, *(with_range(row.rates[k], row.intervals[k], share) for k in ERRORS)]
        for row in shown
    ]
    note = INTERVAL if any(any(row.intervals.values()) for row in shown) else ""
    title = "Group" if len(shown) == len(every) else f"{len(shown)} of {len(every):,} groups"
    return Table([title, Noted("FMR within the group", note), Noted("FNMR", note)], rows)


def _draw_kind(
    axes: "Axes", rows: Sequence[GroupRow], kind: ErrorName, overall: float, named: str
) -> None:
    rates = [rate for row in rows if (rate := row.rates[kind])] + [overall] * (overall > 0)
    # One tiny group's interval, from 0 to 100%, must not flatten the others.
    ends = [interval.high for row in rows if (interval := row.intervals[kind])]
    right = min(max([*ends, *rates], default=0.01), 5 * max(rates, default=0.2), 1)
    left = min(rates, default=right / 100) / 4 if kind == "fmr" else 0
    for place, row in enumerate(rows):
        rate, look = row.rates[kind], MARKED if row.group == named else PLAIN
        draw_estimate(axes, place, rate, row.intervals[kind], look, left)
        if rate is not None:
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


def rates_chart(
    every: Sequence[GroupRow], overall: PerError[float], finding: Finding | None
) -> Chart:
    shown = _worst_served(every, finding)

    def draw(figure: "Figure") -> None:
        for axes, kind in zip(figure.subplots(1, 2, sharey=True), ERRORS, strict=True):
            ratio = finding.ratios[kind] if finding else None
            named = ratio.group if ratio and ratio.clear else ""
            _draw_kind(axes, shown, kind, overall[kind], named)
            name_rows(axes, [row.group for row in shown])

    caption = (
        "Further right is worse. The bars are 95% intervals, the dashed line is the overall rate, "
        "and a diamond marks a group that the finding names."
    )
    if len(shown) < len(every):
        caption += f" These are {len(shown)} of {len(every):,} groups."
    alt = "; ".join(
        f"{row.group}: FMR {share(row.rates.fmr)}, FNMR {share(row.rates.fnmr)}" for row in shown
    )
    return Chart(caption, draw, (7.5, 0.9 + 0.38 * len(shown)), alt, "rates")


def every_group_text(point: EveryGroupPoint | None, is_distance: bool = False) -> str:
    if point is None or point.worst_fnmr is None:
        return "No group has pairs enough for a worst-group FNMR."
    threshold = "above every score"
    if point.threshold is not None:
        threshold = strict_threshold(point.threshold, is_distance)
    interval = span_of(point.worst_fnmr_interval, share)
    return (
        f"Worst-group FNMR: {Noted(share(point.worst_fnmr), interval)}"
        + (f", for {quoted(point.worst_group)}" if point.worst_group else "")
        + f", with {groups_held(point)} held to an FMR of {share(point.target)}. The threshold "
        f"is then {threshold}, and the overall FNMR {share(point.fnmr)}."
        + "".join(
            f" It leaves out {quoted(harmed.group)}, whose {harmed.error.upper()} there is clearly "
            f"higher: {share(harmed.rate)}."
            for harmed in point.overlooked[:1]
        )
    )
