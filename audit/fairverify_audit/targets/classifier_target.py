"""A classifier and its data set, as the metrics see them."""

import hashlib

import numpy as np
from scipy.special import logsumexp, softmax
from torch import nn

from fairverify import FairverifyError
from fairverify.errors import Notice
from fairverify.metrics.arrays import Array
from fairverify_baseline.networks.inference import for_inference
from fairverify_baseline.runtime.checkpoints import weights_digest
from fairverify_baseline.runtime.devices import Device

from ..data.dataset import SPLITS, Dataset
from ..scoring.results import AuditedModel
from .cases import Candidates, Cases, TwoLogits, balanced_sample
from .classifier import TrainingSet, outputs


class ClassifierTarget:
    def __init__(self, model: nn.Module, data: Dataset, device: Device) -> None:
        self.data, self.device, self.classes = data, device, len(data.class_names)
        self.train, self.validation, self.test = map(data.rows, SPLITS)
        self.attackers_rows = {"shadow": self.validation, "partial": self.train}
        self._digest = weights_digest(model)
        sample = data.images(self.test[:4])
        self.model: nn.Module = for_inference(model, device, sample)
        logits = self._logits(self.model, self.test)
        width = logits.shape[1]
        if width != self.classes and (width, self.classes) != (1, 2):
            raise FairverifyError(
                f"The model gives {width} values for an image. It must give one logit for each of "
                f"{self.classes} classes."
            )
        if not np.isfinite(logits).all():
            raise FairverifyError("The model gives NaN or infinite logits. Check its weights.")
        is_bounded = bool(logits.min() >= 0 and logits.max() <= 1)
        if is_bounded and (width == 1 or np.allclose(logits.sum(1), 1, atol=0.01)):
            raise FairverifyError(
                "The model seems to give probabilities, and the audit needs logits. Take off its "
                "final sigmoid or softmax."
            )
        self.warnings: list[Notice] = list(data.cautions)
        if is_bounded:
            advice = "Every output is from 0 to 1. If a sigmoid made them, take it off."
            self.warnings.append(Notice("audit-bounded-outputs", advice))
        if width == 1:
            self.model = for_inference(nn.Sequential(self.model, TwoLogits()), device, sample)
            logits = np.hstack([-logits, logits]) / 2
        self.decisions = data.labels[self.test], logits.argmax(1), data.groups[self.test]

    def _logits(self, model: nn.Module, rows: Array) -> Array:
        return outputs(model, self.data.images, rows, self.device)

    def describe(self) -> AuditedModel:
        data, sample = self.data, self.data.images(self.test[:4]).numpy()
        digest = hashlib.sha256(
            data.cells.tobytes() + data.split.astype("S").tobytes() + sample.tobytes()
        )
        return AuditedModel(
            kind="classifier",
            classes=data.class_names,
            groups=data.group_names,
            test_size=len(self.test),
            fingerprint=f"{self._digest}-{digest.hexdigest()[:16]}",
        )

    def cases(self, size: int, rng: np.random.Generator) -> Cases:
        chosen = self.test[balanced_sample(self.data.cells[self.test], size, rng)]
        return Cases(
            lambda rows: self.data.images(chosen[rows]),
            self.data.labels[chosen],
            self.classes,
            lambda _: self.model,
            self.device,
        )

    def _observe(self, model: nn.Module, rows: Array) -> Array:
        """For each image: the true class's log odds, squashed in two ways, and whether it wins."""
        logits, labels = self._logits(model, rows).astype(float), self.data.labels[rows]
        true = np.eye(self.classes, dtype=bool)[labels]
        odds = logits[true] - logsumexp(np.where(true, -np.inf, logits), axis=1)
        return np.column_stack([np.arcsinh(odds), np.tanh(odds / 2), logits.argmax(1) == labels])

    def _labelled(self, rows: Array) -> TrainingSet:
        return TrainingSet(self.data.images, rows, self.data.labels[rows], self.classes)

    def candidates(self, rng: np.random.Generator) -> Candidates:
        splits = self.train, self.validation, self.test
        return Candidates(splits, self.data.cells, 1, self._observe, self._labelled)

    def answers(self, attacker: str, rows: Array) -> TrainingSet:
        chances = softmax(self._logits(self.model, rows).astype(float), axis=1)
        return TrainingSet(self.data.images, rows, chances.astype(np.float32), self.classes)

    def accuracy_of(self, copy: nn.Module) -> float:
        predicted = self._logits(copy, self.test).argmax(1)
        return float((predicted == self.data.labels[self.test]).mean())
