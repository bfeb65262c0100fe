"""Each group's two error rates at one threshold, as a table, a chart and words."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ...metrics.ranked import Decisions
from ...metrics.shapes import ERRORS, ErrorName, Interval, PerError
from ...report.document import Cell, Chart, Noted, Table
from ...report.drawing import Dot, Panel, dot_chart
from ...report.finding import quoted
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


def decisions_text(decisions: Decisions | None) -> str:
    """It follows a sentence on the two rates."""
    if not decisions:
        return ""
    return (
        f" Failures are in no FMR. The failure-to-acquire rate is "
        f"{share(decisions.failure_to_acquire_rate)}, the FAR {share(decisions.far)} and the FRR "
        f"{share(decisions.frr)}."
    )


def failures_table(groups: Mapping[str, Decisions | None], unit: str) -> Table:
    """It has no rows where nothing failed."""
    rows = [[name, *map(share, vars(row).values())] for name, row in groups.items() if row]
    caption = (
        f"The share of {unit} that failed, and ISO/IEC 19795's rates for the whole system at the "
        "operating threshold, in which a failure is a rejection."
    )
    return Table(["Group", "Failure to acquire", "FAR", "FRR"], rows, caption, name="failures")


def every_group_text(point: EveryGroupPoint | None) -> str:
    if point is None or point.worst_fnmr is None:
        return "No group has pairs enough for a worst-group FNMR."
    interval = span_of(point.worst_fnmr_interval, share)
    return (
        f"Worst-group FNMR, for comparing systems: {Noted(share(point.worst_fnmr), interval)}"
        + (f", for {quoted(point.worst_group)}" if point.worst_group else "")
        + f", with every group's FMR held to {share(point.target)} on these pairs alone."
    )
