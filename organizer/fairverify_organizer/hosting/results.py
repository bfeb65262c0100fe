"""What `fairverify bundle`, `rehearse` and `submit` report."""

from dataclasses import dataclass
from pathlib import Path

from fairverify.encoding import Inline
from fairverify.metrics.shapes import PerScore


@dataclass(frozen=True)
class Bundle:
    out: Path
    platform: str
    labels: list[str]  # the references whose labels it holds
    bytes: int
    sha256: str
    warnings: list[str]


@dataclass(frozen=True)
class Rehearsal:
    phase: str
    blind: bool
    scores: Inline[dict[str, float | None]]  # by the keys of the bundle's own columns
    row: dict[str, str]  # as the leaderboard shows it
    seconds: float
    outputs: list[str]
    warnings: list[str]


@dataclass(frozen=True)
class Progress:
    id: int
    status: str
    held: bool  # until the organizers run it
    blind: bool
    scores: Inline[PerScore[float | None]]


@dataclass(frozen=True)
class Upload:
    progress: Inline[Progress]
    phase: str
    resumed: bool
    position: int | None  # on the leaderboard
