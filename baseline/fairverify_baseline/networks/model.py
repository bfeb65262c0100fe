"""The network that both images of a pair go through."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from fairverify import FairverifyError
from fairverify.faces.cropping import DetectorChoice, Framing

from ..runtime.checkpoints import load_checkpoint, load_into, save_checkpoint
from .backbones import FACE_INPUTS, build_backbone
from .weights import read_weights


@dataclass(frozen=True)
class Architecture:
    backbone: str
    size: int | None = None
    # An ImageNet network's last stage is tuned to object classes, and the stage before it tells
    # faces apart better. A head learns from both.
    head: bool = False
    dimensions: int = 512
    # Faces are aligned, so a head can weigh each place of the maps. It takes a teacher to learn.
    places: bool = False
    zoom: float | None = None  # a teacher's


class Embedder(nn.Module):
    """RGB pixels from 0 to 1 in, unit vectors out."""

    mean: Tensor
    std: Tensor

    def __init__(self, architecture: Architecture, pretrained: bool = False) -> None:
        super().__init__()
        self.architecture, self.detector = architecture, DetectorChoice()
        self.backbone: Any
        self.backbone, expects = build_backbone(architecture.backbone, pretrained)
        self.size = architecture.size or expects.size
        self.zoom = architecture.zoom or expects.zoom
        self.pixels = expects.pixels
        if architecture.backbone in FACE_INPUTS and self.size != expects.size:
            raise FairverifyError(
                f"The {architecture.backbone} backbone takes {expects.size} px. Leave out --size."
            )
        for name, colours in (("mean", self.pixels.mean), ("std", self.pixels.std)):
            values = torch.tensor(colours[::-1] if self.pixels.bgr else colours)
            self.register_buffer(name, values.view(1, 3, 1, 1) / 255, persistent=False)
        self.head, self.places = None, nn.ParameterList()
        self.centres: nn.Parameter | None = None  # of the training people, for a margin loss
        if architecture.head:
            try:
                with torch.no_grad():
                    self.backbone.eval()
                    maps = self._maps(torch.zeros(1, 3, self.size, self.size))
            except (AttributeError, AssertionError, IndexError, RuntimeError):
                raise FairverifyError(
                    f"{architecture.backbone} gives no feature maps at {self.size} px. Choose a "
                    "convolutional network."
                ) from None
            width, size = sum(stage.shape[1] for stage in maps), architecture.dimensions
            self.head = nn.Sequential(nn.Linear(width, size, bias=False), nn.BatchNorm1d(size))
            if architecture.places:
                self.places.extend(torch.ones(stage.shape[1:]) for stage in maps)

    @property
    def framing(self) -> Framing:
        return Framing(self.size, self.zoom, self.detector)

    def _maps(self, x: Tensor) -> list[Tensor]:
        return list(self.backbone.forward_intermediates(x, indices=2, intermediates_only=True))

    def _stages(self, x: Tensor) -> Tensor:
        maps = self._maps(x)
        if self.architecture.places:
            maps = [maps[number] * weights for number, weights in enumerate(self.places)]
        return torch.cat([stage.mean((2, 3)) for stage in maps], 1)

    def forward(self, pixels: Tensor) -> Tensor:
        x = ((pixels.flip(1) if self.pixels.bgr else pixels) - self.mean) / self.std
        x = self.backbone(x) if self.head is None else self.head(self._stages(x))
        return nn.functional.normalize(x.float(), dim=1)

    def save(self, path: Path, facts: Mapping[str, object]) -> None:
        tensors = {name: value for name, value in self.state_dict().items() if name != "centres"}
        if self.detector.model:  # it travels with the network, so that a re-run needs no download
            content = bytearray(self.detector.model)
            tensors["detector"] = torch.frombuffer(content, dtype=torch.uint8)
        described = {"architecture": asdict(self.architecture), "detector": self.detector.kind}
        save_checkpoint(path, "verifier", tensors, {**described, **facts})

    @classmethod
    def load(cls, path: Path) -> "Embedder":
        tensors, facts = load_checkpoint(path, "verifier")
        model = cls(Architecture(**facts["architecture"]))
        stored = tensors.pop("detector").numpy().tobytes() if "detector" in tensors else b""
        model.detector = DetectorChoice(facts.get("detector", "mtcnn"), stored)
        load_into(model, tensors, path)
        return model.eval()

    @classmethod
    def published(cls, path: Path) -> "Embedder":
        """From a file of face weights, as it is."""
        backbone, tensors = read_weights(path, None, can_ask=False)
        model = cls(Architecture(backbone))
        load_into(model.backbone, tensors, path)
        return model.eval()
