"""What `compare_all` returns, and its sections."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any

import pandas as pd

from ..encoding import to_json
from ..errors import Notice
from ..metrics.shapes import SCORES
from ..report.document import (
    FULL,
    SCREEN,
    Blocks,
    Document,
    Paragraph,
    Row,
    Rows,
    Table,
    Warnings,
    Wording,
    only,
)
from ..report.formats import span
from ..report.provenance import provenance_section
from ..report.result import Reported
from ..scoring.local import frames
from ..scoring.local.recommended import recommended_text
from ..scoring.local.side_by_side import SHORT_TITLES, system_details, systems_table
from ..scoring.results import System
from ..scoring.sections import in_words, writer_for
from ..stats.choice import Choice
from .choice_sections import (
    Candidate,
    choice_chart,
    choice_in_words,
    choice_table,
    margin_rows,
    margins_table,
)
from .differences import Pairing


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Reported):
    """Several systems on the same pairs."""

    systems: list[System]
    comparisons: list[Pairing]  # none without inference
    level: float
    signature: str
    warnings: list[Notice]
    choice: Choice | None  # None: no group has pairs enough

    @cached_property
    def error_rates(self) -> pd.DataFrame:
        """A row for each system and group, at that system's operating threshold."""
        each = {system.name: frames.error_rates(system.assessment) for system in self.systems}
        return pd.concat(each, names=["system"])

    @property
    def words(self) -> Wording | None:
        return choice_in_words(self.choice, _candidates(self)) if self.choice else None

    def document(self) -> Document:
        return Document("Systems compared", [self.words, *comparison_blocks(self, self.warnings)])

    def to_dict(self) -> dict[str, Any]:
        return {"finding": str(self.words) if self.choice else None} | to_json(self)

    def __repr__(self) -> str:
        return f"<Comparison of {', '.join(repr(system.name) for system in self.systems)}>"


def _candidates(comparison: Comparison) -> dict[str, Candidate]:
    systems = ((system.name, system.assessment) for system in comparison.systems)
    return {
        name: Candidate(point, writer_for(system), system.embedding, system.failed or ())
        for name, system in systems
        if (point := system.every_group)
    }


def _differences(comparison: Comparison) -> tuple[Table, Rows]:
    rows, digits = [], list[Row]()
    for pair, key in product(comparison.comparisons, SCORES):
        gap = pair.differences[key]
        better = {"A": pair.a, "B": pair.b, None: "unclear"}[gap.better]
        better += ", by ranks" * (gap.better is not None and gap.basis == "ranks")
        shown = f"{gap.difference:+.6f}", span(gap.interval)
        rows.append([pair.a, pair.b, SHORT_TITLES[key], *shown, better])
        difference = frames.estimate("difference", gap.difference, gap.interval)
        digits.append({"a": pair.a, "b": pair.b, "score": key, **difference, "better": better})
    caption = "Differences in the challenge's scores, with 95% intervals"
    if len(comparison.systems) > 2:
        caption += f" that hold for all {len(rows)} at once"
    header = ["A", "B", "Score", "A - B", "Interval", "Better"]
    table = Table(header, rows, f"{caption}. Unclear does not mean equal.", 3, "differences")
    return table, Rows(table.name, digits)


def comparison_blocks(comparison: Comparison, warnings: list[Notice]) -> Blocks:
    """All that follows the finding."""
    systems, choice = comparison.systems, comparison.choice
    assessments = {system.name: system.assessment for system in systems}
    findings = (
        replace(words, headline=f"{name}: {words.headline}")
        for name, assessment in assessments.items()
        if (words := in_words(assessment))
    )
    signature = f"Signature: {comparison.signature}"
    rivals, gaps_at = _candidates(comparison), "each system's shared threshold"
    advised = {choice.best: assessments[choice.best].recommended} if choice else {}
    more = Paragraph(f"--details gives the rest. {signature}", wrap=False)
    return [
        choice_chart(choice, rivals) if choice else None,
        choice_table(choice, rivals, gaps_at, "choice") if choice else None,
        *(recommended_text(row, name) for name, row in advised.items() if row),
        systems_table(systems, with_worst_group=not choice),
        Warnings(warnings),
        only(SCREEN, more) if choice else None,
        only(
            FULL if choice else FULL | SCREEN,  # with no choice, the text has all there is
            margins_table(choice, "margins") if choice and comparison.comparisons else None,
            Rows("margins", margin_rows(choice)),
            *system_details(systems),
            *_differences(comparison),
            *findings,
            provenance_section({name: system.embedding for name, system in assessments.items()}),
            Paragraph(signature, "small", wrap=False),
        ),
    ]
