"""What `compare_all` returns, and its sections."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pandas as pd

from ..encoding import to_json
from ..errors import Notice
from ..report.document import (
    FULL,
    SCREEN,
    Blocks,
    Document,
    Paragraph,
    Rows,
    Warnings,
    Wording,
    only,
)
from ..report.provenance import provenance_section
from ..report.result import Reported
from ..scoring.local import frames
from ..scoring.local.side_by_side import RatedSystem, system_details, systems_table
from ..scoring.sections import in_words, writer_for
from .choice_sections import (
    choice_drawing,
    choice_in_words,
    choice_table,
    margin_rows,
    margins_table,
)
from .comparison import Compared, SideBySide
from .comparison_tables import candidates, difference_rows, differences_table


def comparison_in_words(comparison: SideBySide) -> Wording | None:
    """None: no group has pairs enough for a choice."""
    if not (choice := comparison.choice):
        return None
    best = next(system.assessment for system in comparison.systems if system.name == choice.best)
    return choice_in_words(choice, candidates(comparison), writer_for(best))


def comparison_blocks(compared: Compared, warnings: list[Notice]) -> Blocks:
    """All that follows the finding."""
    comparison, choice = compared.side_by_side, compared.side_by_side.choice
    assessments = {system.name: system.assessment for system in comparison.systems}
    systems = [
        RatedSystem(name, assessment, assessment.rates, compared.measured[name])
        for name, assessment in assessments.items()
        if assessment.rates
    ]
    findings = (
        replace(words, headline=f"{name}: {words.headline}")
        for name, assessment in assessments.items()
        if (words := in_words(assessment))
    )
    signature = f"Signature: {comparison.signature}"
    rivals, gaps_at = candidates(comparison), "each system's shared threshold"
    more = Paragraph(f"--details gives the rest. {signature}", wrap=False)
    return [
        choice_drawing(choice, rivals) if choice else None,
        choice_table(choice, rivals, gaps_at) if choice else None,
        systems_table(systems, with_worst_group=not choice),
        Warnings(warnings),
        only(SCREEN, more) if choice else None,
        only(
            FULL if choice else FULL | SCREEN,  # with no choice, the text has all there is
            margins_table(choice) if choice and comparison.comparisons else None,
            Rows("margins", margin_rows(choice)),
            *system_details(systems),
            differences_table(comparison),
            difference_rows(comparison),
            *findings,
            provenance_section({name: system.embedding for name, system in assessments.items()}),
            Paragraph(signature, "small", wrap=False),
        ),
    ]


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Reported):
    """Several systems on the same pairs."""

    _compared: Compared

    @property
    def warnings(self) -> list[Notice]:
        return self._compared.side_by_side.warnings

    @cached_property
    def error_rates(self) -> pd.DataFrame:
        """A row for each system and group, at that system's shared threshold."""
        systems = self._compared.side_by_side.systems
        each = {system.name: frames.error_rates(system.assessment) for system in systems}
        return pd.concat(each, names=["system"])

    def document(self) -> Document:
        words = comparison_in_words(self._compared.side_by_side)
        return Document(
            "Systems compared", [words, *comparison_blocks(self._compared, self.warnings)]
        )

    def to_dict(self) -> dict[str, Any]:
        words = comparison_in_words(self._compared.side_by_side)
        return {"finding": str(words) if words else None} | to_json(self._compared.side_by_side)

    def __repr__(self) -> str:
        return f"<Comparison of {', '.join(map(repr, self._compared.measured))}>"
