"""An ONNX file as a face model: what its graph and its own notes say of its input."""

import json
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import FairverifyError, quote
from ..inputs.documents import check_format
from ..kit.terminal import note
from ..metric.arrays import Array
from ..results.embedding import ModelFile, ModelInput
from .cropping import DetectorChoice
from .models import FaceModel, Preprocessing
from .sessions import open_session

# What ArcFace models take, and most that came after them.
_SIZE, _ZOOM, _MEAN, _STD = 112, 1.0, (127.5,) * 3, (127.5,) * 3
_TYPES = {"float": np.float32, "float16": np.float16, "double": np.float64, "uint8": np.uint8}
_GREY = np.array([[0.299], [0.587], [0.114]], np.float32)
_SETTINGS = [field.name for field in fields(Preprocessing)]


@dataclass(frozen=True)
class _Input:
    """A length is None where the graph leaves it free."""

    name: str
    kind: type
    is_planar: bool  # the channels come first
    batch: int | None
    channels: int | None
    height: int | None
    width: int | None

    @classmethod
    def of(cls, session: Any, path: Path) -> "_Input":
        inputs = session.get_inputs()
        if len(inputs) == 1 and len(inputs[0].shape) == 4:
            batch, *shape = (n if isinstance(n, int) and n > 0 else None for n in inputs[0].shape)
            kind = _TYPES.get(inputs[0].type.removeprefix("tensor(").rstrip(")"))
            is_planar = shape[0] in (1, 3)
            channels, height, width = shape if is_planar else (shape[2], shape[0], shape[1])
            if kind and channels in (1, 3):
                return cls(inputs[0].name, kind, is_planar, batch, channels, height, width)
        takes = ", ".join(f"{quote(own.name)} of shape {own.shape}" for own in inputs)
        raise FairverifyError(f"{path} takes {takes}. A face model takes one batch of images.")


def _confirmed(
    path: Path, takes: _Input, noted: Preprocessing, told: Preprocessing
) -> Preprocessing:
    """The graph settles what it can. For the rest, the user's word counts before the file's."""
    if takes.height and told.size not in (None, takes.height):
        raise FairverifyError(f"{path} takes images {takes.height} px high. Leave out --size.")
    if takes.kind is np.uint8:
        if told.mean or told.std:
            raise FairverifyError(f"{path} takes plain bytes. Leave out --mean and --std.")
        noted = replace(noted, mean=(0,) * 3, std=(1,) * 3)
    return Preprocessing(
        size=takes.height or told.size or noted.size,
        zoom=told.zoom or noted.zoom,
        mean=told.mean or noted.mean,
        std=told.std or noted.std,
        bgr=noted.bgr if told.bgr is None else told.bgr,
    )


def _vector_length(path: Path, session: Any, output: Array, batch: int) -> int:
    numbers, outputs = output.size // batch, session.get_outputs()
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
    return numbers


def onnx_model(path: Path, file: ModelFile, told: Preprocessing, device: str) -> FaceModel:
    session = open_session(path, device)
    takes = _Input.of(session, path)
    notes = json.loads(session.get_modelmeta().custom_metadata_map.get("fairverify", "{}"))
    check_format(notes, path)
    known = _confirmed(path, takes, Preprocessing(*map(notes.get, _SETTINGS)), told)
    height = known.size or _SIZE
    width, batch = takes.width or height, takes.batch or 1
    size = max(height, width)
    fed = ModelInput(
        input=f"{width}x{height}, {'NCHW' if takes.is_planar else 'NHWC'}, {np.dtype(takes.kind)}",
        size=height,
        zoom=known.zoom or _ZOOM,
        mean=known.mean or _MEAN,
        std=known.std or _STD,
        bgr=bool(known.bgr),
        runs_on=session.get_providers()[0].removesuffix("ExecutionProvider"),
    )
    mean, std = np.array(fed.mean, np.float32), np.array(fed.std, np.float32)

    def run_one(crop: Array) -> Array:
        top, left = (size - height) // 2, (size - width) // 2
        pixels = (crop[top : top + height, left : left + width] - mean) / std
        pixels = pixels @ _GREY if takes.channels == 1 else pixels
        pixels = pixels[..., ::-1] if fed.bgr else pixels
        pixels = pixels.transpose(2, 0, 1) if takes.is_planar else pixels
        filled: Array = np.repeat(pixels[None], batch, axis=0).astype(takes.kind, copy=False)
        return session.run([session.get_outputs()[0].name], {takes.name: filled})[0]

    try:
        output = run_one(np.zeros((size, size, 3), np.uint8))
    except Exception as problem:
        raise FairverifyError(
            f"{path} fails on an image of {width} by {height} px ({quote(problem, 200)}). Give "
            "its size with --size."
        ) from None
    numbers = _vector_length(path, session, output, batch)

    def run(crops: Array) -> Array:
        return np.array([run_one(crop).ravel()[:numbers] for crop in crops], np.float32)

    detector = None
    if "detector" in notes:
        detector = DetectorChoice(notes["detector"], bytes.fromhex(notes["detector_model"]))
    assumed = [name for name in _SETTINGS if name not in known.given]
    return FaceModel(run, (width, height), fed, file, assumed, detector, notes.get("mirror", False))
