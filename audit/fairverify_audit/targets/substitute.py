"""The attacker's own model, which the privacy attacks train."""

import numpy as np
import torch
from torch import Tensor, nn

from fairverify.metrics.arrays import Array
from fairverify_baseline.runtime.devices import Device

from ..scoring.budgets import Budgets
from .classifier import Classifier, Images, Loss, fit_epoch


def fit_substitute(
    images: Images,
    rows: Array,
    targets: Tensor,
    outputs: int,
    budgets: Budgets,
    device: Device,
    rng: np.random.Generator,
    loss: Loss = nn.functional.cross_entropy,
) -> Classifier:
    """The attacker's own model. The attacker does not know the audited model's architecture."""
    model = Classifier(budgets.substitute, outputs, budgets.substitute_pretrained)
    optimizer = torch.optim.Adam(device.place(model).parameters(), 1e-3, fused=True)
    scaler = device.scaler()
    for _ in range(budgets.substitute_epochs):
        fit_epoch(model, optimizer, scaler, images, rows, targets, device, rng, 16, loss)
    return model.eval()
