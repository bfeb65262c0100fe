"""The ways in which published face models take their pixels. See docs/preprocessing.md."""

from typing import NamedTuple

from ..io.provenance import Colours
from .results import Feeding

AUTO = "auto"


class Scaling(NamedTuple):
    mean: Colours
    std: Colours

    def feeding(self, bgr: bool = False) -> Feeding:
        return Feeding(self.mean, self.std, bgr)


def _grey(value: float) -> Colours:
    return (value,) * 3


SIGNED = Scaling(_grey(127.5), _grey(127.5))  # as ArcFace's, and most that came after it
RAW = Scaling(_grey(0.0), _grey(1.0))
UNIT = Scaling(_grey(0.0), _grey(255.0))
_IMAGENET = Scaling((123.675, 116.28, 103.53), (58.395, 57.12, 57.375))
VGGFACE2 = Scaling((131.0912, 103.8827, 91.4953), _grey(1.0))
SCALINGS = (SIGNED, RAW, UNIT, _IMAGENET, VGGFACE2)


class Preset(NamedTuple):
    scaling: Scaling
    bgr: bool = False
    size: int = 112  # where the graph leaves it free
    zoom: float = 1.0
    self_scaled: Scaling | None = None  # for those of the family whose graph does the scaling


PRESETS = {
    "insightface": Preset(SIGNED, self_scaled=RAW),
    "sface": Preset(RAW),
    "adaface": Preset(SIGNED, bgr=True),
    "magface": Preset(UNIT, bgr=True),
    # Its makers stretch the detector's box to a square. This zoom shows about as much of the head.
    "facenet": Preset(Scaling(_grey(127.5), _grey(128.0)), size=160, zoom=0.9),
    "edgeface": Preset(SIGNED),
}
