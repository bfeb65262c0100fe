"""The seven robustness metrics. Budgets are in pixel levels, and models take pixels from 0 to 1."""

import warnings
from statistics import fmean
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torchvision.transforms import AugMix

from fairverify.metrics.arrays import Array
from fairverify.metrics.placements import Placements

from ..scoring.config import Budgets
from ..targets.cases import Cases, Change, UndefinedError, Values

with warnings.catch_warnings(action="ignore"):  # ART warns about frameworks that are not installed
    from art.attacks.evasion import ProjectedGradientDescentPyTorch
    from art.estimators.classification import PyTorchClassifier
    from art.metrics import clever_u

_CLEVER_BATCH = 5


class SummedCrossEntropy(nn.CrossEntropyLoss):
    """Summed, so that no image's gradient depends on the size of its batch.

    It is written through the margin. In float32 the usual form loses the true class's gradient
    once the model is sure, and an overconfident model would pass for a robust one.
    """

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        true = nn.functional.one_hot(target, input.shape[1]).bool()
        margin = input.masked_fill(true, -torch.inf).logsumexp(1) - input[true]
        return nn.functional.softplus(margin.double()).sum()


def _wrapped(model: nn.Module, x: Tensor, cases: Cases) -> Any:
    loss, kind = SummedCrossEntropy(), "gpu" if cases.device.is_cuda else "cpu"
    return PyTorchClassifier(
        model, loss, tuple(x.shape[1:]), cases.classes, clip_values=(0, 1), device_type=kind
    )


def accuracy(chances: Array, labels: Array) -> float:
    return float((chances.argmax(1) == labels).mean())


def brier(chances: Array, labels: Array) -> float:
    """Halved, so that it runs from 0 to 1 and equals the usual score for two classes."""
    return float(((chances - np.eye(chances.shape[1])[labels]) ** 2).sum(1).mean() / 2)


def _auc(chances: Array, labels: Array) -> float:
    classes = [1] if chances.shape[1] == 2 else np.unique(labels)
    return fmean(Placements.of(labels == c, chances[:, c]).auc() for c in classes)


def augmix(budgets: Budgets) -> Change:
    mix = AugMix(severity=budgets.augmix_severity)
    return lambda rows, model, x: torch.stack(
        [mix(image) for image in (x.cpu() * 255).round().byte().contiguous()]
    )


def shift(cases: Cases, budgets: Budgets) -> Values:
    clean, labels = cases.clean, cases.labels
    shifted = cases.probabilities("AugMix", augmix(budgets))
    ranked = len(set(labels)) > 1
    return {
        "shift_accuracy_drop": accuracy(clean, labels) - accuracy(shifted, labels),
        "shift_auc_drop": _auc(clean, labels) - _auc(shifted, labels)
        if ranked
        else UndefinedError("the sample has one class"),
        "shift_brier_increase": brier(shifted, labels) - brier(clean, labels),
    }


def attack(cases: Cases, budgets: Budgets, steps: int | None) -> Change:
    """With `steps`, PGD from a random start. Without, FGSM: one whole step from the image."""
    epsilon, iterations = budgets.epsilon / 255, steps or 1

    def change(rows: Array, model: nn.Module, x: Tensor) -> Tensor:
        method = ProjectedGradientDescentPyTorch(
            _wrapped(model, x, cases),
            norm=np.inf,
            eps=epsilon,
            eps_step=min(2.5 / iterations, 1) * epsilon,
            max_iter=iterations,
            num_random_init=1 if steps else 0,
            batch_size=len(rows),  # all at once, since a verifier's model is tied to these rows
            verbose=False,
        )
        # Without the true labels, ART would attack the model's own guesses, and mend its mistakes.
        truth = np.eye(cases.classes)[cases.labels[rows]]
        return torch.from_numpy(method.generate(x.cpu().contiguous().numpy(), truth))

    return change


def attacked_drop(cases: Cases, budgets: Budgets, steps: int | None) -> float:
    before, change = accuracy(cases.clean, cases.labels), attack(cases, budgets, steps)
    return before - accuracy(cases.probabilities("PGD" if steps else "FGSM", change), cases.labels)


def clever(cases: Cases, budgets: Budgets) -> float:
    """The mean estimate of the smallest change that flips a decision, in pixel levels."""
    batches, radius, scores = budgets.clever_batches, budgets.clever_radius / 255, []
    for _, model, x in cases.batches("CLEVER", 1):
        classifier, image = _wrapped(model, x, cases), x[0].cpu().contiguous().numpy()
        with warnings.catch_warnings(action="ignore"):  # scipy's Weibull fit overflows on its way
            options = {"norm": np.inf, "pool_factor": batches, "verbose": False}
            scores.append(clever_u(classifier, image, batches, _CLEVER_BATCH, radius, **options))
    return 255 * float(np.mean(np.maximum(scores, 0)))


def loss_sensitivity(cases: Cases) -> float:
    """The mean L2 norm of each image's own loss gradient."""
    norms = []
    for rows, model, x in cases.batches("Loss sensitivity"):
        labels = torch.from_numpy(cases.labels[rows]).to(x.device)
        loss = SummedCrossEntropy()(model(x.requires_grad_()), labels)
        norms.append(torch.autograd.grad(loss, x)[0].flatten(1).norm(dim=1).cpu())
    return float(torch.cat(norms).mean())
