"""What a training step learns from: pairs, each person's centre, or a teacher.

In a batch of pairs, rows 2i and 2i + 1 are one person.
"""

import math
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
from .sampling import PairSampler

Forward: TypeAlias = Callable[[Tensor], Tensor]
Batch: TypeAlias = tuple[Tensor, Tensor]  # images, and what the loss needs to know about them
# For unit vectors, the distance of two that are unrelated (orthogonal).
MARGIN = 2**0.5
# Few random negatives come within the margin. At equal weight the positives win, and the
# embedding collapses onto a few directions.
NEGATIVE_WEIGHT = 24
TEMPERATURE = 0.1
MARGIN_LOSSES = ("arcface", "cosface")
SCALE, ANGLE_MARGIN, COSINE_MARGIN = 64, 0.5, 0.35


def pair_loss(vectors: Tensor, drawn: Tensor, loss: str, mining: str) -> Tensor:
    """`drawn` holds the sampler's negative pairs, as two rows of positions."""
    similarity = vectors @ vectors.T
    person = torch.arange(len(vectors), device=vectors.device) // 2
    positives = similarity.diagonal(1)[::2]
    if mining == "variety":
        negatives = similarity[drawn[0], drawn[1]]
    else:
        negatives = similarity[person[:, None] < person]
        negatives = negatives.topk(len(positives)).values if mining == "hard" else negatives
    if loss == "contrastive":  # Hadsell, Chopra and LeCun (2006)
        distance = (2 - 2 * negatives).clamp(min=1e-8).sqrt()
        pull, push = (2 - 2 * positives).mean(), (MARGIN - distance).relu().square().mean()
        return (pull + NEGATIVE_WEIGHT * push) / 2
    # InfoNCE: each positive must stand out from its image's negatives, or from the mined ones.
    if mining == "all":
        positives = positives.repeat_interleave(2)
        rivals = similarity.masked_fill(person[:, None] == person, -torch.inf)
    else:
        rivals = negatives.expand(len(positives), -1)
    logits = torch.cat([positives[:, None], rivals], 1) / TEMPERATURE
    return -nn.functional.log_softmax(logits, 1)[:, 0].mean()


def margin_loss(vectors: Tensor, centres: Tensor, person: Tensor, loss: str) -> Tensor:
    """CosFace (Wang et al., 2018) or ArcFace (Deng et al., 2019), with their papers' settings."""
    cosine = vectors @ nn.functional.normalize(centres, dim=1).T
    mated = cosine.gather(1, person[:, None])
    if loss == "cosface":
        harder = mated - COSINE_MARGIN
    else:
        angle = mated.clamp(-1 + 1e-6, 1 - 1e-6).acos() + ANGLE_MARGIN
        # Past half a turn the cosine would rise again, and reward the worst images.
        harder = torch.where(angle < math.pi, angle.cos(), mated - 1 + math.cos(ANGLE_MARGIN))
    return nn.functional.cross_entropy(SCALE * cosine.scatter(1, person[:, None], harder), person)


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
