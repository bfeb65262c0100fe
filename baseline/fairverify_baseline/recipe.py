"""How to train: the command's options, which a run and its checkpoints record."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Recipe:
    backbone: str | None = None
    weights: str | None = None  # a file, or "none" for a random start
    size: int | None = None
    steps: int = 2000
    batch_size: int = 16  # pairs, half of them positive
    loss: str = "contrastive"  # "" leaves it to the weights
    mining: str = "variety"  # "" was not asked for, as a margin loss needs
    lr: float | None = None
    freeze: int = 0
    validate_every: int = 200
    seed: int = 0
    detector: str | None = None
    teacher: str | None = None
    extra_images: str | None = None
