"""From a model's name to the model, whatever its kind."""

from pathlib import Path

from ..errors import FairverifyError, quote
from ..io.outputs import sha256_of
from ..io.provenance import ModelFile
from ..plugins import load_plugin
from .hub import find_model
from .models import DEVICES, FaceModel
from .onnx_models import onnx_model
from .preprocessing import InputOptions


def open_model(name: str, told: InputOptions, device: str = "auto") -> FaceModel:
    """An ONNX file, a baseline's checkpoint or run, or published weights: here or on the hub."""
    if device not in DEVICES:
        raise FairverifyError(f"The device is {quote(device)}. Use one of: {', '.join(DEVICES)}.")
    path = find_model(name)
    weights = path / "model.safetensors" if path.is_dir() else path
    if not weights.is_file():
        raise FairverifyError(
            f"{weights} is not a fairverify checkpoint. Give the folder that training wrote."
        )
    file = ModelFile(Path(name).name if Path(name).exists() else name, sha256_of(weights))
    if path.suffix.lower() == ".onnx":
        return onnx_model(name, path, file, told, device)
    return load_plugin("faces", "torch_model")(path, file, told, device)
