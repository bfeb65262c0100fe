"""Any face model, as a function from aligned crops to vectors. Only some kinds need torch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ..errors import Notice
from ..io.provenance import ModelFile, ModelInput
from .cropping import DetectorChoice, Framing
from .preprocessing import Preprocessing
from .vectors import Network

DEVICES = ("auto", "cuda", "mps", "cpu")


@dataclass(frozen=True)
class SearchSpace:
    """The ways in which a model's pixels could be preprocessed."""

    network: Callable[[Preprocessing], Network]
    possible: list[Preprocessing]  # the present one first
    chooses: bool  # a search may change the present one, and does not only check it
    shown: Sequence[Preprocessing] = ()  # the scalings that suit its graph

    @property
    def present(self) -> Preprocessing:
        return self.possible[0]


@dataclass(frozen=True)
class FaceModel:
    run: Network  # it may be called from several threads
    shape: tuple[int, int]  # the width and height that it takes, from the middle of a square crop
    fed: ModelInput
    file: ModelFile
    assumed: list[str] = field(default_factory=list)  # the fields of `fed` that nothing confirms
    detector: DetectorChoice | None = None  # a baseline's: the one it was trained with
    mirrors: bool = False  # whether its own commands add each crop's mirror image
    network: Any = None  # the torch module, if it has one that takes the pixels as `run` does
    close: Callable[[], object] = lambda: None  # after `run`: gives torch its threads back
    space: SearchSpace | None = None  # None: the model states its preprocessing
    warnings: list[Notice] = field(default_factory=list)

    @property
    def size(self) -> int:
        return max(self.shape)

    def with_pixels(self, pixels: Preprocessing) -> "FaceModel":
        assert self.space
        fed = replace(self.fed, **vars(pixels))
        return replace(self, run=self.space.network(pixels), fed=fed, network=None)

    def framing(self, named: str | None, usual: str) -> Framing:
        """With the detector that was named, or else the model's own, or else the usual one."""
        detector = (None if named else self.detector) or DetectorChoice.of(named or usual)
        # AdaFace's and EdgeFace's own scripts use MTCNN, and fit the layout as the baseline does.
        is_as_baseline = self.detector or detector.kind == "mtcnn"
        return Framing(self.size, self.fed.zoom, detector, None if is_as_baseline else self.shape)
