"""Each group's two error rates at one threshold, as a table, a chart and words."""

from collections.abc import Sequence
from typing import NamedTuple

from ...metrics.shapes import ERRORS, ErrorName, Interval, PerError
from ...report.document import Cell, Chart, Noted, Table
from ...report.drawing import Dot, Panel, dot_chart
from ...report.finding import groups_held, quoted
from ...report.formats import INTERVAL, share, span_of, with_range
from ...stats.finding import Finding
from ...stats.worst_group import EveryGroupPoint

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


def rates_chart(
    every: Sequence[GroupRow], overall: PerError[float], finding: Finding | None
) -> Chart:
    shown = _worst_served(every, finding)

    def panel(kind: ErrorName) -> Panel:
        ratio = finding.ratios[kind] if finding else None
        named = ratio.group if ratio and ratio.clear else None
        dots = [Dot(name, rates[kind], ends[kind], name == named) for name, rates, ends in shown]
        return Panel(RATE_TITLES[kind], dots, share, overall=overall[kind], is_log=kind == "fmr")

    caption = (
        "Further right is worse. The bars are 95% intervals, the dashed line is the overall rate, "
        "and a diamond marks a group that the finding names."
    )
    if len(shown) < len(every):
        caption += f" These are {len(shown)} of {len(every):,} groups."
    return dot_chart(*map(panel, ERRORS), width=7.5, caption=caption, name="rates")


def every_group_text(point: EveryGroupPoint | None) -> str:
    if point is None or point.worst_fnmr is None:
        return "No group has pairs enough for a worst-group FNMR."
    interval = span_of(point.worst_fnmr_interval, share)
    return (
        f"Worst-group FNMR: {Noted(share(point.worst_fnmr), interval)}"
        + (f", for {quoted(point.worst_group)}" if point.worst_group else "")
        + f", with {groups_held(point)} held to an FMR of {share(point.target)}. The threshold "
        f"is then {point.typed_threshold}, and the overall FNMR {share(point.fnmr)}."
        + "".join(
            f" It leaves out {quoted(harmed.group)}, whose {harmed.error.upper()} there is clearly "
            f"higher: {share(harmed.rate)}."
            for harmed in point.overlooked[:1]
        )
    )
