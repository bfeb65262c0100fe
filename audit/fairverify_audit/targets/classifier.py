"""An image classifier on a timm backbone, and the loop that fits one."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from fairverify.io.terminal import progress
from fairverify.metrics.arrays import Array
from fairverify_baseline.networks.backbones import timm_model
from fairverify_baseline.networks.inference import for_inference
from fairverify_baseline.runtime.checkpoints import load_checkpoint, load_into
from fairverify_baseline.runtime.devices import Device

Images = Callable[[Any], Tensor]
Loss = Callable[[Tensor, Tensor], Tensor]


class Classifier(nn.Module):
    """RGB pixels from 0 to 1 in, logits out. Attacks and saliency thus work in pixel units."""

    mean: Tensor
    std: Tensor

    def __init__(self, name: str, outputs: int, pretrained: bool) -> None:
        super().__init__()
        self.network: Any = timm_model(name, pretrained, num_classes=outputs)
        for key in ("mean", "std"):
            self.register_buffer(
                key,
                torch.tensor(self.network.pretrained_cfg[key]).view(1, 3, 1, 1),
                persistent=False,
            )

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


def fit_epoch(
    model: nn.Module,
    optimizer: torch.optim.Optimizer,
    scaler: Any,
    images: Images,
    rows: Array,
    targets: Tensor,
    device: Device,
    rng: np.random.Generator,
    batch_size: int,
    loss: Loss = nn.functional.cross_entropy,
) -> float:
    """One pass over `rows`, whose targets are given in the same order. Returns the mean loss."""
    torch.manual_seed(int(rng.integers(2**62)))
    parts, losses = chunks(rng.permutation(len(rows)), batch_size), []
    model.train()
    batches = device.loader(images, [rows[part] for part in parts])
    for part, batch in zip(progress(parts, "Training"), batches, strict=True):
        with device.autocast():
            found = model(device.pixels(batch))
        value = loss(found.float(), targets[torch.from_numpy(part)].to(device.device))
        optimizer.zero_grad()
        scaler.scale(value).backward()
        scaler.step(optimizer)
        scaler.update()
        losses.append(value.detach())
    return float(torch.stack(losses).mean())
