"""Finding the subject's face with YuNet, through OpenCV."""

import threading
from typing import Any

import cv2
import numpy as np
from PIL import Image

from ..errors import FairverifyError
from .detection import Face, choose_subject, turned_back

# Most photos for verification are portraits, which a small and quick look is enough for.
_SIDES = (128, 320, 640)
_LEAST, _DOUBTFUL, _SURE = 0.5, 0.8, 0.9  # confidences
_CLEARLY_SURER = 0.02
_LEAST_PIXELS = 36  # across a face, for exact landmarks
_SILENT = 0


class YuNet:
    def __init__(self, model: bytes, is_quick: bool = False) -> None:
        """`is_quick` resizes as OpenCV does. That moves the landmarks, so no checkpoint gets it."""
        self._is_quick = is_quick
        self._model, self._local = np.frombuffer(model, np.uint8), threading.local()
        self._threads = cv2.getNumThreads()
        cv2.setNumThreads(1)  # photos run side by side instead
        getattr(cv2.utils, "logging", cv2).setLogLevel(_SILENT)  # it moved there in OpenCV 4.13
        try:
            self._look(Image.new("RGB", (8, 8)), _SIDES[0])
        except cv2.error:
            raise FairverifyError(
                "The detector is not a YuNet model that OpenCV can run. Give one of 2023 or "
                "later, such as face_detection_yunet_2023mar.onnx."
            ) from None

    def close(self) -> None:
        cv2.setNumThreads(self._threads)

    def _network(self, side: int) -> Any:
        """One for each thread and size: OpenCV's keeps state, and is slow to resize."""
        networks, no_config = vars(self._local), np.empty(0, np.uint8)
        if (key := str(side)) not in networks:
            create = cv2.FaceDetectorYN.create
            networks[key] = create("onnx", self._model, no_config, (side, side), _LEAST)
        return networks[key]

    def _look(self, photo: Image.Image, side: int, border: int = 0) -> tuple[Face, float] | None:
        """The subject's face, and how many pixels across it was at this size."""
        inner = side - 2 * border
        width, height = (max(1, round(n * inner / max(photo.size))) for n in photo.size)
        canvas = np.zeros((side, side, 3), np.uint8)
        if self._is_quick and max(photo.size) <= 2 * inner:  # past that, it would skip pixels
            small = cv2.resize(np.asarray(photo), (width, height))
        else:
            small = np.asarray(photo.resize((width, height), Image.Resampling.BILINEAR))
        blue_first = cv2.cvtColor(small, cv2.COLOR_RGB2BGR)
        canvas[border : border + height, border : border + width] = blue_first
        _, rows = self._network(side).detect(canvas)
        if rows is None:
            return None
        rows = rows.astype(float)
        corner, extent, points, confidence = rows[:, :2], rows[:, 2:4], rows[:, 4:14], rows[:, 14]
        boxes = np.hstack([corner, corner + extent]) - border
        best, has_rival = choose_subject(boxes, confidence, width, height)
        landmarks = (points[best].reshape(5, 2) - border) * photo.size / (width, height)
        return Face(landmarks, confidence[best].item(), has_rival=has_rival), extent[best, 0]

    def _closer(self, photo: Image.Image, face: Face) -> Face:
        """A second look at a small face alone."""
        reach = 2.5 * np.ptp(face.landmarks, axis=0).max() + 4
        left, top = (face.landmarks.mean(axis=0) - reach).round().astype(int).tolist()
        part = photo.crop((left, top, left + int(2 * reach), top + int(2 * reach)))
        if seen := self._look(part, _SIDES[0]):
            landmarks = seen[0].landmarks + np.array([left, top])
            return face._replace(landmarks=landmarks, confidence=seen[0].confidence)
        return face

    def _upright(self, photo: Image.Image) -> Face | None:
        # The look with a border is for a face that fills its photo.
        looks = [(_SIDES[0], 0), (_SIDES[0], _SIDES[0] // 4), *((side, 0) for side in _SIDES[1:])]
        best = None
        for side, border in looks:
            if seen := self._look(photo, side, border):
                face = seen[0] if seen[1] >= _LEAST_PIXELS else self._closer(photo, seen[0])
                best = face if best is None or face.confidence > best.confidence else best
            if best and (best.confidence >= _DOUBTFUL or side >= max(photo.size)):
                break
        return best

    def find(self, photo: Image.Image) -> Face | None:
        """A face that is surer on its side is turned, and flagged."""
        face = self._upright(photo)
        if face and face.confidence >= _SURE and not face.is_tilted:
            return face
        bar = max(face.confidence + _CLEARLY_SURER if face else 0, _DOUBTFUL)
        face = face and face._replace(is_doubtful=face.confidence < _DOUBTFUL or face.is_tilted)
        for quarters in (1, 3, 2):
            other = self._upright(photo.rotate(90 * quarters, expand=True))
            if other and other.confidence > bar:
                face, bar = turned_back(other, quarters, photo.size), other.confidence
        return face
