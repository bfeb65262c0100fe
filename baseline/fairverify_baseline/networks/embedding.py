"""From crops to embeddings."""

import numpy as np
import torch
from torch import nn

from fairverify import FairverifyError
from fairverify.kit.terminal import progress
from fairverify.metric.arrays import Array

from ..runtime.crops import Crops
from ..runtime.devices import Device
from .inference import for_inference


def embed(model: nn.Module, crops: Crops, device: Device, flip: bool = False) -> Array:
    """A row for each id; zeros for an image that could not be read.

    `flip` averages each image with its mirror image.
    """
    usable = np.flatnonzero(crops.usable)
    if not len(usable):
        raise FairverifyError("None of the images can be read. Check the folder.")
    rows = np.array_split(usable, -(-len(usable) // (256 if device.is_cuda else 16)))
    model, vectors = for_inference(model, device, crops.load(usable[:2])), None
    with torch.inference_mode(), device.autocast():
        for chosen, images in zip(
            progress(rows, "Embedding"), device.loader(crops.load, rows), strict=True
        ):
            pixels = device.pixels(images)
            found = nn.functional.normalize(model(pixels), dim=1)
            if flip:
                mirrored = nn.functional.normalize(model(pixels.flip(3)), dim=1)
                found = nn.functional.normalize(found + mirrored, dim=1)
            if vectors is None:
                vectors = np.zeros((len(crops.ids), found.shape[1]), np.float32)
            vectors[chosen] = found.float().cpu().numpy()
    if vectors is None or not np.isfinite(vectors).all():
        raise FairverifyError(
            "The model gives NaN or infinite embeddings. Try --precision fp32, or train with a "
            "lower --lr."
        )
    return vectors
