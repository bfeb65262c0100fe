"""From a photo's file to its crop, with the detector that the user chose."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps

from ..errors import count, few_quoted
from ..kit.photos import UnreadablePhotoError, open_photo
from ..metric.design import Classes
from ..results.embedding import Detection, GroupDetection, Status
from .alignment import align, centre_crop
from .detection import Detector
from .hub import PinnedFile, find_model

YUNET = PinnedFile(
    "opencv/face_detection_yunet",
    "face_detection_yunet_2023mar.onnx",
    revision="3cc26e7f1014a5ee5d74a42acee58bafc9d0a310",
    sha256="8f2383e4dd3cfbb4553ea8718107fc0423210dc964f9f4280604804ed2552fa4",
)
CROPPED: tuple[Status, ...] = ("face", "no_face", "doubtful")
_LOST: tuple[Status, ...] = ("unreadable", "missing")
_LARGEST_PHOTO = (2048, 2048)


@dataclass(frozen=True)
class DetectorChoice:
    kind: str = "mtcnn"  # or "yunet", or "none" for photos that are aligned already
    model: bytes = b""

    @classmethod
    def of(cls, name: str) -> "DetectorChoice":
        """From --detector."""
        if name in ("mtcnn", "none"):
            return cls(name)
        file = YUNET.fetch("give it with --detector FILE") if name == "yunet" else find_model(name)
        return cls("yunet", file.read_bytes())

    @cached_property
    def name(self) -> str:
        return f"yunet-{hashlib.sha256(self.model).hexdigest()[:12]}" if self.model else self.kind

    def open(self, device: str = "cpu") -> Detector | None:
        if self.kind == "yunet":
            from .yunet import YuNet

            return YuNet(self.model)
        if self.kind == "mtcnn":
            # By name, since the baseline builds on this package, and only it may need torch.
            return import_module("fairverify_baseline.networks.mtcnn").Mtcnn(device)
        return None


class Framing(NamedTuple):
    """How a network wants its faces found and cut out."""

    size: int
    zoom: float
    detector: DetectorChoice = DetectorChoice()

    @property
    def detector_name(self) -> str | None:
        """None for MTCNN, as in the files that were stored when there was no other."""
        return None if self.detector.kind == "mtcnn" else self.detector.name


def crop_photo(
    path: Path, detector: Detector | None, size: int, zoom: float
) -> tuple[Status, Image.Image | None]:
    """A status, and the crop. With no face, it is the middle of the photo."""
    try:
        photo = open_photo(path)
    except UnreadablePhotoError:
        return "unreadable", None
    photo.thumbnail(_LARGEST_PHOTO)
    if detector is None:
        return "face", ImageOps.fit(photo, (size, size))
    if (face := detector.find(photo)) is None:
        return "no_face", centre_crop(photo, size)
    is_doubtful = face.is_doubtful or face.has_rival
    return "doubtful" if is_doubtful else "face", align(photo, face.landmarks, size, zoom)


def _by_group(statuses: Sequence[Status], groups: Classes) -> list[GroupDetection]:
    every, rows = np.array(statuses), []
    for code, name in enumerate(groups.labels):
        own = every[groups.codes == code]
        failed = ~np.isin(own, ("face", "doubtful"))
        doubtful = int((own == "doubtful").sum())
        rows.append(
            GroupDetection(name, len(own), int(failed.sum()), float(failed.mean()), doubtful)
        )
    return rows


def detection_report(
    ids: Sequence[str], statuses: Sequence[Status], groups: Classes | None = None
) -> Detection:
    listed: dict[Status, list[str]] = {status: [] for status in (*CROPPED, *_LOST)}
    for image, status in zip(ids, statuses, strict=True):
        listed[status].append(image)
    troubles = {
        "unreadable": listed["unreadable"],
        "missing": listed["missing"],
        "with a doubtful face (faint, on its side, or one of two)": listed["doubtful"],
    }
    return Detection(
        images=len(ids),
        counts={status: len(own) for status, own in listed.items()},
        groups=_by_group(statuses, groups) if groups else [],
        unreadable=listed["unreadable"],
        missing=listed["missing"],
        no_face=listed["no_face"],
        doubtful=listed["doubtful"],
        warnings=[
            f"{count(len(own), 'image')} {trouble}: {few_quoted(own)}."
            for trouble, own in troubles.items()
            if own
        ],
    )
