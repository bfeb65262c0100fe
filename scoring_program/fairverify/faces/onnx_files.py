"""What an ONNX file shows without being run: where its weights lie, and how it scales its input."""

import hashlib
import posixpath
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from ..errors import FairverifyError, quote
from ..io.outputs import sha256_of
from ..io.provenance import ModelFile
from .hub import fetch_beside
from .preprocessing import RAW, UNIT, VGGFACE2, Preprocessing

# These move pixels about, and leave their values alone.
_MOVES = (
    *("Cast", "Gather", "Identity", "Pad", "Reshape"),
    *("Resize", "Slice", "Squeeze", "Transpose", "Unsqueeze"),
)


def _read(path: Path) -> Any:
    import onnx

    try:
        return onnx.load(path, format="protobuf", load_external_data=False)
    except OSError:
        raise
    except Exception as problem:  # protobuf's errors depend on how it was built
        raise FairverifyError(
            f"{path}: onnx cannot load it ({quote(problem, 200)}). Download or export it again."
        ) from None


def _tensors(message: Any) -> Iterator[Any]:
    """Wherever they are: among the weights, in a node's attributes, or in an inner graph."""
    if message.DESCRIPTOR.name == "TensorProto":
        yield message
        return
    for field, value in message.ListFields():
        if field.message_type:
            for inner in [value] if hasattr(value, "ListFields") else value:
                yield from _tensors(inner)


def _weight_files(path: Path, model: Any) -> list[str]:
    external = (tensor for tensor in _tensors(model) if tensor.data_location == tensor.EXTERNAL)
    written = (e.value for tensor in external for e in tensor.external_data if e.key == "location")
    names = sorted(set(map(posixpath.normpath, written)))
    for name in names:
        if (parsed := PureWindowsPath(name)).anchor or ".." in parsed.parts:
            raise FairverifyError(
                f"{path} keeps its weights in {quote(name, 100)}, outside its own folder. Export "
                "it again, with the weights beside it."
            )
    return names


def whole_model(name: str, path: Path, file: ModelFile) -> ModelFile:
    """Fetch the weights that lie in other files, and count them in the hash."""
    # Importing onnx can take most of a second. A file with weights elsewhere has this key in it.
    if b"location" not in path.read_bytes() or not (others := _weight_files(path, _read(path))):
        return file
    digests = [file.sha256]
    for other in others:
        if not (beside := path.parent / other).is_file():
            fetch_beside(name, path, other)
        digests.append(sha256_of(beside))
    whole = hashlib.sha256(" ".join(digests).encode()).hexdigest()
    return ModelFile(file.model, whole, graph_sha256=file.sha256)


def _small_constants(graph: Any) -> dict[str, float]:
    """The mean of each constant that has one number, or one for each colour."""
    from onnx.numpy_helper import to_array

    tensors = {tensor.name: tensor for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type == "Constant" and node.attribute[0].name == "value":
            tensors[node.output[0]] = node.attribute[0].t
    small = {
        name: to_array(tensor)
        for name, tensor in tensors.items()
        if np.prod(tensor.dims) in (1, 3) and tensor.data_location != tensor.EXTERNAL
    }
    return {name: float(array.mean()) for name, array in small.items() if array.dtype.kind in "fiu"}


def _leading_map(graph: Any, value: str) -> tuple[float, float]:
    """The gain and the offset that the graph puts on its input before anything else."""
    constants, gain, offset = _small_constants(graph), 1.0, 0.0
    for _ in graph.node:  # a damaged graph may have a cycle
        users = [node for node in graph.node if value in node.input and node.op_type != "Shape"]
        if len(users) != 1:
            break
        kind, inputs = users[0].op_type, users[0].input
        number = next((constants[name] for name in inputs if name in constants), None)
        is_in_order = inputs[0] == value or kind in ("Add", "Mul")
        if kind in ("Add", "Sub") and is_in_order and number is not None:
            offset += number if kind == "Add" else -number
        elif kind in ("Mul", "Div") and is_in_order and number:
            factor = number if kind == "Mul" else 1 / number
            gain, offset = gain * factor, offset * factor
        elif kind not in _MOVES:
            break
        value = users[0].output[0]
    return gain, offset


def shown_scalings(path: Path) -> tuple[Preprocessing, ...]:
    """Those that suit a leading Sub or Mul, the likeliest first. None, if it shows nothing."""
    graph = _read(path).graph
    weights = {tensor.name for tensor in graph.initializer}  # MXNet lists them as inputs too
    pixels = next((value.name for value in graph.input if value.name not in weights), "pixels")
    gain, offset = _leading_map(graph, pixels)
    if not offset:  # the mean may have been taken off before
        return (RAW, VGGFACE2) if 0 < gain < 0.02 else ()
    middle = -offset / gain if gain else 0  # the input that becomes 0
    if 64 < middle < 192:
        return (RAW,)
    return (UNIT,) if 0.25 < middle < 0.75 else ()
