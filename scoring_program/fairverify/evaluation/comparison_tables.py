"""What a comparison's report says of each candidate, and of each two systems."""

from collections.abc import Iterator

from ..metrics.shapes import SCORES, ScoreName
from ..report.document import Row, Rows, Table
from ..report.formats import span
from ..scoring.local.frames import ends
from ..scoring.local.side_by_side import SHORT_TITLES
from .choice_sections import Candidate
from .comparison import SideBySide
from .differences import Difference, Pairing


def candidates(comparison: SideBySide) -> list[Candidate]:
    systems = ((system.name, system.assessment) for system in comparison.systems)
    return [
        Candidate(name, point, assessment.gaps, assessment.embedding, assessment.failed or ())
        for name, assessment in systems
        if (point := assessment.every_group)
    ]


def _differences(comparison: SideBySide) -> Iterator[tuple[Pairing, ScoreName, Difference, str]]:
    """Each with the name of the better system."""
    for pair in comparison.comparisons:
        for key in SCORES:
            change = pair.differences[key]
            winner = {"A": pair.a, "B": pair.b, None: "unclear"}[change.better]
            by_ranks = change.better is not None and change.basis == "ranks"
            yield pair, key, change, winner + ", by ranks" * by_ranks


def differences_table(comparison: SideBySide) -> Table:
    rows = [
        [pair.a, pair.b, SHORT_TITLES[key], f"{gap.difference:+.6f}", span(gap.interval), winner]
        for pair, key, gap, winner in _differences(comparison)
    ]
    caption = "Differences in the challenge's scores, with 95% intervals"
    if len(comparison.systems) > 2:
        caption += f" that hold for all {len(rows)} at once"
    header = ["A", "B", "Score", "A - B", "Interval", "Better"]
    return Table(header, rows, f"{caption}. Unclear does not mean equal.", 3, "differences")


def difference_rows(comparison: SideBySide) -> Rows:
    rows = []
    for pair, key, gap, winner in _differences(comparison):
        row: Row = {"a": pair.a, "b": pair.b, "score": key, "difference": gap.difference}
        rows.append(row | ends("difference", gap.interval) | {"better": winner})
    return Rows("differences", rows)
