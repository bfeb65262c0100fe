"""What the face detectors share."""

from typing import NamedTuple, Protocol

import numpy as np
from PIL import Image

from ..metrics.arrays import Array

_MOST_ROLL = np.radians(45)
_EQUAL_CLAIM = 0.75


class Face(NamedTuple):
    landmarks: Array  # eyes, nose and mouth corners, in the photo's pixels
    confidence: float
    is_doubtful: bool = False
    has_rival: bool = False  # another face has about as good a claim to be the subject

    @property
    def is_tilted(self) -> bool:
        across, down = self.landmarks[1] - self.landmarks[0]
        return bool(abs(np.arctan2(down, across)) > _MOST_ROLL)


class Detector(Protocol):
    def find(self, photo: Image.Image) -> Face | None:
        """The subject's face. The answer depends on this photo alone."""

    def close(self) -> None:
        """Put back what it changed of the caller's settings."""


def choose_subject(
    boxes: Array, confidence: Array, width: float, height: float
) -> tuple[int, bool]:
    """The subject is usually the large face near the centre. Also: has it a rival?"""
    if len(boxes) == 1:
        return 0, False
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    offset = centres / (width, height) - 0.5
    side = np.sqrt(np.abs((boxes[:, 2:] - boxes[:, :2]).prod(axis=1)))
    claim = confidence * side * np.exp(-(offset**2).sum(axis=1) / (2 * 0.25**2))
    best = int(np.argmax(claim))
    # A detector can draw a second box on the same face.
    is_other = np.linalg.norm(centres - centres[best], axis=1) > side[best] / 2
    return best, bool((claim[is_other] >= _EQUAL_CLAIM * claim[best]).any())


def turned_back(face: Face, quarters: int, size: tuple[int, int]) -> Face:
    """From a photo that was turned anticlockwise to the photo of this size."""
    width, height = size
    centre = complex(*(size if quarters == 2 else (height, width))) / 2
    points = (face.landmarks @ [1, 1j] - centre) * 1j**quarters + complex(width, height) / 2
    return face._replace(landmarks=np.column_stack([points.real, points.imag]), is_doubtful=True)
