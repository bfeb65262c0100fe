"""Recognising published weights, and giving their tensors our networks' names."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor

from fairverify import FairverifyError
from fairverify.errors import quote

from ..runtime.pickles import NotOnlyWeightsError, read_arrays, read_torch_file, torch_format
from .backbones import EDGEFACE, FACE_INPUTS, IMAGENET

_VGGFACE2_PEOPLE = 8631
_PICKLES = (".pkl", ".pickle")
_PACKED = "._packed_params._packed_params"
_EDGEFACE_STEM = "model.stem.0.weight"
_WRAPPERS = ("state_dict", "model_state_dict", "model")
_INCEPTION = (
    "https://github.com/timesler/facenet-pytorch/releases/download/v2.2.9/"
    "20180402-114759-vggface2.pt"
)
_CONVERT = (
    "load it with its authors' code (and weights_only=False), if you trust them, and save the "
    "tensors alone: "
    'torch.save(model.state_dict(), "weights.pt")'
)


def _holds_arrays(path: Path) -> bool:
    """People give torch's own files these names too."""
    return path.suffix.lower() in _PICKLES and not torch_format(path)


def _read(path: Path) -> dict[str, Tensor]:
    if path.suffix.lower() == ".safetensors" and not torch_format(path):
        return load_file(path)
    if _holds_arrays(path):
        return {name: torch.tensor(array) for name, array in read_arrays(path).items()}
    stored = read_torch_file(path)
    stored = next((stored[key] for key in _WRAPPERS if key in stored), stored)
    return _dequantised(stored)


def _dequantised(stored: Mapping[str, Any]) -> dict[str, Tensor]:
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
    elif shape == (_VGGFACE2_PEOPLE, 2048) and _holds_arrays(path):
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
    except NotOnlyWeightsError as problem:
        raise FairverifyError(
            f"{path} is not a plain file of weights: it holds {quote(problem, 80)}. Only tensors "
            f"are read, since the rest could run code. To convert it, {_CONVERT}"
        ) from None
    except EOFError:
        raise FairverifyError(f"{path} is cut short. Delete it, and download it again.") from None
    except Exception as problem:  # four parsers, with many kinds of error
        raise FairverifyError(
            f"{path} is not a plain file of weights ({type(problem).__name__}). Check that it "
            f"was downloaded whole. If it was, {_CONVERT}"
        ) from None
    for name, tensor in tensors.items():
        if tensor.is_floating_point() and tensor.float().isnan().any():
            raise FairverifyError(
                f"{path} has NaN in {quote(name)}. The file is damaged, or its training diverged. "
                "Download it again, or use another."
            )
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


def inception_weights() -> Path:
    """facenet-pytorch's VGGFace2 weights, in the place where it keeps them itself."""
    file = Path(torch.hub.get_dir()).with_name("checkpoints") / _INCEPTION.rpartition("/")[2]
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        try:
            torch.hub.download_url_to_file(_INCEPTION, str(file))
        except OSError as problem:
            raise FairverifyError(
                f"Cannot download InceptionResnetV1's weights ({problem}). Get {_INCEPTION}, and "
                "give it with --weights."
            ) from None
    return file
