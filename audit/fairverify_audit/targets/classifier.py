"""An image classifier on a timm backbone, and the loop that fits one."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from fairverify.io.terminal import progress
from fairverify.metrics.arrays import Array
from fairverify_baseline.networks.backbones import timm_model
from fairverify_baseline.networks.inference import for_inference
from fairverify_baseline.runtime.checkpoints import Descent, load_checkpoint, load_into
from fairverify_baseline.runtime.devices import Device

from ..scoring.config import Budgets

Images = Callable[[Any], Tensor]


class Classifier(nn.Module):
    """RGB pixels from 0 to 1 in, logits out. Attacks and saliency thus work in pixel units."""

    mean: Tensor
    std: Tensor

    def __init__(self, name: str, outputs: int, pretrained: bool) -> None:
        super().__init__()
        self.network: Any = timm_model(name, pretrained, num_classes=outputs)
        for key in ("mean", "std"):
            by_colour = torch.tensor(self.network.pretrained_cfg[key]).view(1, 3, 1, 1)
            self.register_buffer(key, by_colour, persistent=False)

    def forward(self, pixels: Tensor) -> Tensor:
        return self.network((pixels - self.mean) / self.std)

    @classmethod
    def load(cls, path: Path) -> "Classifier":
        tensors, facts = load_checkpoint(path, "classifier")
        model = cls(facts["model"], len(facts["classes"]), pretrained=False)
        load_into(model, tensors, path)
        return model.eval()


def chunks(rows: Array, size: int) -> list[Array]:
    """Nearly equal parts of at most `size`, so that batch norm never meets a lone last image."""
    return np.array_split(rows, max(-(-len(rows) // size), 1))


def outputs(model: nn.Module, images: Images, rows: Array, device: Device) -> Array:
    model, parts = for_inference(model, device, images(rows[:2])), chunks(rows, 64)
    with torch.no_grad():
        batches = progress(device.loader(images, parts), "Predicting")
        return np.concatenate([model(device.pixels(batch)).cpu().numpy() for batch in batches])


class TrainingSet(NamedTuple):
    images: Images
    rows: Array
    targets: Array  # in the order of the rows
    width: int  # of the output of a model that learns them
    loss: Callable[[Tensor, Tensor], Tensor] = nn.functional.cross_entropy
    for_features: bool = False  # the model is to give embeddings, so it loses its head afterwards


def adam(model: nn.Module, lr: float, device: Device) -> Descent:
    optimizer = torch.optim.Adam(device.place(model).parameters(), lr, fused=True)
    return Descent(model, optimizer, device.scaler())


def fit_epoch(
    descent: Descent, data: TrainingSet, batch_size: int, device: Device, rng: np.random.Generator
) -> float:
    """Returns the mean loss."""
    torch.manual_seed(int(rng.integers(2**62)))
    parts, losses = chunks(rng.permutation(len(data.rows)), batch_size), []
    descent.model.train()
    batches = device.loader(data.images, [data.rows[part] for part in parts])
    for part, batch in zip(progress(parts, "Training"), batches, strict=True):
        with device.autocast():
            output = descent.model(device.pixels(batch))
        loss = data.loss(output.float(), torch.from_numpy(data.targets[part]).to(device.device))
        descent.step(loss)
        losses.append(loss.detach())
    return float(torch.stack(losses).mean())


def fit_substitute(
    data: TrainingSet, budgets: Budgets, device: Device, rng: np.random.Generator
) -> Classifier:
    """The attacker's own model. The attacker does not know the audited model's architecture."""
    model = Classifier(budgets.substitute, data.width, budgets.substitute_pretrained)
    descent = adam(model, 1e-3, device)
    for _ in range(budgets.substitute_epochs):
        fit_epoch(descent, data, 16, device, rng)
    if data.for_features:
        model.network.reset_classifier(0)
    return model.eval()
