"""From a photo's file to its crop, with the detector that the user chose; and how that went."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias, get_args

import numpy as np
from PIL import Image, ImageOps

from ..errors import Notice, count, few_quoted
from ..labels.pixels import UnreadablePhotoError, open_photo
from ..metrics.arrays import Array
from ..metrics.design import Classes
from ..plugins import load_plugin
from ..report.document import Document, Paragraph, Section, Table, Warnings, tight
from ..report.result import Reported
from .alignment import align, align_as_published, fit_aligned
from .detection import Detector
from .hub import fetch_yunet, find_model

Status: TypeAlias = Literal["face", "no_face", "doubtful", "unreadable", "missing"]
_TROUBLES: tuple[tuple[Status, str, str], ...] = (
    ("unreadable", "unreadable-photos", "unreadable"),
    ("missing", "missing-photos", "missing"),
    ("doubtful", "doubtful-faces", "with a doubtful face (faint, on its side, or one of two)"),
)
_SEARCHED_SIDE, _WARPED_SIDE = 2048, 32_000  # OpenCV warps no larger photo


@dataclass(frozen=True)
class DetectorChoice:
    kind: str = "mtcnn"  # or "yunet", or "none" for photos that are aligned already
    model: bytes = b""

    @classmethod
    def of(cls, name: str) -> "DetectorChoice":
        """From --detector."""
        if name in ("mtcnn", "none"):
            return cls(name)
        file = fetch_yunet() if name == "yunet" else find_model(name)
        return cls("yunet", file.read_bytes())

    @cached_property
    def name(self) -> str:
        return f"yunet-{hashlib.sha256(self.model).hexdigest()[:12]}" if self.model else self.kind


class Framing(NamedTuple):
    """How a network wants its faces found and cut out."""

    size: int
    zoom: float
    detector: DetectorChoice = DetectorChoice()
    # The width and height that a published model takes. The baseline has its own alignment.
    published: tuple[int, int] | None = None

    def open_detector(self, device: str = "cpu") -> Detector | None:
        if self.detector.kind == "yunet":
            from .yunet import YuNet

            return YuNet(self.detector.model, is_quick=bool(self.published))
        return load_plugin("faces", "mtcnn")(device) if self.detector.kind == "mtcnn" else None

    @property
    def alignment(self) -> str | None:
        """None for the baseline's, as in the files that were stored when there was no other."""
        return "opencv-{}x{}".format(*self.published) if self.published else None

    @property
    def detector_name(self) -> str | None:
        """None for MTCNN, as in the files that were stored when there was no other."""
        return None if self.detector.kind == "mtcnn" else self.detector.name


def crop_photo(
    path: Path, detector: Detector | None, framing: Framing
) -> tuple[Status, Image.Image | None]:
    """A status, and the square crop. With no face, it is the middle of the photo."""
    try:
        whole = open_photo(path)
    except UnreadablePhotoError:
        return "unreadable", None
    size, zoom, _, shape = framing
    photo = whole.copy() if shape and max(whole.size) > _SEARCHED_SIDE else whole
    photo.thumbnail((_SEARCHED_SIDE, _SEARCHED_SIDE))
    if detector is None:
        return "face", fit_aligned(photo, shape) if shape else ImageOps.fit(photo, (size, size))
    if (face := detector.find(photo)) is None:
        return "no_face", ImageOps.fit(photo, (size, size), bleed=0.15)
    status: Status = "doubtful" if face.is_doubtful or face.has_rival else "face"
    if not shape:
        return status, align(photo, face.landmarks, size, zoom)
    whole.thumbnail((_WARPED_SIDE, _WARPED_SIDE))
    return status, align_as_published(whole, face.landmarks * whole.size / photo.size, size, zoom)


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


def _by_group(statuses: Array, groups: Classes) -> Iterator[GroupDetection]:
    for code, name in enumerate(groups.labels):
        inside = statuses[groups.codes == code]
        failed, doubtful = ~np.isin(inside, ("face", "doubtful")), int((inside == "doubtful").sum())
        yield GroupDetection(name, len(inside), int(failed.sum()), float(failed.mean()), doubtful)


def detection_report(
    ids: Sequence[str], statuses: Sequence[Status], groups: Classes | None = None
) -> Detection:
    listed: dict[Status, list[str]] = {status: [] for status in get_args(Status)}
    for image, status in zip(ids, statuses, strict=True):
        listed[status].append(image)
    return Detection(
        images=len(ids),
        counts={status: len(images) for status, images in listed.items()},
        groups=list(_by_group(np.array(statuses), groups)) if groups else [],
        unreadable=listed["unreadable"],
        missing=listed["missing"],
        no_face=listed["no_face"],
        doubtful=listed["doubtful"],
        warnings=[
            Notice(code, f"{count(len(images), 'image')} {trouble}: {few_quoted(images)}.")
            for status, code, trouble in _TROUBLES
            if (images := listed[status])
        ],
    )
