"""What the metrics need from a model under audit. A classifier and a verifier both give it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from torch import Tensor, nn

from fairverify.errors import Notice
from fairverify.io.terminal import progress
from fairverify.metrics.arrays import Array, rank_within
from fairverify_baseline.runtime.devices import Device

from ..scoring.config import Budgets
from ..scoring.results import AuditedModel
from .classifier import Images, TrainingSet, chunks

BATCH = 32


class UndefinedError(Exception):
    """A metric has no value here. The message says why."""


Value = float | UndefinedError
Values = dict[str, Value]


@dataclass(frozen=True)
class Cases:
    """Test images with their true labels. `model(rows)` maps those rows' pixels to logits."""

    images: Images
    labels: Array
    classes: int
    model: Callable[[Array], nn.Module]
    device: Device
    # For a verifier: the model with another person enrolled, which stands for "a random logit".
    rival: Callable[[Array], nn.Module] | None = None

    def batches(self, label: str, size: int = BATCH) -> Iterator[tuple[Array, nn.Module, Tensor]]:
        for rows in progress(chunks(np.arange(len(self.labels)), size), label):
            yield rows, self.model(rows), self.device.pixels(self.images(rows))

    def has_gradient(self) -> bool:
        """Rounded pixels or `no_grad` cut it, and attacks would then fail for that reason alone."""
        _, model, x = next(self.batches("Checking"))
        total = model(x.requires_grad_())[:, 0].sum()
        if not total.requires_grad:
            return False
        (gradient,) = torch.autograd.grad(total, x, allow_unused=True)
        return gradient is not None and bool(gradient.any())


@dataclass(frozen=True)
class Candidates:
    """The images, or the people, that an attacker may take for members of the training set."""

    splits: Sequence[Array]  # those of train, validation and test
    cells: Array  # each one's kind, in which members and non-members must be alike
    images_each: int
    observe: Callable[[nn.Module, Array], Array]  # what a model gives away, as a row for each
    fit_shadow: Callable[[Array], nn.Module]  # the attacker's own model, with these as members


class Target(Protocol):
    model: nn.Module
    device: Device
    warnings: list[Notice]

    def describe(self) -> AuditedModel: ...

    def decisions(self) -> tuple[Array, Array, Array]:
        """True classes, predicted classes and groups, for the whole test set."""

    def cases(self, size: int, rng: np.random.Generator) -> Cases: ...

    def candidates(self, budgets: Budgets, rng: np.random.Generator) -> Candidates: ...

    def attackers_rows(self, shadow: bool) -> Array:
        """The images of the shadow data, or of the training set."""

    def answers(self, shadow: bool, rows: Array) -> TrainingSet:
        """The model's outputs for some of those, for a copy to learn from."""

    def accuracy_of(self, copy: nn.Module) -> float: ...


def balanced_sample(cells: Array, size: int, rng: np.random.Generator) -> Array:
    """Up to `size` rows, dealt from the cells in turn."""
    order = rng.permutation(len(cells))
    return order[np.argsort(rank_within(cells[order]), kind="stable")[:size]]


def two_logits(margin: Tensor) -> Tensor:
    """From a column with the second class's lead."""
    return torch.cat([-margin / 2, margin / 2], 1)
