"""Between torch and `fairverify.faces`: a network in its pipeline, and its models as modules."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from fairverify import FairverifyError
from fairverify.errors import quote
from fairverify.faces.models import FaceModel, SearchSpace
from fairverify.faces.preprocessing import AUTO, PIXEL_KEYS, InputOptions, Preprocessing
from fairverify.faces.vectors import Network, Photo, Pipeline
from fairverify.io.provenance import ModelFile, ModelInput
from fairverify.io.terminal import progress
from fairverify.labels.pixels import open_photo
from fairverify.metrics.arrays import Array

from ..runtime.checkpoints import is_checkpoint
from ..runtime.crops import Crops
from ..runtime.devices import Device
from .inference import for_inference
from .model import Embedder

_ADVICE = "Check the model. For a baseline, try --precision fp32, or train with a lower --lr."
_CUDA_BATCH, _CUDA_WORKERS, _BATCH = 256, 4, 16


def _as_network(module: nn.Module, device: Device) -> Network:
    turn = threading.Lock() if device.is_cuda else nullcontext()  # one batch in its memory

    def run(crops: Array) -> Array:
        images = torch.from_numpy(crops.copy()).permute(0, 3, 1, 2)
        with turn, torch.inference_mode(), device.autocast():
            return module(device.pixels(images)).cpu().numpy()

    return run


def _search_space(
    path: Path, model: Embedder, is_ours: bool, told: InputOptions, run: Network
) -> SearchSpace | None:
    """An IResNet's file does not show how it was trained, so arcface_torch's way is checked."""
    built_in, preset = model.pixels, InputOptions(preprocess=told.preprocess).with_preset()
    is_open = not is_ours and model.architecture.backbone.startswith("iresnet")
    refused = [key for key in told.given if not (is_open and key in PIXEL_KEYS)]
    if not is_open and preset.pixels(built_in) != built_in:
        refused.append("preprocess")
    if refused:
        raise FairverifyError(
            f"{path} brings its own preprocessing. Leave out --{', --'.join(refused)}."
        )

    def network(way: Preprocessing) -> Network:
        def as_if(crops: Array) -> Array:
            """On the pixels that the network's own scaling turns into this way's."""
            wanted = (crops - np.array(way.mean)) / way.std
            wanted = wanted[..., ::-1] if way.bgr else wanted
            return run(((wanted * built_in.std + built_in.mean) / 255).astype(np.float32))

        return run if way == built_in else as_if

    chooses, present = told.preprocess == AUTO, told.over(preset).pixels(built_in)
    fixed = told if chooses else InputOptions()
    return SearchSpace(network, fixed.alternatives(present), chooses) if is_open else None


def torch_model(path: Path, file: ModelFile, told: InputOptions, device: str) -> FaceModel:
    is_ours = is_checkpoint(path)
    model = Embedder.load(path) if is_ours else Embedder.published(path)
    where = Device.pick(device, "fp32")
    sample = torch.linspace(0, 1, 3 * model.size**2).view(1, 3, model.size, model.size)
    network = _as_network(for_inference(model, where, sample), where)
    # Two threads on MPS crash the process (pytorch issue 197805). Detection stays parallel.
    only_thread = ThreadPoolExecutor(1) if where.device.type == "mps" else None

    def run(crops: Array) -> Array:
        if only_thread:
            return only_thread.submit(network, crops).result()
        torch.set_num_threads(1)  # photos run side by side instead
        return network(crops)

    fed = ModelInput(
        input=f"{model.size}x{model.size}, for {model.architecture.backbone}",
        zoom=model.zoom,
        runs_on=str(where),
    )
    detector = model.detector if is_ours else None
    close = partial(torch.set_num_threads, torch.get_num_threads())
    space, shape = _search_space(path, model, is_ours, told, run), (model.size, model.size)
    opened = FaceModel(run, shape, fed, file, [], detector, is_ours, model, close, space)
    return opened.with_pixels(space.present) if space and space.present != model.pixels else opened


def embed_crops(model: nn.Module, crops: Crops, device: Device, mirror: bool = False) -> Array:
    """A row for each id; zeros for an image that could not be read."""
    usable = np.flatnonzero(crops.usable)
    if not len(usable):
        raise FairverifyError("None of the images can be read. Check the folder.")
    network = _as_network(for_inference(model, device, crops.load(usable[:2])), device)
    batch, workers = (_CUDA_BATCH, _CUDA_WORKERS) if device.is_cuda else (_BATCH, 0)

    def load(row: int) -> Photo:
        crop = np.asarray(open_photo(crops.files[row]))
        return Photo(f"the image {quote(crops.ids[row])}", crops.status[row], crop)

    photos = Pipeline(network, mirror, _ADVICE, batch, workers).run(usable.tolist(), load)
    units = np.array([photo.vector for photo in progress(photos, "Embedding", total=len(usable))])
    vectors = np.zeros((len(crops.ids), units.shape[1]), np.float32)
    vectors[usable] = units
    return vectors


class _Opaque(nn.Module):
    """No gradient passes through it."""

    def __init__(self, run: Network) -> None:
        super().__init__()
        self.run = run

    def forward(self, pixels: Tensor) -> Tensor:
        crops = (255 * pixels.detach().float()).permute(0, 2, 3, 1).cpu().numpy()
        with ThreadPoolExecutor(torch.get_num_threads()) as workers:
            vectors = torch.from_numpy(np.concatenate(list(workers.map(self.run, crops[:, None]))))
        return nn.functional.normalize(vectors, dim=1).to(pixels.device)


def as_module(model: FaceModel) -> nn.Module:
    """RGB pixels from 0 to 1 in, unit vectors out."""
    return model.network or _Opaque(model.run)
