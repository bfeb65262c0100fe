"""Each group's two error rates at one threshold: the table and the words that fit one screen."""

from collections.abc import Sequence
from typing import NamedTuple

from ..metrics.shapes import ERRORS, Interval, PerError
from ..stats.error_rates import Rates
from ..stats.worst_group import EveryGroupPoint
from .finding import groups_held, quoted
from .formats import share, span_of, strict_threshold, with_range
from .table import Cell, Noted, Table

SHOWN_GROUPS = 10
RATE_TITLES = PerError("Strangers in the group accepted (FMR)", "True matches rejected (FNMR)")


class GroupRow(NamedTuple):
    group: str
    rates: PerError[float | None]
    intervals: PerError[Interval | None]


def rows_of(rates: Rates) -> list[GroupRow]:
    return [
        GroupRow(
            own.group,
            PerError(own.errors.fmr.rate, own.errors.fnmr.rate),
            PerError(own.errors.fmr.interval, own.errors.fnmr.interval),
        )
        for own in rates.groups
    ]


def worst_served(rows: Sequence[GroupRow], named: Sequence[str] = ()) -> list[GroupRow]:
    """As many as fit, in their own order: those `named`, and the surest high rates of each kind."""

    def place(row: GroupRow) -> int:
        def least(own: GroupRow) -> list[float]:
            return [(own.intervals[k] or [own.rates[k] or 0])[0] for k in ERRORS]

        above = ([a > b for a, b in zip(least(own), least(row), strict=True)] for own in rows)
        return -1 if row.group in named else min(map(sum, zip(*above, strict=True)))

    chosen = {row.group for row in sorted(rows, key=place)[:SHOWN_GROUPS]}
    return [row for row in rows if row.group in chosen]


def rates_table(shown: Sequence[GroupRow], groups: int) -> Table:
    rows: list[list[Cell]] = [
        [row.group, *(with_range(row.rates[k], row.intervals[k], share) for k in ERRORS)]
        for row in shown
    ]
    note = "95% interval" if any(any(row.intervals.values()) for row in shown) else ""
    title = "Group" if len(shown) == groups else f"{len(shown)} of {groups:,} groups"
    return Table([title, Noted("FMR within the group", note), Noted("FNMR", note)], rows)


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
            f" It leaves out {quoted(own.group)}, whose {own.error.upper()} there is clearly "
            f"higher: {share(own.rate)}."
            for own in point.overlooked[:1]
        )
    )
