"""Gradient descent that can be stopped and resumed."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from .checkpoints import load_progress, save_progress


@dataclass(frozen=True)
class Descent:
    model: nn.Module
    optimizer: torch.optim.Optimizer
    scaler: Any

    def step(self, loss: Tensor) -> None:
        self.optimizer.zero_grad()
        self.scaler.scale(loss).backward()
        self.scaler.step(self.optimizer)
        self.scaler.update()

    def save(self, folder: Path, history: object) -> None:
        facts = {"history": history, "scaler": self.scaler.state_dict()}
        save_progress(folder, self.model, self.optimizer, facts)

    def resume(self, folder: Path) -> list[dict[str, Any]]:
        """Restore a killed run and return its history, which is empty for a new run."""
        facts = load_progress(folder, self.model, self.optimizer)
        if facts.get("scaler"):
            self.scaler.load_state_dict(facts["scaler"])
        return facts.get("history", [])
