"""What the baseline's commands report."""

from dataclasses import dataclass
from pathlib import Path

from fairverify.encoding import IfAny, Inline
from fairverify.errors import Notice
from fairverify.faces.results import Detection
from fairverify.metrics.shapes import SCORES, Scores
from fairverify.report.document import Document, Paragraph, Table
from fairverify.report.formats import TITLES, number, span
from fairverify.report.result import Reported
from fairverify.scoring.results import Assessment


@dataclass(frozen=True)
class Validation:
    """The dev phase's scores at one checkpoint."""

    step: int
    loss: float | None  # the mean since the checkpoint before
    scores: Inline[Scores]
    seconds: float


@dataclass(frozen=True)
class Training(Reported):
    history: list[Validation]
    best: Validation
    weights: list[str]  # each process's digest
    out: Path
    device: str
    detection: Detection
    warnings: list[Notice]
    phases: IfAny[dict[str, Assessment]] = None

    def document(self) -> Document:
        best = f"Best dev accuracy {self.best.scores.accuracy:.4f} at step {self.best.step}."
        rows = []
        for phase, scored in (self.phases or {}).items():
            for key in SCORES:
                interval = scored.uncertainty.intervals[key] if scored.uncertainty else None
                rows.append([phase, TITLES[key], number(scored.scores[key]), span(interval)])
        outcome = Paragraph(f"{best} Wrote {self.out}.", wrap=False)
        scores = Table(["Phase", "", "Score", "95% interval"], rows, labels=2)
        return Document("The baseline's training", [self.detection.section(), outcome, scores])


@dataclass(frozen=True)
class Prediction(Reported):
    out: Path
    pairs: int
    detection: Inline[Detection]

    def document(self) -> Document:
        written = f"Wrote {self.out}: {self.pairs:,} pairs."
        return Document("The baseline's predictions", [self.detection.section(written)])


@dataclass(frozen=True)
class Export(Reported):
    out: Path

    def document(self) -> Document:
        return Document("The exported baseline", [Paragraph(f"Wrote {self.out}.", wrap=False)])
