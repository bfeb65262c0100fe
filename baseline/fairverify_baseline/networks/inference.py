"""A frozen, faster copy of a network, held to the outputs of the network as it was given."""

import contextlib
import copy

import numpy as np
import torch
from torch import Tensor, nn

from fairverify import FairverifyError
from fairverify.io.template import Template
from fairverify.metrics.arrays import Array
from fairverify.metrics.cosines import pair_dots

from ..runtime.devices import Device


class Frozen(nn.Module):
    """Pixels in, and a row of floats for each image out."""

    def __init__(self, network: nn.Module, layout: torch.memory_format) -> None:
        super().__init__()
        self.network, self.layout = network, layout
        self.requires_grad_(False)
        self.eval()

    def forward(self, pixels: Tensor) -> Tensor:
        output = self.network(pixels.clone(memory_format=self.layout))  # it may work in place
        output = getattr(output, "logits", output)
        if not isinstance(output, Tensor):
            raise FairverifyError(
                f"The model returns a {type(output).__name__}. Wrap it so that it returns one "
                "tensor, with a row for each image."
            )
        if len(pixels) > 1 and output.shape[:1] != pixels.shape[:1]:
            raise FairverifyError(
                f"The model returns shape {tuple(output.shape)} for {len(pixels)} images. It must "
                "return a row for each."
            )
        return output.reshape(len(pixels), -1).float()


def for_inference(model: nn.Module, device: Device, sample: Tensor) -> Frozen:
    """In float32, with batch norms folded and channels last where `sample` shows no harm.

    Folding goes wrong quietly on hooks and on layers that run twice, and `view` fails on
    channels-last tensors.
    """
    from torch.fx.experimental.optimization import fuse

    if isinstance(model, Frozen):
        return model
    x = device.pixels(sample[:4])
    with torch.no_grad():
        try:
            network = copy.deepcopy(model).to(device.device, torch.float32)
            plain = Frozen(network, torch.contiguous_format)
            wanted = plain(x)
        except FairverifyError:
            raise
        except Exception as problem:
            raise FairverifyError(
                f"The model fails on float32 RGB pixels of shape {tuple(x.shape)}: {problem}"
            ) from problem
        # A GPU's convolutions may round to TensorFloat-32.
        slack = (1e-2 if device.is_cuda else 2e-4) * float(wanted.abs().max())
        for folding in (True, False):
            with contextlib.suppress(Exception):  # tracing raises many kinds
                other = copy.deepcopy(network)
                other = fuse(other, inplace=True) if folding else other
                fast = Frozen(device.place(other), device.layout)
                if (fast(x) - wanted).abs().max() <= slack:
                    return fast
    return plain


def pair_scores(units: Array, template: Template) -> Array:
    """Cosines. A pair with an unreadable image gets the median, which favours neither class.

    In single precision: it is all that a network gives, and doubles take longer.
    """
    scores = pair_dots(units, template.first, template.second, np.float32)
    readable = np.asarray(units.any(axis=1))
    known = readable[template.first] & readable[template.second]
    if not known.all():
        scores[~known] = np.median(scores[known]) if known.any() else 0
    # Nine decimals keep what float32 knows, and are shorter and faster to write.
    return scores.round(9)
