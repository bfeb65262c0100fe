"""What an amendment changed."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias

from fairverify.encoding import Inline
from fairverify.errors import Notice
from fairverify.report.document import Document, Paragraph, Table
from fairverify.report.result import Reported

BaselineState: TypeAlias = Literal["redone", "unchanged", "stale"]


@dataclass(frozen=True)
class PhaseChange:
    pairs_before: int
    pairs: int
    signature_before: str
    signature: str
    baseline: BaselineState | None  # None: the phase has no baseline


@dataclass(frozen=True)
class SplitChange:
    changes: dict[str, int]  # by action
    phase: Inline[PhaseChange | None]  # None: the training split


@dataclass(frozen=True, kw_only=True)
class Amendment:
    """The kit keeps this as amendment.json."""

    format: Literal[1] = 1
    erratum: int
    splits: dict[str, SplitChange]


@dataclass(frozen=True)
class Amended(Reported):
    amendment: Inline[Amendment]
    applied: bool
    errata: Path
    warnings: list[Notice]

    def document(self) -> Document:
        rows = []
        for name, split in self.amendment.splits.items():
            row = [name, ", ".join(f"{action} {times}" for action, times in split.changes.items())]
            if phase := split.phase:
                row += [f"{phase.pairs_before:,} to {phase.pairs:,}", phase.baseline or ""]
            rows.append(row)
        step = "This was a dry run, and nothing was changed."
        if self.applied:
            step = (
                f"Erratum {self.amendment.erratum} is in {self.errata}. Next: bundle the kit "
                "again, and put its references and that page on the platform."
            )
        table = Table(["Split", "Changes", "Pairs", "Baseline"], rows)
        return Document("An amendment", [table, Paragraph(step, wrap=False)])
