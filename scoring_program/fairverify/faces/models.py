"""Any face model, as a function from aligned crops to vectors. Only some kinds need torch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..errors import FairverifyError, quote
from ..io.arguments import flag, real, whole
from ..io.documents import is_number
from ..io.provenance import Colours, ModelFile, ModelInput
from .cropping import DetectorChoice, Framing
from .feeding import AUTO, PRESETS, SCALINGS, Scaling
from .results import Feeding
from .vectors import Network

SIZES, ZOOMS = (32, 1024), (0.2, 2)
DEVICES = ("auto", "cuda", "mps", "cpu")
PREPROCESS = (AUTO, *PRESETS)
FEEDING = ("mean", "std", "bgr")
SETTINGS = ("size", "zoom", *FEEDING)


def _colours(name: str, given: float | Sequence[float] | None) -> Colours | None:
    if given is None:
        return None
    values = np.ravel(given).tolist()
    if len(values) not in (1, 3) or not all(map(is_number, values)):
        raise FairverifyError(f"--{name} takes one number, or three: red, green, blue.")
    return tuple(map(float, values * (3 // len(values))))


@dataclass(frozen=True)
class Preprocessing:
    """What the user says of a model's input. None is left to the model, or assumed."""

    size: int | None = None
    zoom: float | None = None
    mean: Colours | None = None
    std: Colours | None = None
    bgr: bool | None = None
    preprocess: str | None = None  # "auto", or a preset's name

    @classmethod
    def of(
        cls,
        *,
        size: int | None = None,
        zoom: float | None = None,
        mean: float | Sequence[float] | None = None,
        std: float | Sequence[float] | None = None,
        bgr: bool | None = None,
        preprocess: str | None = None,
    ) -> "Preprocessing":
        """Checked, and spelt one way, since a resumed run and a correction compare the values."""
        if preprocess not in (None, *PREPROCESS):
            raise FairverifyError(
                f"--preprocess is {quote(preprocess)}. Use one of: {', '.join(PREPROCESS)}."
            )
        zoom = real("zoom", zoom)
        if zoom is not None and not ZOOMS[0] <= zoom <= ZOOMS[1]:
            raise FairverifyError(f"zoom is {zoom}. Give a number from {ZOOMS[0]} to {ZOOMS[1]}.")
        spreads = _colours("std", std)
        if spreads and min(spreads) <= 0:
            raise FairverifyError("--std must be above 0.")
        if spreads and max(spreads) < 1:
            scaled = ",".join(f"{255 * value:g}" for value in spreads)
            raise FairverifyError(
                f"--std is on the scale from 0 to 255, as --mean is. Try {scaled}."
            )
        return cls(
            size=None if size is None else whole("size", size, *SIZES),
            zoom=zoom,
            mean=_colours("mean", mean),
            std=spreads,
            bgr=flag("bgr", bgr),
            preprocess=preprocess,
        )

    @property
    def given(self) -> dict[str, float | Colours]:
        return {key: own for key in SETTINGS if (own := getattr(self, key)) is not None}

    @property
    def states_feeding(self) -> bool:
        return any(key in self.given for key in FEEDING)

    def over(self, other: "Preprocessing") -> "Preprocessing":
        """The other fills in what this leaves open."""
        return replace(
            self, **{key: getattr(other, key) for key in SETTINGS if key not in self.given}
        )

    def preset(self, shown: Sequence[Scaling] = ()) -> "Preprocessing":
        """What the preset says, for a graph that shows these scalings."""
        if not (own := PRESETS.get(self.preprocess or "")):
            return Preprocessing()
        scaling = own.self_scaled if own.self_scaled and own.self_scaled in shown else own.scaling
        return Preprocessing(own.size, own.zoom, scaling.mean, scaling.std, own.bgr)

    def feeding(self, otherwise: Feeding) -> Feeding:
        bgr = otherwise.bgr if self.bgr is None else self.bgr
        return Feeding(self.mean or otherwise.mean, self.std or otherwise.std, bgr)


@dataclass(frozen=True)
class Feedings:
    """The ways in which a model could be fed."""

    network: Callable[[Feeding], Network]
    possible: list[Feeding]  # the present one first
    chooses: bool  # a trial may change the present one, and does not only check it
    shown: Sequence[Scaling] = ()  # those that suit the model's graph, if it shows any

    @property
    def present(self) -> Feeding:
        return self.possible[0]

    @classmethod
    def of(
        cls,
        network: Callable[[Feeding], Network],
        present: Feeding,
        fixed: Preprocessing,
        chooses: bool,
        shown: Sequence[Scaling] = (),
    ) -> "Feedings":
        """All of them agree with what is `fixed`."""
        usual = (fixed.feeding(own.feeding(bgr)) for own in SCALINGS for bgr in (False, True))
        return cls(network, list(dict.fromkeys([present, *usual])), chooses, shown)


@dataclass(frozen=True)
class FaceModel:
    run: Network  # it may be called from several threads
    shape: tuple[int, int]  # the width and height that it takes, from the middle of a square crop
    fed: ModelInput
    file: ModelFile
    assumed: list[str] = field(default_factory=list)  # the fields of `fed` that nothing confirms
    detector: DetectorChoice | None = None  # a baseline's: the one it was trained with
    mirrors: bool = False  # whether its own commands add each crop's mirror image
    network: Any = None  # the torch module, if it has one that is fed as `run` is
    close: Callable[[], object] = lambda: None  # after `run`: gives torch its threads back
    feedings: Feedings | None = None  # None: the model states its own
    warnings: list[str] = field(default_factory=list)

    @property
    def size(self) -> int:
        return max(self.shape)

    def fed_with(self, feeding: Feeding) -> "FaceModel":
        assert self.feedings
        fed = replace(self.fed, mean=feeding.mean, std=feeding.std, bgr=feeding.bgr)
        return replace(self, run=self.feedings.network(feeding), fed=fed, network=None)

    def framing(self, named: str | None, usual: str) -> Framing:
        """With the detector that was named, or else the model's own, or else the usual one."""
        detector = (None if named else self.detector) or DetectorChoice.of(named or usual)
        # AdaFace's and EdgeFace's own scripts use MTCNN, and fit the layout as the baseline does.
        is_as_baseline = self.detector or detector.kind == "mtcnn"
        return Framing(self.size, self.fed.zoom, detector, None if is_as_baseline else self.shape)
