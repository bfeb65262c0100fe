"""How photos became vectors. The JSON is what `fairverify embed --json` prints."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias

from ..encoding import Inline
from ..io.provenance import Caveat, Colours, EmbeddingSettings

Status: TypeAlias = Literal["face", "no_face", "doubtful", "unreadable", "missing"]


@dataclass(frozen=True)
class GroupDetection:
    group: str
    images: int
    failures: int
    failure_rate: float
    doubtful: int


@dataclass(frozen=True)
class Detection:
    images: int
    counts: dict[Status, int]
    groups: list[GroupDetection]
    unreadable: list[str]
    missing: list[str]
    no_face: list[str]
    doubtful: list[str]
    warnings: list[str]


@dataclass(frozen=True)
class Feeding:
    """The model gets (pixels - mean) / std, and with `bgr` it then gets blue first."""

    mean: Colours
    std: Colours
    bgr: bool


@dataclass(frozen=True)
class Rival:
    """A feeding against the best one, when they were last compared."""

    feeding: Feeding
    photos: int
    behind: float | None  # in separation. None: the model gave no usable vectors
    error: float | None  # the standard error of that
    clearly_worse: bool


@dataclass(frozen=True)
class FeedingTrial:
    """Each way to feed a model, on a sample of the photos."""

    photos: int
    people: int  # 0: none were known
    best: Feeding
    separation: float
    telling: bool  # False: even the best hardly tells these photos apart, so it proves nothing
    rivals: list[Rival]  # the nearest first. Some are left out: see docs/preprocessing.md

    @property
    def close(self) -> list[Feeding]:
        return [own.feeding for own in self.rivals if not own.clearly_worse]

    def beaten(self, feeding: Feeding) -> Rival | None:
        worse = (own for own in self.rivals if own.clearly_worse)
        return next((own for own in worse if own.feeding == feeding), None)


@dataclass(frozen=True)
class LeftOut:
    """What lies below the folder, and was not taken for one of the photos."""

    skipped: list[str]  # files
    skipped_by_group: dict[str, int]
    passed_over: list[str]  # hidden photos, and hidden or thumbnail folders
    unlisted: int  # photos that the annotations do not name


@dataclass(frozen=True)
class EmbeddingRun:
    out: Path | None
    dimensions: int
    preprocessing: EmbeddingSettings
    trial: FeedingTrial | None
    doubts: list[Caveat]
    detection: Inline[Detection]
    left_out: Inline[LeftOut]
