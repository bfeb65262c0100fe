"""What a training step learns from: pairs, each person's centre, or a teacher."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, TypeAlias

import numpy as np
import torch
from torch import Tensor, nn

from fairverify.io.photos import open_photo
from fairverify.metrics.arrays import Array

from ..networks.model import Embedder
from ..runtime.crops import Crops, as_tensor
from .augmentation import augment, blend
from .losses import margin_loss, pair_loss
from .sampling import PairSampler

Network: TypeAlias = Callable[[Tensor], Tensor]


class Objective(Protocol):
    def batch(self, rank: int, step: int) -> tuple[Tensor, Array]:
        """Images, and what the loss needs to know about them. It depends on nothing else."""

    def loss(self, network: Network, pixels: Tensor, known: Tensor) -> Tensor: ...


@dataclass(frozen=True)
class Pairs:
    sampler: PairSampler
    crops: Crops
    kind: str
    mining: str

    def batch(self, rank: int, step: int) -> tuple[Tensor, Array]:
        rows, negatives = self.sampler.draw(step, rank)
        return self.crops.load(rows), negatives

    def loss(self, network: Network, pixels: Tensor, known: Tensor) -> Tensor:
        return pair_loss(network(augment(pixels)), known, self.kind, self.mining)


class Margin:
    """Each person's centre starts as the mean of their vectors. Random ones would undo a good
    start while they settled."""

    def __init__(
        self, sampler: PairSampler, crops: Crops, kind: str, model: Embedder, vectors: Array
    ) -> None:
        self.sampler, self.crops, self.kind = sampler, crops, kind
        sums = np.zeros((sampler.subject.max() + 1, vectors.shape[1]), np.float32)
        np.add.at(sums, sampler.subject, vectors)
        self.centres = nn.Parameter(nn.functional.normalize(torch.from_numpy(sums), dim=1))
        model.centres = self.centres

    def __getstate__(self) -> dict[str, object]:
        """A loader's worker makes batches only, and Windows cannot send it a CUDA tensor."""
        return vars(self) | {"centres": None}

    def batch(self, rank: int, step: int) -> tuple[Tensor, Array]:
        rows, _ = self.sampler.draw(step, rank)
        return self.crops.load(rows), self.sampler.subject[rows].astype(np.int64)

    def loss(self, network: Network, pixels: Tensor, known: Tensor) -> Tensor:
        return margin_loss(network(augment(pixels)), self.centres, known, self.kind)


@dataclass(frozen=True)
class Distillation:
    """The teacher sees the very pixels that the student does, so any face teaches, unlabelled."""

    files: Sequence[Path]
    images: int
    seed: int
    teacher: nn.Module
    teacher_size: int

    def __getstate__(self) -> dict[str, object]:
        """A loader's worker makes batches only, and an ONNX session cannot be sent to it."""
        return vars(self) | {"teacher": None}

    def batch(self, rank: int, step: int) -> tuple[Tensor, Array]:
        rows = np.random.default_rng([self.seed, step, rank]).choice(len(self.files), self.images)
        return torch.stack([as_tensor(open_photo(self.files[row])) for row in rows]), rows

    def loss(self, network: Network, pixels: Tensor, known: Tensor) -> Tensor:
        pixels = augment(blend(pixels))
        with torch.no_grad():
            size = (self.teacher_size,) * 2
            is_same = pixels.shape[2:] == size
            shown = (
                pixels
                if is_same
                else nn.functional.interpolate(pixels, size, mode="bilinear", antialias=True)
            )
            wanted = self.teacher(shown)
        return 1 - (network(pixels) * wanted).sum(1).mean()
