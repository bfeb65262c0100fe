"""Gradient descent that can be stopped and resumed."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from .checkpoints import LAST, load_checkpoint, load_into, save_checkpoint


def _under(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): tensors[name] for name in tensors if name.startswith(prefix)}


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
        tensors = {f"model/{name}": value for name, value in self.model.state_dict().items()}
        for number, state in self.optimizer.state_dict()["state"].items():
            tensors |= {f"optimizer/{number}/{name}": value for name, value in state.items()}
        facts = {"history": history, "scaler": self.scaler.state_dict()}
        save_checkpoint(folder / LAST, "training state", tensors, facts)

    def resume(self, folder: Path) -> list[dict[str, Any]]:
        """Restore a killed run and return its history, which is empty for a new run."""
        if not (folder / LAST).exists():
            return []
        tensors, facts = load_checkpoint(folder / LAST, "training state")
        load_into(self.model, _under("model/", tensors), folder / LAST)
        parameters = (p for group in self.optimizer.param_groups for p in group["params"])
        state = {}
        for number, parameter in enumerate(parameters):
            if moments := _under(f"optimizer/{number}/", tensors):
                # The fused optimizer needs each moment laid out in memory like its parameter.
                state[number] = {
                    key: value if key == "step" else torch.empty_like(parameter).copy_(value)
                    for key, value in moments.items()
                }
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": state})
        if facts.get("scaler"):
            self.scaler.load_state_dict(facts["scaler"])
        return facts.get("history", [])
