"""What `fairverify bundle`, `rehearse` and `submit` report."""

from dataclasses import dataclass
from pathlib import Path

from fairverify.encoding import Inline
from fairverify.errors import Notice
from fairverify.metrics.shapes import SCORES, PerScore
from fairverify.report.document import Document, Paragraph, Table
from fairverify.report.formats import TITLES, number
from fairverify.report.result import Reported
from fairverify.scoring.job import RECEIVED


@dataclass(frozen=True)
class Bundle(Reported):
    out: Path
    platform: str
    labels: list[str]  # the references whose labels it holds
    bytes: int
    sha256: str
    warnings: list[Notice]

    def document(self) -> Document:
        labels = " and ".join(self.labels) or "no phase"
        text = (
            f"Wrote {self.out} ({self.bytes:,} bytes). It holds the labels of {labels}. Upload it "
            f"to {self.platform}, and to nowhere else."
        )
        return Document("A bundle", [Paragraph(text, wrap=False)])


@dataclass(frozen=True)
class Rehearsal(Reported):
    phase: str
    blind: bool
    scores: Inline[dict[str, float | None]]  # by the keys of the bundle's columns
    row: dict[str, str]  # as the leaderboard shows it
    seconds: float
    outputs: list[str]
    warnings: list[Notice]

    def document(self) -> Document:
        receipt = Paragraph(RECEIVED, wrap=False) if self.blind else None
        board = Table(["Phase", *self.row], [[self.phase, *self.row.values()]])
        return Document("A rehearsal", [receipt, board])


@dataclass(frozen=True)
class Upload(Reported):
    id: int
    status: str
    held: bool  # until the organizers run it
    blind: bool
    scores: Inline[PerScore[float | None]]
    phase: str
    resumed: bool
    position: int | None  # on the leaderboard

    def document(self) -> Document:
        title = f"Submission {self.id}"
        if self.blind:
            return Document(title, [Paragraph(f"{title}: {RECEIVED}", wrap=False)])
        if self.scores.accuracy is None:
            later = " The organizers will run it later." if self.held else ""
            return Document(title, [f"{title} is in.{later}"])
        rows = [[TITLES[key], number(self.scores[key], 10)] for key in SCORES]
        place = f"Row {self.position} of the leaderboard." if self.position else None
        return Document(title, [Table([title, "Score"], rows), place])
