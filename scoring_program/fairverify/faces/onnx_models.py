"""An ONNX file as a face model, run in onnxruntime with the input that its graph and notes ask."""

import contextlib
import json
import sys
from collections.abc import Callable
from dataclasses import replace
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import FairverifyError, Notice, quote, warn
from ..io.documents import check_format
from ..io.provenance import ModelFile, ModelInput
from ..metrics.arrays import Array
from .cropping import DetectorChoice
from .models import FaceModel, SearchSpace
from .onnx_files import shown_scalings, whole_model
from .preprocessing import AUTO, RAW, SETTINGS, SIGNED, InputOptions, Preprocessing
from .vectors import Network

# What ArcFace models take, and most that came after them.
_SIZE, _ZOOM = 112, 1.0
_TYPES = {"float": np.float32, "float16": np.float16, "double": np.float64, "uint8": np.uint8}
_GREY = np.array([[0.299, 0.587, 0.114]], np.float32)
_CUDA, _CPU = "CUDAExecutionProvider", "CPUExecutionProvider"
_INSTALL = 'pip install "onnxruntime-gpu[cuda,cudnn]"'
_CUDA_FAILED = (
    "onnxruntime-gpu is installed, but could not start CUDA; its own reason is printed above. "
    f"Check the driver with nvidia-smi. If a CUDA or cuDNN library is missing, run: {_INSTALL}"
)
# The two packages write the same folder, and our `embed` extra brings in the plain one.
_CPU_BUILD = (
    "This onnxruntime has no CUDA: onnxruntime-gpu is not installed, or onnxruntime has "
    f"overwritten its files. Run: pip uninstall onnxruntime onnxruntime-gpu && {_INSTALL}"
)


def _open_session(path: Path, device: str) -> Any:
    import onnxruntime

    if device == "mps":
        raise FairverifyError(f"{path}: an ONNX model does not run on MPS. Use --device cpu.")
    options = onnxruntime.SessionOptions()
    # One thread for each photo is faster than many for one, and rounds the same on any number.
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    is_gpu_build = _CUDA in onnxruntime.get_available_providers()
    tries_cuda = is_gpu_build and device != "cpu"
    providers = [(_CUDA, {"use_tf32": 0}), _CPU] if tries_cuda else [_CPU]
    # onnxruntime reports its troubles with `print`, which would spoil --json.
    with contextlib.redirect_stdout(sys.stderr):
        # pip's CUDA libraries lie off the loader's path. Builds before 1.21 use the system's.
        if tries_cuda and hasattr(onnxruntime, "preload_dlls"):
            onnxruntime.preload_dlls()
        try:
            session = onnxruntime.InferenceSession(path, options, providers)
        except Exception as problem:  # onnxruntime's errors share no base class
            raise FairverifyError(
                f"{path}: onnxruntime cannot load it ({quote(problem, 200)}). Download or export "
                "it again."
            ) from None
    session.disable_fallback()  # or a GPU that fails midway would hand over to the CPU unrecorded
    if device != "cpu" and _CUDA not in session.get_providers():
        why = _CUDA_FAILED if is_gpu_build else _CPU_BUILD
        if device == "cuda":
            raise FairverifyError(f"{why}\nOr use --device cpu.")
        if is_gpu_build or list(distributions(name="onnxruntime-gpu")):
            warn([Notice("no-cuda", f"The model runs on the CPU. {why}")])
    return session


