"""How a face model takes its pixels: the usual ways, the presets, and what the user says.

See docs/preprocessing.md.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..errors import FairverifyError, quote
from ..io.arguments import flag, real, whole
from ..io.documents import is_number
from ..io.provenance import Colours
from ..report.provenance import colours_text

SIZES, ZOOMS = (32, 1024), (0.2, 2)
PIXEL_KEYS = ("mean", "std", "bgr")
SETTINGS = ("size", "zoom", *PIXEL_KEYS)
_RANGES = {(127.5, 127.5): "from -1 to 1", (0, 1): "from 0 to 255", (0, 255): "from 0 to 1"}


@dataclass(frozen=True)
class Preprocessing:
    """The model gets (pixels - mean) / std, and with `bgr` it then gets blue first."""

    mean: Colours
    std: Colours
    bgr: bool = False

    @property
    def as_options(self) -> str:
        mean, std = colours_text(self.mean), colours_text(self.std)
        return f"--mean {mean} --std {std}{' --bgr' * self.bgr}"

    def __str__(self) -> str:
        scalings = set(zip(self.mean, self.std, strict=True))
        usual = _RANGES.get(scalings.pop()) if len(scalings) == 1 else None
        scaling = usual or f"with mean {colours_text(self.mean)} and std {colours_text(self.std)}"
        return f"{'BGR' if self.bgr else 'RGB'} {scaling}"


SIGNED = Preprocessing((127.5,) * 3, (127.5,) * 3)  # as ArcFace's, and most that came after it
RAW = Preprocessing((0.0,) * 3, (1.0,) * 3)
UNIT = Preprocessing((0.0,) * 3, (255.0,) * 3)
_IMAGENET = Preprocessing((123.675, 116.28, 103.53), (58.395, 57.12, 57.375))
VGGFACE2 = Preprocessing((131.0912, 103.8827, 91.4953), (1.0,) * 3)
SCALINGS = (SIGNED, RAW, UNIT, _IMAGENET, VGGFACE2)


class Preset(NamedTuple):
    """What a family of models takes."""

    pixels: Preprocessing
    size: int = 112  # where the model leaves it free
    zoom: float = 1.0


PRESETS = {
    "insightface": Preset(SIGNED),
    "sface": Preset(RAW),
    "adaface": Preset(replace(SIGNED, bgr=True)),
    "magface": Preset(replace(UNIT, bgr=True)),
    # Its makers stretch the detector's box to a square. This zoom shows about as much of the head.
    "facenet": Preset(replace(SIGNED, std=(128.0,) * 3), size=160, zoom=0.9),
    "edgeface": Preset(SIGNED),
}
AUTO = "auto"
PREPROCESS = (AUTO, *PRESETS)


def _colours(name: str, given: Any) -> Colours | None:
    if given is None:
        return None
    values = np.ravel(given).tolist()
    if len(values) not in (1, 3) or not all(map(is_number, values)):
        raise FairverifyError(f"--{name} takes one number, or three: red, green, blue.")
    return tuple(map(float, values * (3 // len(values))))


@dataclass(frozen=True)
class InputOptions:
    """What the user, or a model's file, says of its input. None is left open."""

    size: int | None = None
    zoom: float | None = None
    mean: Colours | None = None
    std: Colours | None = None
    bgr: bool | None = None
    preprocess: str | None = None  # "auto", or a preset's name

    @classmethod
    def of(cls, **options: Any) -> "InputOptions":
        """Checked, and spelt one way, since a resumed run and a correction compare the values."""
        raw = cls(**options)
        if raw.preprocess not in (None, *PREPROCESS):
            raise FairverifyError(
                f"--preprocess is {quote(raw.preprocess)}. Use one of: {', '.join(PREPROCESS)}."
            )
        zoom = real("zoom", raw.zoom)
        if zoom is not None and not ZOOMS[0] <= zoom <= ZOOMS[1]:
            raise FairverifyError(f"zoom is {zoom}. Give a number from {ZOOMS[0]} to {ZOOMS[1]}.")
        std = _colours("std", raw.std)
        if std and min(std) <= 0:
            raise FairverifyError("--std must be above 0.")
        if std and max(std) < 1:
            scaled = ",".join(f"{255 * value:g}" for value in std)
            raise FairverifyError(
                f"--std is on the scale from 0 to 255, as --mean is. Try {scaled}."
            )
        size = None if raw.size is None else whole("size", raw.size, *SIZES)
        mean, bgr = _colours("mean", raw.mean), flag("bgr", raw.bgr)
        return cls(size, zoom, mean, std, bgr, raw.preprocess)

    @property
    def given(self) -> dict[str, Any]:
        return {key: value for key in SETTINGS if (value := getattr(self, key)) is not None}

    @property
    def states_pixels(self) -> bool:
        return any(key in self.given for key in PIXEL_KEYS)

    def over(self, other: "InputOptions") -> "InputOptions":
        """The other fills in what this leaves open."""
        return replace(self, **other.given | self.given)

    def with_preset(self, shown: Sequence[Preprocessing] = ()) -> "InputOptions":
        """Filled in from the preset, for a graph that shows these scalings."""
        if not (preset := PRESETS.get(self.preprocess or "")):
            return self
        # The graphs of insightface's MXNet exports do the scaling themselves.
        pixels = RAW if self.preprocess == "insightface" and RAW in shown else preset.pixels
        return self.over(InputOptions(preset.size, preset.zoom, **vars(pixels)))

    def pixels(self, otherwise: Preprocessing) -> Preprocessing:
        mean, std = self.mean or otherwise.mean, self.std or otherwise.std
        bgr = otherwise.bgr if self.bgr is None else self.bgr
        return Preprocessing(tuple(mean), tuple(std), bgr)  # a file's are lists

    def alternatives(self, present: Preprocessing) -> list[Preprocessing]:
        """That one, and then each usual way as far as these options allow it."""
        usual = (replace(scaling, bgr=bgr) for scaling in SCALINGS for bgr in (False, True))
        return list(dict.fromkeys([present, *map(self.pixels, usual)]))
