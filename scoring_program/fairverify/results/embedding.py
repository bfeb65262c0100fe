"""How photos became vectors. The JSON is what `fairverify embed --json` prints."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias

from .encoding import IfAny, Inline

Status: TypeAlias = Literal["face", "no_face", "doubtful", "unreadable", "missing"]
Colours: TypeAlias = tuple[float, ...]  # red, green and blue, from 0 to 255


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
class EmbeddingRun:
    out: Path | None
    dimensions: int
    preprocessing: EmbeddingSettings
    detection: Inline[Detection]
