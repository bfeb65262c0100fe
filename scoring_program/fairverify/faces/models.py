"""Any face model, as a function from an aligned crop to a vector. Only some kinds need torch."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from ..errors import FairverifyError, quote
from ..inputs.documents import check_format
from ..kit.outputs import sha256_of
from ..kit.terminal import note
from ..metric.arrays import Array
from .cropping import DetectorChoice
from .hub import find_model
from .sessions import open_session
from .with_torch import torch_model

Colours: TypeAlias = tuple[float, ...]
# What ArcFace models take, and most that came after them.
_USUAL = {"size": 112, "zoom": 1.0, "mean": (127.5,) * 3, "std": (127.5,) * 3, "bgr": False}
_TYPES = {"float": np.float32, "float16": np.float16, "double": np.float64, "uint8": np.uint8}


@dataclass(frozen=True)
class Preprocessing:
    """What the user says of a model's input. None is left to the model, or assumed."""

    size: int | None = None
    zoom: float | None = None
    mean: Colours | None = None  # red, green and blue, from 0 to 255
    std: Colours | None = None
    bgr: bool | None = None

    @property
    def given(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if value is not None}


@dataclass(frozen=True)
class FaceModel:
    """`run` takes one square crop as RGB bytes, and may be called from several threads."""

    run: Callable[[Array], Array]
    size: int
    zoom: float
    facts: dict[str, Any]
    assumed: list[str] = field(default_factory=list)  # keys of `facts` that nothing confirms
    detector: DetectorChoice | None = None  # the one it was trained with
    mirrors: bool = False  # whether its own commands add each crop's mirror image
    network: Any = None  # the torch module, if it has one


def _onnx_model(path: Path, told: Preprocessing, device: str) -> FaceModel:
    session = open_session(path, device)
    inputs = session.get_inputs()
    shape = [n if isinstance(n, int) and n > 0 else None for n in inputs[0].shape] if inputs else []
    kind = _TYPES.get(inputs[0].type.removeprefix("tensor(").rstrip(")")) if inputs else None
    if len(inputs) != 1 or len(shape) != 4 or kind is None or not {shape[1], shape[3]} & {1, 3}:
        takes = ", ".join(f"{quote(i.name)} of shape {i.shape}" for i in inputs)
        raise FairverifyError(f"{path} takes {takes}. A face model takes one batch of images.")
    is_planar = shape[1] in (1, 3)
    channels, height, width = shape[1:] if is_planar else (shape[3], *shape[1:3])
    if height and told.size not in (None, height):
        raise FairverifyError(f"{path} takes images {height} px high. Leave out --size.")
    stored = json.loads(session.get_modelmeta().custom_metadata_map.get("fairverify", "{}"))
    check_format(stored, path)
    known = {key: stored[key] for key in _USUAL if key in stored}
    if kind is np.uint8:
        if told.mean or told.std:
            raise FairverifyError(f"{path} takes plain bytes. Leave out --mean and --std.")
        known |= {"mean": (0,) * 3, "std": (1,) * 3}
    known |= told.given | ({"size": height} if height else {})
    chosen: dict[str, Any] = _USUAL | known
    height, width = chosen["size"], width or chosen["size"]
    size = max(height, width)
    mean, std = (np.array(chosen[key], np.float32) for key in ("mean", "std"))

    def run(crop: Array) -> Array:
        top, left = (size - height) // 2, (size - width) // 2
        pixels = (crop[top : top + height, left : left + width] - mean) / std
        if channels == 1:
            pixels = pixels @ np.array([[0.299], [0.587], [0.114]], np.float32)
        pixels = pixels[..., ::-1] if chosen["bgr"] else pixels
        pixels = pixels.transpose(2, 0, 1) if is_planar else pixels
        batch = np.repeat(pixels[None], shape[0] or 1, axis=0).astype(kind, copy=False)
        return session.run([session.get_outputs()[0].name], {inputs[0].name: batch})[0]

    try:
        output = run(np.zeros((size, size, 3), np.uint8))
    except Exception as problem:
        raise FairverifyError(
            f"{path} fails on an image of {width} by {height} px ({quote(problem, 200)}). Give "
            "its size with --size."
        ) from None
    numbers = output.size // (shape[0] or 1)
    outputs = session.get_outputs()
    if len(outputs) > 1:
        note(
            f"Warning: {path} has {len(outputs)} outputs. The first, {quote(outputs[0].name)} with "
            f"{numbers:,} numbers, is taken for the embedding."
        )
    if numbers not in output.shape or numbers < 2:
        raise FairverifyError(
            f"{path} gives an array of shape {output.shape}, not a vector for each image. Is it a "
            "face recognition model? A detector goes after --detector."
        )
    facts = {
        "input": f"{width}x{height}, {'NCHW' if is_planar else 'NHWC'}, {np.dtype(kind)}",
        **{key: chosen[key] for key in _USUAL},
        "runs_on": session.get_providers()[0].removesuffix("ExecutionProvider"),
    }
    return FaceModel(
        lambda crop: run(crop).ravel()[:numbers].astype(np.float32),
        size,
        chosen["zoom"],
        facts,
        [key for key in _USUAL if key not in known],
        DetectorChoice(stored["detector"], bytes.fromhex(stored["detector_model"]))
        if "detector" in stored
        else None,
        stored.get("mirror", False),
    )


def open_model(name: str, told: Preprocessing, device: str = "auto") -> FaceModel:
    """An ONNX file, a baseline's checkpoint or run, published weights, or any of them on the
    hub."""
    path = find_model(name)
    opener = _onnx_model if path.suffix.lower() == ".onnx" else torch_model
    model = opener(path, told, device)
    file = path / "model.safetensors" if path.is_dir() else path
    model.facts.update(
        model=Path(name).name if Path(name).exists() else name, sha256=sha256_of(file)
    )
    return model


def describe_input(facts: dict[str, Any], assumed: list[str]) -> str:
    def show(key: str, text: str) -> str:
        return text + (" (ASSUMED)" if key in assumed else "")

    parts = [show("size", f"input {facts['input']}")]
    if "mean" in facts:
        parts += [show(k, f"{k} {','.join(f'{v:g}' for v in facts[k])}") for k in ("mean", "std")]
        parts.append(show("bgr", "BGR" if facts["bgr"] else "RGB"))
    parts.append(show("zoom", f"ArcFace alignment at zoom {facts['zoom']:g}"))
    text = f"{facts['model']}, on {facts['runs_on']}: {'; '.join(parts)}."
    if assumed:
        text += "\nWrong preprocessing costs accuracy and gives no error. See --help to change it."
    return text
