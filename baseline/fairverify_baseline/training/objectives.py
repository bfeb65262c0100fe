"""What a training step learns from: pairs, each person's centre, or a teacher."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
import torch
from torch import Tensor, nn

from fairverify.metrics.arrays import Array

from ..networks.model import Embedder
from ..recipe import Recipe
from ..runtime.crops import load_crops
from .augmentation import augment, blend
from .losses import margin_loss, pair_loss
from .sampling import PairSampler

Forward: TypeAlias = Callable[[Tensor], Tensor]
Batch: TypeAlias = tuple[Tensor, Tensor]  # images, and what the loss needs to know about them


class Objective(NamedTuple):
    # From the rank and the step alone. It is pickled for a loader's workers, so it holds no model.
    batch: Callable[[int, int], Batch]
    loss: Callable[[Forward, Tensor, Tensor], Tensor]


def _pairs(
    sampler: PairSampler, files: Sequence[Path], people: bool, rank: int, step: int
) -> Batch:
    rows, negatives = sampler.draw(step, rank)
    known = sampler.subject[rows].astype(np.int64) if people else negatives
    return load_crops(files, rows), torch.from_numpy(known)


def _any_faces(recipe: Recipe, files: Sequence[Path], rank: int, step: int) -> Batch:
    rows = np.random.default_rng([recipe.seed, step, rank]).choice(len(files), recipe.batch_size)
    return load_crops(files, rows), torch.from_numpy(rows)


def on_pairs(recipe: Recipe, sampler: PairSampler, files: Sequence[Path]) -> Objective:
    def loss(network: Forward, pixels: Tensor, negatives: Tensor) -> Tensor:
        return pair_loss(network(augment(pixels)), negatives, recipe.loss, recipe.mining)

    return Objective(partial(_pairs, sampler, files, False), loss)


def on_centres(
    recipe: Recipe, sampler: PairSampler, files: Sequence[Path], model: Embedder, vectors: Array
) -> Objective:
    """A person's centre starts as the mean of their vectors: random ones undo a good start."""
    sums = np.zeros((sampler.subject.max() + 1, vectors.shape[1]), np.float32)
    np.add.at(sums, sampler.subject, vectors)
    model.centres = centres = nn.Parameter(nn.functional.normalize(torch.from_numpy(sums), dim=1))

    def loss(network: Forward, pixels: Tensor, people: Tensor) -> Tensor:
        return margin_loss(network(augment(pixels)), centres, people, recipe.loss)

    return Objective(partial(_pairs, sampler, files, True), loss)


def on_teacher(recipe: Recipe, files: Sequence[Path], teacher: nn.Module, size: int) -> Objective:
    """The teacher sees the very pixels that the student does, so any face teaches, unlabelled."""

    def loss(network: Forward, pixels: Tensor, _: Tensor) -> Tensor:
        shown = pixels = augment(blend(pixels))
        with torch.no_grad():
            if pixels.shape[2:] != (size, size):
                shown = nn.functional.interpolate(pixels, size, mode="bilinear", antialias=True)
            wanted = teacher(shown)
        return 1 - (network(pixels) * wanted).sum(1).mean()

    return Objective(partial(_any_faces, recipe, files), loss)
