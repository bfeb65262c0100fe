"""The ways in which published face models take their pixels. docs/models.md gives the sources."""

from typing import NamedTuple

from ..results.embedding import Colours, Feeding

AUTO = "auto"


class Scaling(NamedTuple):
    mean: Colours
    std: Colours
    white: int | None = None  # what a leading Sub or Mul in the graph would show of it

    def feeding(self, bgr: bool = False) -> Feeding:
        return Feeding(self.mean, self.std, bgr)


def _grey(value: float) -> Colours:
    return (value,) * 3


SIGNED = Scaling(_grey(127.5), _grey(127.5))  # as ArcFace's, and most that came after it
RAW = Scaling(_grey(0.0), _grey(1.0), white=255)
UNIT = Scaling(_grey(0.0), _grey(255.0), white=1)
_IMAGENET = Scaling((123.675, 116.28, 103.53), (58.395, 57.12, 57.375))
_VGGFACE2 = Scaling((131.0912, 103.8827, 91.4953), _grey(1.0))
SCALINGS = (SIGNED, RAW, UNIT, _IMAGENET, _VGGFACE2)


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


def shown_scaling(white: int | None) -> Scaling | None:
    return next((own for own in SCALINGS if white and own.white == white), None)
