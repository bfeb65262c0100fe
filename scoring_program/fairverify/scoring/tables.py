"""The tables and the chart that the public page and the full report share."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

from ..metrics.shapes import (
    PerSide,
    SideName,
)
from ..report.document import Cell, Chart, Noted, Table
from ..report.drawing import (
    MARKED,
    PLAIN,
    draw_estimate,
    name_rows,
)
from ..report.formats import INTERVAL, number, p_text, span
from .breakdown import Condition
from .results import Assessment, GroupScore

SIDE_TITLES = PerSide(positive="Same-person pairs", negative="Different-people pairs")
DRAWN_GROUPS = 12
_DASH = "\u2013"


def loss(auc: float | None) -> str:
    """1 - AUC, which tells good systems apart where their AUCs all read 0.9999."""
    if auc is None:
        return "undefined"
    two_digits = float(f"{100 * (1 - auc):.2g}")
    return f"{two_digits:.10f}".rstrip("0").rstrip(".") + "%"


def group_table(side: SideName, groups: Sequence[GroupScore], public: bool) -> Table:
    """A `public` one has coarser intervals, and no counts of people."""
    digits, name = 4 if public else 6, f"groups-{side}"
    rows: list[list[Cell]] = [
        [
            group.group,
            Noted(number(group.discrimination), span(test.interval, digits)),
            Noted(number(test.gap), span(test.gap_interval, digits)),
            p_text(test.p_value),
            Noted(f"{group.pairs:,}", "" if public else f"{test.effective_people:.0f}"),
        ]
        for group in groups
        if (test := group.test)
    ]
    if not rows:
        rows = [[group.group, number(group.discrimination), f"{group.pairs:,}"] for group in groups]
        return Table(["Group", "Discrimination", "Pairs compared"], rows, name=name)
    gaps = Noted("Discrimination", INTERVAL), Noted("Behind the best", INTERVAL)
    pairs = Noted("Pairs", "" if public else "effective people")
    return Table(["Group", *gaps, "p", pairs], rows, name=name)


def heat_map(
    assessment: Assessment,
    side: SideName,
    groups: Sequence[GroupScore],
    conditions: Sequence[Condition],
    least: int,
    public: bool,
) -> Table:
    """The loss by condition and group, shaded. A cell with fewer than `least` pairs is a dash."""
    places = list(map(assessment.sides[side].groups.index, groups))

    def shown(auc: float) -> float:
        return round(auc, 3) if public else auc  # shading must not show what rounding hides

    def aucs(row: Condition) -> dict[int, float]:
        cells = ((place, row.groups[place]) for place in places)
        return {at: shown(c.auc) for at, c in cells if c.auc is not None and c.pairs >= least}

    widths = (max(row.values()) - min(row.values()) for row in map(aucs, conditions) if row)
    floor = assessment.uncertainty.noise_floor[side] if assessment.uncertainty else None
    # Never stretch the colours over less than chance alone would give.
    scale = max(*widths, 2 * (floor or 0), 0.02 if public else 1e-9)
    rows: list[list[Cell]] = []
    for attribute, values in groupby(conditions, lambda row: row.attribute):
        rows.append([attribute])
        for row in values:
            known = aucs(row)
            # The total would give away a single hidden cell by subtraction.
            hidden = row.pairs - sum(row.groups[place].pairs for place in known)
            total = _DASH if public and 0 < hidden < least else loss(shown(row.auc))
            cells = {
                place: Noted(loss(auc), shade=0.75 * (max(known.values()) - auc) / scale)
                for place, auc in known.items()
            }
            title = row.condition.replace(f"{attribute}=", "")
            rows.append([title, total, *(cells.get(place, _DASH) for place in places)])
    return Table(["Condition", "All", *(group.group for group in groups)], rows)


def coverage_table(assessment: Assessment, least: int) -> Table:
    """A count of pairs under `least` is not given."""
    sides = [side.coverage for side in assessment.sides.values()]

    def pairs(size: int) -> str:
        return f"{size:,}" if size >= least else f"under {least}"

    rows = [
        ["Pairs", *(pairs(side.pairs) for side in sides)],
        ["Pairs with one group and known conditions", *(pairs(s.pairs_in_cells) for s in sides)],
        ["Pairs that the bias rests on", *(pairs(side.pairs_in_complete_strata) for side in sides)],
        ["Combinations of conditions (strata)", *(f"{side.strata:,}" for side in sides)],
        ["Strata that hold every group", *(f"{side.complete_strata:,}" for side in sides)],
    ]
    return Table(["", *SIDE_TITLES.values()], rows if assessment.has_conditions else rows[:3:2])


def discrimination(groups: Sequence[GroupScore], title: str) -> Chart:
    def draw(figure: Any) -> None:
        axes = figure.subplots()
        for place, group in enumerate(groups):
            look = MARKED if group.test and group.test.is_harmed else PLAIN
            interval = group.test.interval if group.test else None
            draw_estimate(axes, place, group.discrimination, interval, look)
        name_rows(axes, [group.group for group in groups])
        right = 1.05 * max(axes.dataLim.x1, 1e-6)
        axes.set(xlim=(0, right), title=title, xlabel="Discrimination, in AUC")
        axes.locator_params(axis="x", nbins=4)

    values = "; ".join(f"{group.group} {group.discrimination:.4f}" for group in groups)
    alt = f"{title}: discrimination by group, with 95% intervals. {values}."
    return Chart("", draw, (4.4, 1.0 + 0.42 * len(groups)), alt)
