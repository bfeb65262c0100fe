"""How photos became vectors. The JSON is what `fairverify embed --json` prints."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias

from .encoding import IfAny, Inline

Status: TypeAlias = Literal["face", "no_face", "doubtful", "unreadable", "missing"]
Colours: TypeAlias = tuple[float, ...]  # red, green and blue, from 0 to 255
# Why the vectors may not be those that the model's makers would get.
Doubt: TypeAlias = Literal[
    "unaligned",  # there was no detector, and the faces are not where the model expects them
    "faceless",  # no face was found in many photos
    "outdone",  # another feeding than the one asked for is clearly better
    "guessed",  # nothing confirms the feeding
    "alike",  # strangers' vectors are alike
]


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


@dataclass(frozen=True, kw_only=True)
class ModelInput:
    """How a model is fed. One that scales its own input has no size, mean, std or bgr here."""

    input: str
    size: IfAny[int] = None
    zoom: float
    mean: IfAny[Colours] = None
    std: IfAny[Colours] = None
    bgr: IfAny[bool] = None
    runs_on: str


@dataclass(frozen=True)
class ModelFile:
    model: str
    sha256: str  # of the file, and of any others that hold its weights
    graph_sha256: IfAny[str] = None  # of the first alone, where there are others


@dataclass(frozen=True)
class EmbeddingSettings:
    """All that decides a photo's vector. A run resumes only under the same."""

    fed: Inline[ModelInput]
    file: Inline[ModelFile]
    detector: str
    mirror: bool
    assumed: list[str]  # the fields of `fed` that nothing confirms
    alignment: IfAny[str] = None  # None: the baseline's own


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
    doubts: list[Doubt]
    detection: Inline[Detection]
    left_out: Inline[LeftOut]
