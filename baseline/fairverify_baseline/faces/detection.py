"""Finding the subject's face with MTCNN."""

from typing import NamedTuple

import numpy as np
from PIL import Image

from fairverify.metric.arrays import Array

from ..runtime.devices import Device


class _Pass(NamedTuple):
    side: int  # of the canvas
    smallest_face: int
    photo_sides: range = range(1 << 30)


# A quick look, then a close one.
_PASSES = (_Pass(256, 36), _Pass(256, 20, range(257)), _Pass(640, 20, range(257, 1 << 30)))


def choose_subject(boxes: Array, confidence: Array, width: float, height: float) -> int:
    """The subject is usually the large face near the centre."""
    offset = (boxes[:, :2] + boxes[:, 2:]) / 2 / (width, height) - 0.5
    side = np.sqrt(np.abs((boxes[:, 2:] - boxes[:, :2]).prod(axis=1)))
    return int(np.argmax(confidence * side * np.exp(-(offset**2).sum(axis=1) / (2 * 0.25**2))))


class Detector:
    def __init__(self, device: Device) -> None:
        from facenet_pytorch import MTCNN

        # MTCNN's pyramid needs a pooling that MPS lacks.
        self._mtcnn = MTCNN(keep_all=True, device=device.device if device.is_cuda else "cpu")

    def landmarks(self, photos: list[Image.Image]) -> list[Array | None]:
        """Five points for each photo's subject, or None where there is no face.

        One photo at a time: in a batch, MTCNN's answer can depend on the other photos, and a
        re-run in another order would then give other scores.
        """
        return [self._find(photo) for photo in photos]

    def _find(self, photo: Image.Image) -> Array | None:
        found = None
        for side, smallest, suited in _PASSES:
            if found is not None or max(photo.size) not in suited:
                continue
            # MTCNN stretches a box that passes the edge, which moves its landmarks, or loses the
            # face. So such a photo gets a second look, inside a border.
            for border in (0, side // 4):
                if face := self._look(photo, side, smallest, border):
                    found, is_cut = face
                    if not is_cut:
                        break
        return found

    def _look(
        self, photo: Image.Image, side: int, smallest: int, border: int
    ) -> tuple[Array, bool] | None:
        """The subject's landmarks, and whether its box passes the edge."""
        # The canvas lifts a tiny or thin photo over the 20 px below which MTCNN crashes.
        whole = side + 2 * border
        canvas = np.zeros((1, whole, whole, 3), np.uint8)
        width, height = (max(1, round(n * side / max(photo.size))) for n in photo.size)
        canvas[0, border : border + height, border : border + width] = np.asarray(
            photo.resize((width, height), Image.Resampling.BILINEAR)
        )
        self._mtcnn.min_face_size = smallest
        (boxes,), (confidence,), (points,) = self._mtcnn.detect(canvas, landmarks=True)
        if boxes is None:
            return None
        boxes = np.asarray(boxes, float) - border
        best = choose_subject(boxes, np.asarray(confidence, float), width, height)
        corners = boxes[best].reshape(2, 2)
        # The last stage looks at a square, which is a little larger than the final box.
        centre, reach = corners.mean(axis=0), 0.55 * np.ptp(corners, axis=0).max()
        marks = (np.asarray(points[best], float) - border) * photo.size / (width, height)
        return marks, bool(centre.min() < reach or centre.max() + reach > side)
