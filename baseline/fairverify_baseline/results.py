"""What the baseline's commands report."""

from dataclasses import dataclass
from pathlib import Path

from fairverify.encoding import IfAny, Inline
from fairverify.faces.results import Detection
from fairverify.metrics.shapes import Scores
from fairverify.scoring.results import Assessment


@dataclass(frozen=True)
class Validation:
    """The dev phase's scores at one checkpoint."""

    step: int
    loss: float | None  # the mean since the checkpoint before
    scores: Inline[Scores]
    seconds: float


@dataclass(frozen=True)
class Fit:
    history: list[Validation]
    best: Validation | None  # None in the processes that do not validate
    weights: list[str]  # each process's digest


@dataclass(frozen=True)
class Training:
    fit: Inline[Fit]
    out: Path
    device: str
    detection: Detection
    warnings: list[str]
    phases: IfAny[dict[str, Assessment]] = None


@dataclass(frozen=True)
class Prediction:
    out: Path
    pairs: int
    detection: Inline[Detection]