class _Graph:
    """A loaded model, and the input that it takes. A side is None where it is left free."""

    def __init__(self, path: Path, device: str) -> None:
        self.path, self.session = path, _open_session(path, device)
        inputs = self.session.get_inputs()
        if len(inputs) == 1 and len(inputs[0].shape) == 4:
            batch, *shape = (n if isinstance(n, int) and n > 0 else None for n in inputs[0].shape)
            self.name, self.batch = inputs[0].name, batch or 1
            self.kind: Any = _TYPES.get(inputs[0].type.removeprefix("tensor(").rstrip(")"))
            self.is_planar = shape[0] in (1, 3)  # the channels come first
            planar = shape if self.is_planar else (shape[2], shape[0], shape[1])
            self.channels, self.height, self.width = planar
            if self.kind and self.channels in (1, 3):
                return
        takes = ", ".join(f"{quote(value.name)} of shape {value.shape}" for value in inputs)
        raise FairverifyError(f"{path} takes {takes}. A face model takes one batch of images.")

    def fixed(self, told: InputOptions) -> InputOptions:
        """What the graph's input settles."""
        if self.height and told.size not in (None, self.height):
            raise FairverifyError(
                f"{self.path} takes images {self.height} px high. Leave out --size."
            )
        if told.bgr and self.channels == 1:
            raise FairverifyError(f"{self.path} takes grey images. Leave out --bgr.")
        fixed = InputOptions(size=self.height, bgr=False if self.channels == 1 else None)
        if self.kind is not np.uint8:
            return fixed
        if told.mean or told.std:
            raise FairverifyError(f"{self.path} takes plain bytes. Leave out --mean and --std.")
        return replace(fixed, mean=RAW.mean, std=RAW.std)

    def outputs(self, shape: tuple[int, int], way: Preprocessing) -> Callable[[Array], Array]:
        """From a square crop to the model's first output."""
        width, height = shape
        top, left = (max(shape) - height) // 2, (max(shape) - width) // 2
        mean, std = np.array([way.mean, way.std], np.float32).reshape(2, 3, 1, 1)
        first = [self.session.get_outputs()[0].name]

        def run(crop: Array) -> Array:
            # With the channels first, numpy's loops run along whole rows, and take half the time.
            planes = crop[top : top + height, left : left + width].transpose(2, 0, 1)
            pixels = (np.ascontiguousarray(planes, np.float32) - mean) / std
            pixels = np.tensordot(_GREY, pixels, 1) if self.channels == 1 else pixels
            pixels = pixels[::-1] if way.bgr else pixels
            pixels = pixels if self.is_planar else pixels.transpose(1, 2, 0)
            filled = np.broadcast_to(pixels, (self.batch, *pixels.shape))
            return self.session.run(first, {self.name: np.ascontiguousarray(filled, self.kind)})[0]

        return run

    def vector_length(self, shape: tuple[int, int], way: Preprocessing) -> int:
        run = self.outputs(shape, way)
        try:
            output = run(np.zeros((max(shape), max(shape), 3), np.uint8))
        except Exception as problem:
            raise FairverifyError(
                f"{self.path} fails on an image of {shape[0]} by {shape[1]} px "
                f"({quote(problem, 200)}). Give its size with --size."
            ) from None
        numbers = output.size // self.batch
        if numbers not in output.shape or numbers < 2:
            raise FairverifyError(
                f"{self.path} gives an array of shape {output.shape}, not a vector for each "
                "image. Is it a face recognition model? A detector goes after --detector."
            )
        return numbers


def onnx_model(
    name: str, path: Path, file: ModelFile, told: InputOptions, device: str
) -> FaceModel:
    """The graph settles what it can. For the rest, the user's word counts before the file's."""
    file = whole_model(name, path, file)
    graph = _Graph(path, device)
    notes = json.loads(graph.session.get_modelmeta().custom_metadata_map.get("fairverify", "{}"))
    check_format(notes, path)
    fixed, noted = graph.fixed(told), InputOptions(*map(notes.get, SETTINGS))
    is_open = told.preprocess or not all(key in told.over(noted).given for key in ("mean", "std"))
    shown = shown_scalings(path) if is_open else ()
    stated = told.with_preset(shown)
    known = fixed.over(stated).over(noted)
    height = known.size or _SIZE
    shape, way = (graph.width or height, height), known.pixels((*shown, SIGNED)[0])
    numbers = graph.vector_length(shape, way)

    def network(way: Preprocessing) -> Network:
        run = graph.outputs(shape, way)
        return lambda crops: np.array([run(crop).ravel()[:numbers] for crop in crops], np.float32)

    space = None
    if stated.states_pixels and told.preprocess != AUTO:
        space = SearchSpace(network, fixed.alternatives(way), chooses=False)
    elif not noted.states_pixels:
        space = SearchSpace(network, known.alternatives(way), chooses=True, shown=shown)
    layout = "NCHW" if graph.is_planar else "NHWC"
    fed = ModelInput(
        input=f"{shape[0]}x{height}, {layout}, {np.dtype(graph.kind)}",
        size=height,
        zoom=known.zoom or _ZOOM,
        **vars(way),
        runs_on=graph.session.get_providers()[0].removesuffix("ExecutionProvider"),
    )
    detector = None
    if "detector" in notes:
        detector = DetectorChoice(notes["detector"], bytes.fromhex(notes["detector_model"]))
    first, *others = graph.session.get_outputs()
    several = (
        f"{file.model} has {len(others) + 1} outputs. The first, {quote(first.name)} with "
        f"{numbers:,} numbers, is taken for the embedding."
    )
    return FaceModel(
        network(way),
        shape,
        fed,
        file,
        assumed=[key for key in SETTINGS if key not in known.given],
        detector=detector,
        mirrors=notes.get("mirror", False),
        space=space,
        warnings=[Notice("several-outputs", several)] if others else [],
    )
