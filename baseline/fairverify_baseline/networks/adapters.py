"""Between torch and ONNX: any model as a module, and a checkpoint as an ONNX file."""

import json
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from fairverify import FairverifyError
from fairverify.faces.models import FaceModel
from fairverify.faces.opening import open_model
from fairverify.faces.preprocessing import InputOptions
from fairverify.faces.vectors import Network
from fairverify.io.outputs import atomic_file, check_free

from .model import Embedder

_LEAST_COSINE = 0.9999


class _Opaque(nn.Module):
    """No gradient passes through it."""

    def __init__(self, run: Network, size: int) -> None:
        super().__init__()
        self.run, self.size = run, size

    def forward(self, pixels: Tensor) -> Tensor:
        crops = (255 * pixels.detach().float()).permute(0, 2, 3, 1).cpu().numpy()
        with ThreadPoolExecutor(torch.get_num_threads()) as workers:
            vectors = torch.from_numpy(np.concatenate(list(workers.map(self.run, crops[:, None]))))
        return nn.functional.normalize(vectors, dim=1).to(pixels.device)


def as_module(model: FaceModel) -> nn.Module:
    """RGB pixels from 0 to 1 in, unit vectors out."""
    return model.network or _Opaque(model.run, model.size)


def export_onnx(model: Embedder, out: Path, force: bool) -> None:
    """The file says what it takes, and is held to the checkpoint before it is kept."""
    import onnx

    check_free(out, force)
    sample = torch.rand(2, 3, model.size, model.size, generator=torch.Generator().manual_seed(0))
    described = {
        "format": 1,
        "zoom": model.zoom,
        "mean": [0, 0, 0],
        "std": [255, 255, 255],
        "bgr": False,
        "mirror": True,
        "detector": model.detector.kind,
        "detector_model": model.detector.model.hex(),
    }
    with atomic_file(out, force=force) as draft, torch.no_grad():
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(
                model.eval(),
                (sample[:1],),
                draft,
                input_names=["pixels"],
                output_names=["embedding"],
                dynamic_axes={"pixels": {0: "batch"}, "embedding": {0: "batch"}},
                dynamo=False,
            )
        graph = onnx.load(draft)
        onnx.helper.set_model_props(graph, {"fairverify": json.dumps(described)})
        onnx.save(graph, draft)
        copy = as_module(open_model(str(draft), InputOptions(), "cpu"))
        if (cosine := float((copy(sample) * model(sample)).sum(1).min())) < _LEAST_COSINE:
            raise FairverifyError(
                f"The ONNX copy differs from the checkpoint (cosine {cosine:.5f}), so it was not "
                "kept. Give `embed` the checkpoint itself."
            )
