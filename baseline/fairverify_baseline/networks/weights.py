"""Reading published weights without running anything that is in them."""

import codecs
import pickle
import warnings
from collections import OrderedDict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor

from fairverify import FairverifyError

from .backbones import EDGEFACE, FACE_INPUTS, IMAGENET

_VGGFACE2_PEOPLE = 8631
_PICKLES = (".pkl", ".pickle")
_PACKED = "._packed_params._packed_params"
_EDGEFACE_STEM = "model.stem.0.weight"
_WRAPPERS = ("state_dict", "model_state_dict", "model")
_REBUILD_ARRAY = np.empty(0).__reduce__()[0]
_ALLOWED = {
    ("numpy.core.multiarray", "_reconstruct"): _REBUILD_ARRAY,
    ("numpy._core.multiarray", "_reconstruct"): _REBUILD_ARRAY,
    ("numpy", "ndarray"): np.ndarray,
    ("numpy", "dtype"): np.dtype,
    ("collections", "OrderedDict"): OrderedDict,
    ("_codecs", "encode"): codecs.encode,
}


class _ArraysOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in _ALLOWED:
            raise FairverifyError(f"it asks for {module}.{name}, and only arrays are loaded")
        return _ALLOWED[module, name]


def _read(path: Path) -> dict[str, Tensor]:
    if path.suffix.lower() == ".safetensors":
        return load_file(path)
    if path.suffix.lower() in _PICKLES:
        with path.open("rb") as stream:
            return {
                name: torch.tensor(array)
                for name, array in _ArraysOnly(stream, encoding="latin1").load().items()
            }
    with warnings.catch_warnings(action="ignore"):  # torch deprecates quantised tensors
        stored = torch.load(path, map_location="cpu", weights_only=True)
    stored = next((stored[key] for key in _WRAPPERS if key in stored), stored)
    return _dequantised(stored)


def _dequantised(stored: dict[str, Any]) -> dict[str, Tensor]:
    """A dynamically quantised linear layer is stored as a packed pair of weight and bias."""
    layers = [name.removesuffix(_PACKED) for name in stored if name.endswith(_PACKED)]
    inside = tuple(f"{layer}." for layer in layers)
    tensors = {
        name: value.detach() for name, value in stored.items() if not name.startswith(inside)
    }
    for layer in layers:
        weight, bias = stored[layer + _PACKED]
        tensors[f"{layer}.weight"] = weight.dequantize()
        if bias is not None:
            tensors[f"{layer}.bias"] = bias.detach()
    return tensors


def _edgeface(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """timm's names. The "gamma" models store a linear layer as two of low rank."""
    found = {}
    for name, tensor in tensors.items():
        if name.endswith(".linear2.weight"):
            tensor = tensor @ tensors[name.replace(".linear2.", ".linear1.")]
        if ".linear1." not in name:
            found[name.removeprefix("model.").replace(".linear2.", ".")] = tensor
    return found


def _backbone(path: Path, tensors: dict[str, Tensor], asked: str | None) -> str:
    """The two ResNet-50s have the same tensors, so the wrong one would load unnoticed."""
    shape = tuple(tensors["fc.weight"].shape) if "fc.weight" in tensors else ()
    if any(name.startswith("backbone.") for name in tensors):
        raise FairverifyError(
            f"{path} holds a whole trained model, not a backbone. Give one of fairverify's to "
            "`baseline predict`; for another, save its backbone alone."
        )
    if _EDGEFACE_STEM in tensors and len(tensors[_EDGEFACE_STEM]) in EDGEFACE:
        shown, _ = EDGEFACE[len(tensors[_EDGEFACE_STEM])]
    elif "prelu.weight" in tensors:
        shown = "iresnet50"
    elif "conv2d_1a.conv.weight" in tensors:
        shown = "inception"
    # Others have trained torchvision's network on these people, and saved it with torch.
    elif shape == (_VGGFACE2_PEOPLE, 2048) and path.suffix.lower() in _PICKLES:
        shown = "vggface2"
    elif shape == (1000, 2048):  # any of timm's ResNets this wide
        shown = asked if asked and asked not in FACE_INPUTS else IMAGENET
    elif asked:
        return asked
    else:
        raise FairverifyError(
            f"{path} does not show which network it is for. Add --backbone vggface2, or "
            f"--backbone timm/NAME, such as {IMAGENET}."
        )
    if asked not in (None, shown):
        raise FairverifyError(
            f"{path} holds weights for {shown}, not {asked}. Leave out --backbone."
        )
    return shown


def read_weights(path: Path, backbone: str | None) -> tuple[str, dict[str, Tensor]]:
    """The backbone that the file is for, and its tensors without the classifier."""
    if not path.is_file():
        raise FairverifyError(f"{path} is not a file. Give --weights the file of weights itself.")
    try:
        tensors = {name.removeprefix("module."): tensor for name, tensor in _read(path).items()}
    except Exception as problem:  # three parsers, with many kinds of error
        reason = problem if isinstance(problem, FairverifyError) else type(problem).__name__
        raise FairverifyError(
            f"{path} is not a plain file of weights ({reason}). Download it again from its authors."
        ) from None
    backbone = _backbone(path, tensors, backbone)
    if backbone.startswith("edgeface"):
        return backbone, _edgeface(tensors)
    classifier = (
        ("logits.",)
        if backbone in ("iresnet50", "inception")
        else ("fc.", "classifier.", "head.fc.")
    )
    return backbone, {
        name: tensor for name, tensor in tensors.items() if not name.startswith(classifier)
    }
