"""From a photo's file to its crop, with the detector that the user chose."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from ..errors import count, first_few, quote
from ..kit.photos import UnreadablePhotoError, open_photo
from ..kit.terminal import text_table
from ..metric.design import Classes
from .alignment import align, centre_crop
from .detection import Detector
from .hub import PinnedFile, find_model
from .with_torch import mtcnn

YUNET = PinnedFile(
    "opencv/face_detection_yunet",
    "face_detection_yunet_2023mar.onnx",
    revision="3cc26e7f1014a5ee5d74a42acee58bafc9d0a310",
    sha256="8f2383e4dd3cfbb4553ea8718107fc0423210dc964f9f4280604804ed2552fa4",
)
CROPPED, LOST = ("face", "no_face", "doubtful"), ("unreadable", "missing")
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
            return mtcnn(device)
        return None


def crop_photo(
    path: Path, detector: Detector | None, size: int, zoom: float
) -> tuple[str, Image.Image | None]:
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
    return "doubtful" if face.is_doubtful else "face", align(photo, face.landmarks, size, zoom)


def detection_report(
    ids: Sequence[str], status: Sequence[str], groups: Classes | None = None
) -> dict[str, Any]:
    listed = {
        kind: [image for image, found in zip(ids, status, strict=True) if found == kind]
        for kind in (*LOST, "no_face", "doubtful")
    }
    rows, statuses = [], np.array(status)
    for code, name in enumerate(groups.labels if groups else ()):
        own = statuses[groups.codes == code] if groups else statuses
        failed = ~np.isin(own, ("face", "doubtful"))
        rows.append(
            {
                "group": name,
                "images": len(own),
                "failures": int(failed.sum()),
                "failure_rate": float(failed.mean()),
                "doubtful": int((own == "doubtful").sum()),
            }
        )
    words = {kind: kind for kind in LOST} | {
        "doubtful": "with a doubtful face, perhaps on its side"
    }
    return {
        "images": len(ids),
        "counts": dict.fromkeys((*CROPPED, *LOST), 0) | Counter(status),
        "groups": rows,
        **listed,
        "warnings": [
            f"{count(len(own), 'image')} {text}: {first_few(map(quote, own), len(own))}."
            for kind, text in words.items()
            if (own := listed[kind])
        ],
    }


def describe_detection(report: dict[str, Any]) -> str:
    counts = ", ".join(f"{n:,} {kind.replace('_', ' ')}" for kind, n in report["counts"].items())
    rows = [
        [g["group"], f"{g['images']:,}", g["failures"], f"{g['failure_rate']:.2%}", g["doubtful"]]
        for g in report["groups"]
    ]
    header = ["Group", "Images", "No face found", "Rate", "Doubtful"]
    return f"{report['images']:,} images: {counts}" + (
        f"\n{text_table(header, rows)}" if rows else ""
    )
