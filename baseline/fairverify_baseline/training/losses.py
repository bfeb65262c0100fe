"""Losses over a batch of unit vectors in which rows 2i and 2i + 1 are one person."""

import math

import torch
from torch import Tensor, nn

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
