"""How photos became vectors. The JSON is what `fairverify embed --json` prints."""

from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any, Literal, TypeAlias

from ..encoding import Inline, to_json
from ..errors import Notice, count, few_quoted
from ..io.embeddings import Embeddings
from ..io.provenance import Caveat, EmbeddingSettings, ModelInput
from ..report.document import Document, Paragraph, Section, Table, Warnings, tight
from ..report.result import Reported
from .preprocessing import Preprocessing

Status: TypeAlias = Literal["face", "no_face", "doubtful", "unreadable", "missing"]


@dataclass(frozen=True)
class GroupDetection:
    group: str
    images: int
    failures: int
    failure_rate: float
    doubtful: int

    def cells(self) -> list[str]:
        rate = f"{self.failure_rate:.2%}"
        return [self.group, f"{self.images:,}", str(self.failures), rate, str(self.doubtful)]


@dataclass(frozen=True)
class Detection(Reported):
    images: int
    counts: dict[Status, int]
    groups: list[GroupDetection]
    unreadable: list[str]
    missing: list[str]
    no_face: list[str]
    doubtful: list[str]
    warnings: list[Notice]

    def section(self, *lines: str) -> Section:
        """The counts, and then these lines."""
        counts = (f"{size:,} {status.replace('_', ' ')}" for status, size in self.counts.items())
        header = ["Group", "Images", "No face, or no photo", "Rate", "Doubtful"]
        return tight(
            Paragraph(f"{self.images:,} images: {', '.join(counts)}", wrap=False),
            Table(header, [group.cells() for group in self.groups]),
            *(Paragraph(line, wrap=False) for line in lines if line),
            Warnings(self.warnings),
        )

    def document(self) -> Document:
        return Document("Faces", [self.section()])


@dataclass(frozen=True)
class Rival:
    """A preprocessing against the best one, when they were last compared."""

    feeding: Preprocessing
    photos: int
    behind: float | None  # in d-prime. None: the model gave no usable vectors
    error: float | None  # the standard error of that
    clearly_worse: bool


@dataclass(frozen=True)
class PreprocessingSearch:
    """Each preprocessing, on a sample of the photos."""

    photos: int
    people: int  # 0: none were known
    best: Preprocessing
    separation: float  # its d-prime
    telling: bool  # False: inconclusive, since even the best hardly tells these photos apart
    rivals: list[Rival]  # the nearest first. Some are left out: see docs/preprocessing.md

    @property
    def leaders(self) -> list[Preprocessing]:
        """The best, and those that are too close to it to call."""
        return [self.best, *(rival.feeding for rival in self.rivals if not rival.clearly_worse)]

    def beaten(self, pixels: Preprocessing) -> bool:
        return any(rival.clearly_worse and rival.feeding == pixels for rival in self.rivals)

    def describe(self, fed: ModelInput) -> str:
        people = f"{self.people} people" if self.people else "people who are not known"
        if self.telling:
            text = (
                f"On {self.photos} photos of {people}, the best way to feed it is {self.best}, "
                f"which sets matches {self.separation:.1f} deviations above strangers."
            )
        else:
            text = f"A trial on {self.photos} photos of {people} could not show how to feed it."
            if (fed.mean, fed.std, fed.bgr) != astuple(self.best):
                return text
            text += f" It is fed in the way that led, {self.best}."
        if not (self.rivals and (rival := self.rivals[0]).behind is not None):
            return text
        verdict = "clearly worse" if rival.clearly_worse else "too close to call"
        return (
            f"{text} The next, {rival.feeding}, is {rival.behind:.2f} behind (standard error "
            f"{rival.error:.2f}){f', which is {verdict}' * self.telling}."
        )


@dataclass(frozen=True)
class OtherFiles:
    """What lies below the folder, and was not taken for one of the photos."""

    skipped: list[str]  # files
    skipped_by_group: dict[str, int]
    passed_over: list[str]  # hidden photos, and hidden or thumbnail folders
    unlisted: int  # photos that the annotations do not name

    def __str__(self) -> str:
        parts = [
            f"{count(len(self.skipped), 'other file')} skipped" * bool(self.skipped),
            f"{len(self.passed_over):,} hidden or for thumbnails" * bool(self.passed_over),
            f"{count(self.unlisted, 'photo')} not in the annotations" * bool(self.unlisted),
        ]
        return "; ".join(filter(None, parts))


@dataclass(frozen=True)
class EmbeddingRun:
    out: Path | None
    dimensions: int
    preprocessing: EmbeddingSettings
    trial: PreprocessingSearch | None
    doubts: list[Caveat]
    detection: Inline[Detection]
    other_files: Inline[OtherFiles]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Embedded(Embeddings, Reported):
    """What `embed` returns: embeddings, with an account of the photos."""

    _run: EmbeddingRun

    def to_dict(self) -> dict[str, Any]:
        return to_json(self._run)

    def document(self) -> Document:
        run, faces = self._run, self._run.detection
        no_face = f"No face: {few_quoted(faces.no_face)}." * bool(faces.no_face)
        written = f"Wrote {run.out}." * bool(run.out)
        return Document("Embeddings", [faces.section(str(run.other_files), no_face, written)])
