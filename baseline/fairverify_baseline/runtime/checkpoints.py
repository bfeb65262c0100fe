"""Checkpoints, which are safetensors files that describe themselves, and resuming from them."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from fairverify import FairverifyError
from fairverify.encoding import to_json
from fairverify.errors import quote
from fairverify.io.documents import check_format, read_json
from fairverify.io.outputs import atomic_file, check_empty, write_json


def weights_digest(model: nn.Module) -> str:
    digest = hashlib.sha256()
    for parameter in model.parameters():
        digest.update(parameter.detach().cpu().float().contiguous().numpy().tobytes())
    return digest.hexdigest()[:16]


BEST, LAST = "model.safetensors", "last.safetensors"
EXPORT_ADVICE = (
    "To use another network, export it with its authors' code and torch.onnx.export, and give "
    "the .onnx file to `embed`, `evaluate` or --teacher."
)


def save_checkpoint(
    path: Path, kind: str, tensors: Mapping[str, Tensor], facts: Mapping[str, object]
) -> None:
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    described = to_json({"format": 1, "kind": kind, **facts})
    with atomic_file(path, force=True) as draft:
        draft.write_bytes(save(plain, {"fairverify": json.dumps(described)}))


def is_checkpoint(path: Path) -> bool:
    try:
        with safe_open(path, "pt") as file:
            return "fairverify" in (file.metadata() or {})
    except (SafetensorError, OSError):
        return path.is_dir()


def load_checkpoint(path: Path, kind: str) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """`path` is a checkpoint, or a run's folder for its best one."""
    path = path / BEST if path.is_dir() else path
    try:
        with safe_open(path, "pt") as file:
            facts = json.loads((file.metadata() or {})["fairverify"])
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, OSError, KeyError, ValueError):
        raise FairverifyError(
            f"{path} is not a fairverify checkpoint. Give the folder that training wrote."
        ) from None
    check_format(facts, path)
    if facts.get("kind") != kind:
        raise FairverifyError(
            f"{path} holds a {facts.get('kind')}, but this command needs a {kind}."
        )
    return tensors, facts


def load_into(model: nn.Module, tensors: Mapping[str, Tensor], source: object) -> None:
    """Strictly: a layer that kept its random weights would give wrong numbers quietly."""
    wanted = model.state_dict()
    faults = [
        name for name in tensors if name not in wanted or wanted[name].shape != tensors[name].shape
    ]
    faults += [
        name for name in wanted if name not in tensors and not name.endswith("num_batches_tracked")
    ]
    if faults:
        name = faults[0]
        has, needs = (tuple(t[name].shape) if name in t else "none" for t in (tensors, wanted))
        raise FairverifyError(
            f"{source}: {len(faults)} tensors do not fit the architecture, such as "
            f"{quote(name, 80)}: the file has {has}, and the network {needs}. Check that it "
            f"is the right file. {EXPORT_ADVICE}"
        )
    model.load_state_dict(tensors, strict=False)


def claim_folder(folder: Path, name: str, settings: Mapping[str, object]) -> None:
    """Start in an empty folder, or go on in one that was begun with the same settings."""
    settings = json.loads(json.dumps({"format": 1, **settings}))
    if not (folder / name).exists():
        check_empty(folder)
        write_json(folder / name, settings)
        return
    stored = read_json(folder / name)
    check_format(stored, folder / name)
    if changed := [
        f"{key} was {stored.get(key)}" for key in settings if stored.get(key) != settings[key]
    ]:
        raise FairverifyError(
            f"{folder} was begun with other settings: {'; '.join(changed)}. Use those, or a "
            "new folder."
        )


def _under(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): tensors[name] for name in tensors if name.startswith(prefix)}


@dataclass(frozen=True)
class Descent:
    """Gradient descent that can be stopped and resumed."""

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
