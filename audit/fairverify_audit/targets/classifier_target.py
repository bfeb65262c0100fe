"""A classifier and its data set, as the metrics see them."""

import hashlib
from typing import Any

import numpy as np
import torch
from scipy.special import logsumexp
from torch import nn

from fairverify import FairverifyError
from fairverify.metrics.arrays import Array
from fairverify_baseline.networks.inference import for_inference
from fairverify_baseline.runtime.devices import Device
from fairverify_baseline.training.loop import weights_digest

from ..data.dataset import Dataset
from ..data.splitting import SPLITS
from ..scoring.budgets import Budgets
from .cases import Cases, Membership, balanced_sample, halves, matched, softmax
from .classifier import outputs
from .substitute import fit_substitute


class _TwoLogits(nn.Module):
    """A model with one logit, as one with two."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        half = self.model(x) / 2
        return torch.cat([-half, half], 1)


class ClassifierTarget:
    def __init__(self, model: nn.Module, data: Dataset, device: Device) -> None:
        self.data, self.device, self.classes = data, device, len(data.class_names)
        self.train, self.validation, self.test = map(data.rows, SPLITS)
        self._digest = weights_digest(model)
        sample = data.images(self.test[:4])
        self.model = for_inference(model, device, sample)
        found = self._logits(self.test)
        width = found.shape[1]
        if width != self.classes and (width, self.classes) != (1, 2):
            raise FairverifyError(
                f"The model gives {width} values for an image. It must give one logit for each of "
                f"{self.classes} classes."
            )
        if not np.isfinite(found).all():
            raise FairverifyError("The model gives NaN or infinite logits. Check its weights.")
        self._is_bounded = bool(found.min() >= 0 and found.max() <= 1)
        if self._is_bounded and (width == 1 or np.allclose(found.sum(1), 1, atol=0.01)):
            raise FairverifyError(
                "The model seems to give probabilities, and the audit needs logits. Take off its "
                "final sigmoid or softmax."
            )
        if width == 1:
            self.model = for_inference(_TwoLogits(self.model), device, sample)
            found = np.hstack([-found, found]) / 2
        self._test_logits = found

    def _logits(self, rows: Array, model: nn.Module | None = None) -> Array:
        return outputs(model or self.model, self.data.images, rows, self.device)

    def facts(self) -> dict[str, Any]:
        data = self.data
        digest = hashlib.sha256(
            data.cells.tobytes() + data.split.astype("S").tobytes() + self._test_images()
        ).hexdigest()[:16]
        return {
            "kind": "classifier",
            "classes": data.class_names,
            "groups": data.group_names,
            "test_size": len(self.test),
            "fingerprint": f"{self._digest}-{digest}",
            "warnings": data.cautions
            + ["Every output is from 0 to 1. If a sigmoid made them, take it off."]
            * self._is_bounded,
        }

    def _test_images(self) -> bytes:
        return self.data.images(self.test[:4]).numpy().tobytes()

    def decisions(self) -> tuple[Array, Array, Array]:
        return self.data.labels[self.test], self._test_logits.argmax(1), self.data.groups[self.test]

    def cases(self, size: int, rng: np.random.Generator) -> Cases:
        chosen = self.test[balanced_sample(self.data.cells[self.test], size, rng)]
        return Cases(
            lambda rows: self.data.images(chosen[rows]),
            self.data.labels[chosen],
            self.classes,
            lambda _: self.model,
            self.device,
        )

    def _seen(self, samples: tuple[Array, Array], model: nn.Module | None = None) -> Membership:
        """For each image: the true class's log odds, squashed in two ways, and whether it wins."""

        def features(rows: Array) -> Array:
            logits, true = (
                self._logits(rows, model).astype(float),
                np.eye(self.classes, dtype=bool)[self.data.labels[rows]],
            )
            odds = logits[true] - logsumexp(np.where(true, -np.inf, logits), axis=1)
            return np.column_stack(
                [np.arcsinh(odds), np.tanh(odds / 2), logits.argmax(1) == self.data.labels[rows]]
            )

        return Membership(*map(features, samples))

    def membership(
        self, shadow: bool, budgets: Budgets, rng: np.random.Generator
    ) -> tuple[Membership, Membership]:
        cells, size = self.data.cells, budgets.privacy_images
        leaked, hidden = halves(self.train, rng)
        unknown = self._seen(matched(hidden, self.test, cells, size, rng))
        if not shadow:
            return self._seen(matched(leaked, self.validation, cells, size, rng)), unknown
        inside, outside = matched(*halves(self.validation, rng), cells, size, rng)
        labels = torch.from_numpy(self.data.labels[inside])
        model = fit_substitute(
            self.data.images, inside, labels, self.classes, budgets, self.device, rng
        )
        return self._seen((inside, outside), model), unknown

    def extraction(self, shadow: bool, budgets: Budgets, rng: np.random.Generator) -> float:
        # Both attackers get as many queries, so that only the source of their images differs.
        rows = rng.permutation(self.validation if shadow else self.train)[
            : min(budgets.privacy_images, len(self.validation))
        ]
        answers = torch.from_numpy(softmax(self._logits(rows))).float()
        copy = fit_substitute(
            self.data.images, rows, answers, self.classes, budgets, self.device, rng
        )
        return float(
            (self._logits(self.test, copy).argmax(1) == self.data.labels[self.test]).mean()
        )
