"""Finding the subject's face with MTCNN."""

import threading
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from fairverify.faces.detection import Face, choose_subject

from ..runtime.pickles import read_torch_file

_SURE = 0.995
# facenet-pytorch's defaults: each stage's least confidence, and the step between scales.
_THRESHOLDS, _SCALE_STEP = (0.6, 0.7, 0.7), 0.709


class Mtcnn:
    def __init__(self, device: str) -> None:
        import facenet_pytorch as facenet

        # MTCNN's pyramid needs a pooling that MPS lacks.
        self._device = device if device.startswith("cuda") else "cpu"
        # Its own MTCNN class gives these old-format files to torch.load, which refuses them.
        files, self._stages = Path(facenet.__file__).with_name("data"), []
        for kind in (facenet.PNet, facenet.RNet, facenet.ONet):
            stage = kind(pretrained=False)
            stage.load_state_dict(read_torch_file(files / f"{kind.__name__.lower()}.pt"))
            self._stages.append(stage.requires_grad_(False).to(self._device))
        self._lock = threading.Lock()

    def close(self) -> None:
        """It changes no setting."""

    def find(self, photo: Image.Image) -> Face | None:
        """A face that is surer on its side is flagged but not turned, as checkpoints expect."""
        face = self._find(photo)
        if face is None or (face.confidence >= _SURE and not face.is_tilted):
            return face
        others = (self._find(photo.rotate(angle, expand=True)) for angle in (90, 270, 180))
        is_turned = any(other and other.confidence > face.confidence for other in others)
        return face._replace(is_doubtful=is_turned or face.is_tilted)

    def _find(self, photo: Image.Image) -> Face | None:
        """One photo at a time: in a batch, MTCNN's answer can depend on the other photos."""
        # A quick look, then a close one: the side of the canvas, and the smallest face on it.
        for side, smallest in ((256, 36), (256 if max(photo.size) <= 256 else 640, 20)):
            # MTCNN stretches a box that passes the edge, which moves its landmarks, or loses the
            # face. So such a photo gets a second look, inside a border.
            face, is_cut = self._look(photo, side, smallest, 0) or (None, True)
            if is_cut and (bordered := self._look(photo, side, smallest, side // 4)):
                face, _ = bordered
            if face:
                return face
        return None

    def _look(
        self, photo: Image.Image, side: int, smallest: int, border: int
    ) -> tuple[Face, bool] | None:
        """The subject's face, and whether its box passes the edge."""
        from facenet_pytorch.models.utils.detect_face import detect_face

        # The canvas lifts a tiny or thin photo over the 20 px below which MTCNN crashes.
        whole = side + 2 * border
        canvas = np.zeros((1, whole, whole, 3), np.uint8)
        width, height = (max(1, round(n * side / max(photo.size))) for n in photo.size)
        canvas[0, border : border + height, border : border + width] = np.asarray(
            photo.resize((width, height), Image.Resampling.BILINEAR)
        )
        # Without TensorFloat-32, a cached crop is the same whatever --precision made it.
        with self._lock, torch.backends.cudnn.flags(True, deterministic=True, allow_tf32=False):
            (rows,), (points,) = detect_face(
                canvas, smallest, *self._stages, _THRESHOLDS, _SCALE_STEP, self._device
            )
        if not len(rows):
            return None
        rows = np.asarray(rows, float)
        boxes, confidence = rows[:, :4] - border, rows[:, 4]
        best, has_rival = choose_subject(boxes, confidence, width, height)
        corners = boxes[best].reshape(2, 2)
        # The last stage looks at a square, which is a little larger than the final box.
        centre, reach = corners.mean(axis=0), 0.55 * np.ptp(corners, axis=0).max()
        marks = (np.asarray(points[best], float) - border) * photo.size / (width, height)
        is_cut = bool(centre.min() < reach or centre.max() + reach > side)
        return Face(marks, float(confidence[best]), has_rival=has_rival), is_cut
