"""Reading pickled weights without running anything that is in them.

While a pickle is read, it reaches only plain containers and stand-ins that record their arguments.
Given the real `numpy.ndarray`, it could turn its own bytes into pointers. It can also set
attributes on whatever it names, so the stand-ins are made anew for each file.
"""

import pickle
import re
import warnings
from collections import OrderedDict
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import torch

from fairverify.metrics.arrays import Array

# How `torch.save` began a file until PyTorch 1.6, after the two bytes of the pickle protocol.
_OLD_MAGIC = 0x1950A86A20F9469CFC6C.to_bytes(10, "little")
_STORAGES = {
    "Float": torch.float32,
    "Double": torch.float64,
    "Half": torch.float16,
    "BFloat16": torch.bfloat16,
    "Long": torch.int64,
    "Int": torch.int32,
    "Short": torch.int16,
    "Char": torch.int8,
    "Byte": torch.uint8,
    "Bool": torch.bool,
}


class NotOnlyWeightsError(Exception):
    """The file names something that would have to be run. The message is that name."""


class _Restricted(pickle.Unpickler):
    """The names in a file are looked up in `allowed`, and are never imported."""

    def __init__(self, stream: BinaryIO, allowed: Mapping[str, object]) -> None:
        super().__init__(stream, encoding="latin1")
        self._allowed = {
            "collections.OrderedDict": OrderedDict,  # a built-in type, which cannot be changed
            "_codecs.encode": lambda text, _: text.encode("latin1"),  # bytes, in protocol 2
            **allowed,
        }

    def find_class(self, module: str, name: str) -> Any:
        if f"{module}.{name}" not in self._allowed:
            raise NotOnlyWeightsError(f"{module}.{name}")
        return self._allowed[f"{module}.{name}"]


class _Call:
    """What a pickle would have made an object from."""

    def __init__(self, arguments: tuple[Any, ...]) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


def _array(call: _Call) -> Array:
    _version, shape, kind, is_fortran, data = call.state
    name, byte_order = kind.arguments[0], kind.state[1]
    if not re.fullmatch(r"[biuf]\d", name):
        raise NotOnlyWeightsError(f"an array of type {name}")
    data = data.encode("latin1") if isinstance(data, str) else data  # from Python 2
    values = np.frombuffer(data, byte_order + name).astype(name)
    return values.reshape(shape, order="F" if is_fortran else "C")


def read_arrays(path: Path) -> dict[str, Array]:
    """A plain pickle of numpy arrays, by name."""
    names = ("ndarray", "dtype", "core.multiarray._reconstruct", "_core.multiarray._reconstruct")
    allowed = {f"numpy.{name}": lambda *arguments: _Call(arguments) for name in names}
    with path.open("rb") as stream:
        return {name: _array(call) for name, call in _Restricted(stream, allowed).load().items()}


class _View(NamedTuple):
    """A tensor's place in its storage. No real tensor exists while the pickle is being read."""

    storage: str
    offset: int
    shape: tuple[int, ...]
    stride: tuple[int, ...]


class _OldFormat(_Restricted):
    def __init__(self, stream: BinaryIO) -> None:
        def view(*parts: Any) -> _View:
            if any(parts[6:]):  # flags, such as one that negates every value
                raise NotOnlyWeightsError("a tensor with flags")
            return _View(*parts[:4])

        allowed: dict[str, object] = {
            "torch._utils._rebuild_tensor": view,
            "torch._utils._rebuild_tensor_v2": view,
            "torch._utils._rebuild_parameter": lambda tensor, *_: tensor,
            "torch._utils._rebuild_parameter_with_state": lambda tensor, *_: tensor,
        }
        # What a training state may keep beside its weights.
        for name in ("collections.Counter", "__builtin__.set", "torch.Size", "torch.device"):
            allowed[name] = lambda *_: None
        for kind, dtype in _STORAGES.items():
            allowed[f"torch.{kind}Storage"] = allowed[f"torch.cuda.{kind}Storage"] = kind
            allowed[str(dtype)] = None
        super().__init__(stream, allowed)
        self.types: dict[str, torch.dtype] = {}

    def persistent_load(self, saved: Any) -> str:
        if saved[0] == "module":
            raise NotOnlyWeightsError("a whole network")
        _, kind, key, _device, _length, part = saved
        if part is not None:
            raise NotOnlyWeightsError("a view of a storage")
        self.types[key] = _STORAGES[kind]
        return str(key)


def _read_old_format(stream: BinaryIO) -> Any:
    """Three small pickles, the content, a list of storages, and then each one's length and bytes.

    torch 2.16 reads this format only by running whatever the file names.
    """
    for _ in ("magic number", "version", "system"):
        _Restricted(stream, {}).load()
    reader = _OldFormat(stream)
    content, keys = reader.load(), _Restricted(stream, {}).load()
    rest, storages = memoryview(stream.read()), {}
    for key in keys:
        kind = reader.types[key]
        end = 8 + int.from_bytes(rest[:8], "little") * kind.itemsize
        if end > len(rest):
            raise EOFError
        data, rest = bytearray(rest[8:end]), rest[end:]
        storages[key] = torch.frombuffer(data, dtype=kind) if data else torch.empty(0, dtype=kind)

    def filled(value: Any, depth: int) -> Any:
        if isinstance(value, _View):  # torch checks that the view lies inside its storage
            return storages[value.storage].as_strided(value.shape, value.stride, value.offset)
        if isinstance(value, dict) and depth:
            return {name: filled(inner, depth - 1) for name, inner in value.items()}
        return value

    return filled(content, depth=2)  # weights lie at the top, or under a key such as "model"


def torch_format(path: Path) -> str | None:
    """Which of its two formats `torch.save` wrote the file in: "zip", "old", or neither."""
    with path.open("rb") as stream:
        start = stream.read(32)
    return "zip" if start.startswith(b"PK\x03\x04") else "old" if _OLD_MAGIC in start else None


def read_torch_file(path: Path) -> Any:
    """What `torch.save` wrote, on the CPU."""
    with path.open("rb") as stream:
        if torch_format(path) == "old":
            return _read_old_format(stream)
        try:
            with warnings.catch_warnings(action="ignore"):  # torch deprecates quantised tensors
                return torch.load(stream, map_location="cpu", weights_only=True)
        except pickle.UnpicklingError as problem:
            if named := re.search(r"GLOBAL (\S+)", str(problem)):
                raise NotOnlyWeightsError(named[1]) from None
            raise
