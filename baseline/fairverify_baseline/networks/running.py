"""A torch network as one of `fairverify.faces`'s models."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch

from fairverify import FairverifyError
from fairverify.faces.models import FaceModel, Preprocessing
from fairverify.metric.arrays import Array

from ..runtime.devices import Device
from .inference import for_inference
from .model import open_network


def _on_one_thread(run: Callable[[Array], Array]) -> Callable[[Array], Array]:
    """Whichever thread calls, one does the work."""
    worker = ThreadPoolExecutor(1)
    return lambda crop: worker.submit(run, crop).result()


def torch_model(path: Path, told: Preprocessing, device: str) -> FaceModel:
    if told.given:
        raise FairverifyError(
            f"{path} brings its own preprocessing. Leave out --{', --'.join(told.given)}."
        )
    (model, is_ours), where = open_network(path), Device.pick(device, "fp32")
    sample = torch.linspace(0, 1, 3 * model.size**2).view(1, 3, model.size, model.size)
    network = for_inference(model, where, sample)

    def run(crop: Array) -> Array:
        torch.set_num_threads(1)
        with torch.inference_mode():
            pixels = where.pixels(torch.tensor(crop.copy()).permute(2, 0, 1)[None])
            return network(pixels)[0].cpu().numpy()

    facts = {
        "input": f"{model.size}x{model.size}, for {model.architecture.backbone}",
        "zoom": model.zoom,
        "runs_on": str(where),
    }
    detector = model.detector if is_ours else None
    # Two threads on MPS crash the process (pytorch issue 197805). Detection stays parallel.
    safe_run = _on_one_thread(run) if where.device.type == "mps" else run
    return FaceModel(safe_run, model.size, model.zoom, facts, [], detector, is_ours, model)
