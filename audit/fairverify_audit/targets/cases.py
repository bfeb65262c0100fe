"""What the metrics need from a model under audit. A classifier and a verifier both give it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from fairverify.io.terminal import progress
from fairverify.metrics.arrays import Array, rank_within
from fairverify_baseline.runtime.devices import Device

from ..scoring.budgets import Budgets
from .classifier import Images, chunks

BATCH = 32


class UndefinedError(Exception):
    """A metric has no value here. The message says why."""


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

    def __len__(self) -> int:
        return len(self.labels)

    def batches(self, label: str, size: int = BATCH) -> Iterator[tuple[Array, nn.Module, Tensor]]:
        for rows in progress(chunks(np.arange(len(self)), size), label):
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
class Membership:
    """What an attacker sees of some members, and of as many non-members. A row for each."""

    members: Array
    others: Array


class Target(Protocol):
    def decisions(self) -> tuple[Array, Array, Array]:
        """True classes, predicted classes and groups, for the whole test set."""

    def cases(self, size: int, rng: np.random.Generator) -> Cases: ...

    def membership(
        self, shadow: bool, budgets: Budgets, rng: np.random.Generator
    ) -> tuple[Membership, Membership]:
        """The attacker's training data, and the disjoint data that the attack is scored on."""

    def extraction(self, shadow: bool, budgets: Budgets, rng: np.random.Generator) -> float:
        """The test accuracy of a copy that was trained on the model's outputs alone."""

    def facts(self) -> dict[str, Any]:
        """At least `kind`, `classes` and a `fingerprint` of the model and its data."""


def balanced_sample(cells: Array, size: int, rng: np.random.Generator) -> Array:
    """Up to `size` rows, dealt from the cells in turn."""
    order = rng.permutation(len(cells))
    return order[np.argsort(rank_within(cells[order]), kind="stable")[:size]]


def halves(rows: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    rows = rng.permutation(rows)
    return rows[::2], rows[1::2]


def matched(
    first: Array, second: Array, cells: Array, size: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Two samples of the same size and make-up, so that only membership tells them apart."""
    first, second = rng.permutation(first), rng.permutation(second)
    top = int(cells.max()) + 1
    # Equal keys mean the same cell and the same turn within it.
    keys = [rank_within(cells[rows]) * top + cells[rows] for rows in (first, second)]
    _, a, b = np.intersect1d(*keys, return_indices=True)
    if len(a) < 2:
        raise UndefinedError("too few members and non-members are alike")
    return first[a[:size]], second[b[:size]]


def softmax(logits: Array) -> Array:
    return torch.from_numpy(logits).double().softmax(1).numpy()
