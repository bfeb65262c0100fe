"""The sweep in torch. It is imported on use, so nothing else here needs it."""

from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec

import numpy as np

from ...errors import FairverifyError, quote
from ..matcher import Rough
from .tiles import Hits, Sweep, sweep_on_cpu, tiles

_SIDE = 8192  # a tile takes 270 MB
# With fewer images the CPU takes seconds, and so does starting torch.
_WORTH_A_GPU = 50_000


def sweep_in_torch(device: str, rough: Rough, floor: float, side: int = _SIDE) -> Iterator[Hits]:
    import torch

    vectors = torch.from_numpy(rough.vectors).to(device)
    for down, across, share in tiles(len(vectors), side, side):
        if across.start == down.start:
            left = torch.from_numpy(rough.left(down)).to(device)
        with torch.autocast(device, enabled=False):
            tile = left @ vectors[across].T
        rows, columns = torch.nonzero(tile >= float(np.float32(floor)), as_tuple=True)
        first, second, products = (
            tensor.cpu().numpy() for tensor in (rows, columns, tile[rows, columns])
        )
        yield Hits(first + down.start, second + across.start, products, share)


def _why_no_gpu() -> str | None:
    if not find_spec("torch"):
        return "needs torch, built for CUDA. Run: pip install torch"
    import torch

    if not torch.cuda.is_available():
        return "needs a GPU, and torch finds none. Check the driver with nvidia-smi"
    return None


def pick_sweep(device: str, images: int) -> Sweep:
    if device not in ("auto", "cpu", "cuda"):
        raise FairverifyError(f"The device is {quote(device)}. Use one of: auto, cpu, cuda.")
    if device == "cpu" or (device == "auto" and images < _WORTH_A_GPU):
        return sweep_on_cpu
    if not (reason := _why_no_gpu()):
        return partial(sweep_in_torch, "cuda")
    if device == "cuda":
        raise FairverifyError(f"--device cuda {reason}. Or use --device cpu.")
    return sweep_on_cpu
