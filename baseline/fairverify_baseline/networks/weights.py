"""Recognising published weights, and giving their tensors our networks' names."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor

from fairverify import FairverifyError
from fairverify.errors import quote

from ..runtime.checkpoints import EXPORT_ADVICE
from ..runtime.pickles import NotOnlyWeightsError, read_arrays, read_torch_file, torch_format
from .backbones import EDGEFACE, FACE_INPUTS, IMAGENET, IRESNET

_VGGFACE2_PEOPLE = 8631
_PICKLES = (".pkl", ".pickle")
_PACKED = "._packed_params._packed_params"
_EDGEFACE_STEM = "model.stem.0.weight"
# MagFace's training saves its network under this name, beside the classifier.
_MAGFACE = re.compile(r"features\.(?:module\.)?(.+\..+)")
_ADAFACE_STEMS = ("input_layer.0.weight", "model.input_layer.0.weight")
_WRAPPERS = ("state_dict", "state_dict_backbone", "model_state_dict", "model")
_INCEPTION = (
    "https://github.com/timesler/facenet-pytorch/releases/download/v2.2.9/"
    "20180402-114759-vggface2.pt"
)
_ASK = f"Add --backbone vggface2, or --backbone timm/NAME, such as {IMAGENET}, if it is one. "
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
    renamed = {}
    for name, tensor in tensors.items():
        if name.endswith(".linear2.weight"):
            tensor = tensor @ tensors[name.replace(".linear2.", ".linear1.")]
        if ".linear1." not in name:
            renamed[name.removeprefix("model.").replace(".linear2.", ".")] = tensor
    return renamed


def _magface(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {match[1]: tensors[name] for name in tensors if (match := _MAGFACE.fullmatch(name))}


def _iresnet_depth(path: Path, tensors: dict[str, Tensor]) -> int:
    starts = [re.fullmatch(r"layer(\d)\.\d+\.conv1\.weight", name) for name in tensors]
    blocks = tuple(sum(start[1] == stage for start in starts if start) for stage in "1234")
    for depth, wanted in IRESNET.items():
        if blocks == wanted:
            return depth
    raise FairverifyError(
        f"{path} looks like an IResNet, but its stages have {', '.join(map(str, blocks))} blocks, "
        f"as none of the depths {', '.join(map(str, IRESNET))} has. {EXPORT_ADVICE}"
    )


def _backbone(path: Path, tensors: dict[str, Tensor], asked: str | None, can_ask: bool) -> str:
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
        shown = f"iresnet{_iresnet_depth(path, tensors)}"
        if asked == shown.replace("iresnet", "magface"):  # saved alone, the two look the same
            return asked
    elif "prelu.weight" in (inner := _magface(tensors)):
        shown = f"magface{_iresnet_depth(path, inner)}"
    elif "conv2d_1a.conv.weight" in tensors:
        shown = "inception"
    # Others have trained torchvision's network on these people, and saved it with torch.
    elif shape == (_VGGFACE2_PEOPLE, 2048) and _holds_arrays(path):
        shown = "vggface2"
    elif shape == (1000, 2048):  # any of timm's ResNets this wide
        shown = asked if asked and asked not in FACE_INPUTS else IMAGENET
    elif asked:
        return asked
    elif any(name in tensors for name in _ADAFACE_STEMS):
        raise FairverifyError(
            f"{path} holds an IR network, such as AdaFace's, which is not built in. "
            f"{EXPORT_ADVICE} For AdaFace's, add --preprocess adaface."
        )
    else:
        raise FairverifyError(
            f"{path} does not show which network it is for. {_ASK * can_ask}{EXPORT_ADVICE}"
        )
    if asked not in (None, shown):
        raise FairverifyError(
            f"{path} holds weights for {shown}, not {asked}. Leave out --backbone."
        )
    return shown


def read_weights(
    path: Path, backbone: str | None, can_ask: bool = True
) -> tuple[str, dict[str, Tensor]]:
    """The backbone that the file is for, and its tensors without the classifier.

    `can_ask` says whether the command has --backbone.
    """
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
    backbone = _backbone(path, tensors, backbone, can_ask)
    if backbone.startswith("edgeface"):
        return backbone, _edgeface(tensors)
    if backbone.startswith("magface"):
        return backbone, _magface(tensors) or tensors
    is_fc_kept = backbone.startswith(("iresnet", "inception"))  # an IResNet's gives the embedding
    classifier = ("logits.",) if is_fc_kept else ("fc.", "classifier.", "head.fc.")
    return backbone, {name: tensors[name] for name in tensors if not name.startswith(classifier)}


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
