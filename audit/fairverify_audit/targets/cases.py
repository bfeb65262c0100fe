"""What the metrics need from a model under audit. A classifier and a verifier both give it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor, nn

from fairverify.errors import Notice
from fairverify.io.terminal import progress
from fairverify.metrics.arrays import Array, rank_within
from fairverify_baseline.runtime.devices import Device

from ..scoring.results import AuditedModel
from .classifier import Images, TrainingSet, chunks


class UndefinedError(Exception):
    """A metric has no value here. The message says why."""


Value = float | UndefinedError
Values = dict[str, Value]
Change = Callable[[Array, nn.Module, Tensor], Tensor]  # from a batch to other pixels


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

    def batches(self, label: str, size: int = 32) -> Iterator[tuple[Array, nn.Module, Tensor]]:
        for rows in progress(chunks(np.arange(len(self.labels)), size), label):
            yield rows, self.model(rows), self.device.pixels(self.images(rows))

    def probabilities(self, label: str, change: Change) -> Array:
        parts = []
        for rows, model, x in self.batches(label):
            changed = self.device.pixels(change(rows, model, x))
            with torch.no_grad():
                parts.append(model(changed).cpu().numpy())
        return softmax(np.concatenate(parts).astype(float), axis=1)

    @cached_property
    def clean(self) -> Array:
        """The probabilities for the images as they are."""
        return self.probabilities("Predicting", lambda rows, model, x: x)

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
    labelled: Callable[[Array], TrainingSet]  # for a shadow model with these as its members


class Target(Protocol):
    model: nn.Module
    device: Device
    warnings: list[Notice]
    decisions: tuple[Array, Array, Array]  # the test set's true and predicted classes, and groups
    attackers_rows: dict[str, Array]  # of the shadow data ("shadow") and training set ("partial")

    def describe(self) -> AuditedModel: ...

    def cases(self, size: int, rng: np.random.Generator) -> Cases: ...

    def candidates(self, rng: np.random.Generator) -> Candidates: ...

    def answers(self, attacker: str, rows: Array) -> TrainingSet:
        """The model's outputs for some of an attacker's rows, for a copy to learn from."""

    def accuracy_of(self, copy: nn.Module) -> float: ...


def balanced_sample(cells: Array, size: int, rng: np.random.Generator) -> Array:
    """Up to `size` rows, dealt from the cells in turn."""
    order = rng.permutation(len(cells))
    return order[np.argsort(rank_within(cells[order]), kind="stable")[:size]]


class TwoLogits(nn.Module):
    """From a column with the second class's lead."""

    def forward(self, lead: Tensor, /) -> Tensor:
        return torch.cat([-lead / 2, lead / 2], 1)
