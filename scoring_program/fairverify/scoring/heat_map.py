"""The loss in AUC by condition and group, as a shaded table."""

from ..metrics.shapes import SideName
from ..report.formats import loss
from ..report.markup import Html, join, table, tag
from .breakdown import Condition
from .results import Assessment
from .sections import by_shift, left_out, worst_of
from .tables import SIDE_TITLES

_GROUPS = 12
_DASH = "\u2013"


def _shaded(aucs: list[float | None], scale: float) -> list[str]:
    best = max((auc for auc in aucs if auc is not None), default=0)

    def cell(auc: float) -> Html:
        shade = 0.75 * (best - auc) / scale
        return tag("td", loss(auc), style=f"background:rgba(230,130,0,{shade:.2f})")

    return [_DASH if auc is None else cell(auc) for auc in aucs]


def _width(aucs: list[float | None]) -> float:
    known = [auc for auc in aucs if auc is not None]
    return max(known) - min(known) if known else 0


def heat_map(
    found: Assessment, side: SideName, conditions: list[Condition], least: int, public: bool
) -> Html:
    """A cell with fewer than `least` pairs is a dash."""
    groups = found.sides[side].groups
    named = [group for group in groups if not public or group.pairs >= least]
    drawn = worst_of(named, _GROUPS, by_shift)
    places = [groups.index(group) for group in drawn]

    def shown(auc: float | None, pairs: int) -> float | None:
        if auc is None or pairs < least:
            return None
        return round(auc, 3) if public else auc  # shading must not show what rounding hides

    def overall(row: Condition) -> str:
        # The total would give away a single hidden cell by subtraction.
        sizes = (row.groups[place].pairs for place in places)
        hidden = row.pairs - sum(size for size in sizes if size >= least)
        return _DASH if public and 0 < hidden < least else loss(shown(row.auc, row.pairs))

    conditions = [row for row in conditions if row.pairs >= least]
    aucs = [
        [shown(row.groups[at].auc, row.groups[at].pairs) for at in places] for row in conditions
    ]
    floor = found.uncertainty.noise_floor[side] if found.uncertainty else None
    # Never stretch the colours over less than chance alone would give.
    scale = max(*map(_width, aucs), 2 * (floor or 0), 0.02 if public else 1e-9)
    rows, attribute = [], None
    for row, own in zip(conditions, aucs, strict=True):
        if row.attribute != attribute:
            attribute = row.attribute
            rows.append([attribute])
        title = row.condition.replace(f"{attribute}=", "")
        rows.append([title, overall(row), *_shaded(own, scale)])
    header = ["Condition", "All", *(group.group for group in drawn)]
    heading = tag("h3", SIDE_TITLES[side])
    return join([heading, table(header, rows), left_out(len(drawn), len(named))])
