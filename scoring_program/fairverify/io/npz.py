"""Arrays in `.npy` and `.npz` files. Nothing huge or pickled is ever loaded."""

import io
import json
import math
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from ..errors import FairverifyError
from ..metrics.arrays import Array
from .documents import check_format
from .paths import EMBEDDINGS
from .tables import read_bytes
from .zips import ZipSource, check_size, open_archive

ARRAY_BYTES = 1 << 30
FILE_BYTES = ARRAY_BYTES + (256 << 20)
HOW_TO_SAVE = "Save it with numpy.savez(path, ids=..., embeddings=...)."
_SHRINK = "Keep only this phase's images, or store the vectors as float16."
_DECIMAL = re.compile(rb"(?<![\w./])-?\d*\.\d+")
_FEWEST = 4  # decimals in a row of vectors; a row of predictions has one
_DAMAGED = (
    "it is corrupt, cut short, or not an .npz at all (a pickle is never loaded). Save it again "
    "with numpy.savez."
)


def read_array(stream: IO[bytes], name: str, error: type[FairverifyError]) -> Array:
    """One `.npy`. Its header is checked first, so that nothing huge or pickled is loaded."""
    is_old = npy.read_magic(stream) == (1, 0)
    read_header = npy.read_array_header_1_0 if is_old else npy.read_array_header_2_0
    try:
        shape, _, dtype = read_header(stream)
    except Exception as problem:  # a header is Python text, and its parser can raise anything
        raise ValueError(problem) from None
    if dtype.hasobject:
        raise error(
            f"{name} holds Python objects, which are a pickle and are never loaded. Convert "
            "ids with numpy.array(ids, str), and vectors with numpy.stack."
        )
    if dtype.kind == "V" or any(type(length) is not int or length < 0 for length in shape):
        raise error(f"{name} is not a plain array of numbers or of text. {HOW_TO_SAVE}")
    if (size := math.prod(shape) * dtype.itemsize) > ARRAY_BYTES or max(shape, default=0) > 1e9:
        raise error(
            f"{name} takes {size:,} bytes, over the limit of {ARRAY_BYTES:,}. Keep only the "
            "rows that are needed, or store them as float16."
        )
    stream.seek(0)
    values = npy.read_array(stream, allow_pickle=False)
    if values.dtype.kind == "U" and values.nbytes:  # numpy stores any 32 bits as a character
        codes = np.ascontiguousarray(values).view(np.dtype("u4").newbyteorder(dtype.byteorder))
        if codes.max() > sys.maxunicode:
            raise error(f"{name} holds text that is not Unicode, so it is damaged. Save it again.")
    return values


def read_arrays(
    source: ZipSource, name: str, keys: Sequence[str] | None, error: type[FairverifyError]
) -> tuple[dict[str, Array], list[str]]:
    """Those of `keys` that an `.npz` has (None: all its arrays), and the names of the rest."""
    arrays, others = {}, []
    with open_archive(source, name, error, damaged=_DAMAGED) as archive:
        for file in archive.files:
            key = file.name.removesuffix(".npy")
            if key in arrays:
                raise error(f"{name}: it has two arrays named {key}. Save it again.")
            if key != file.name if keys is None else key in keys:
                with file.open() as stream:
                    arrays[key] = read_array(stream, f"{name}: {key}", error)
            else:
                others.append(key)
    return arrays, others


def read_vector_arrays(
    source: ZipSource, name: str, keys: Sequence[str] | None, error: type[FairverifyError]
) -> tuple[dict[str, Array], list[str]]:
    """As `read_arrays`, from an `.npz`, or from a zip or a folder that holds `embeddings.npz`."""
    if str(source).lower().endswith(".npz") and os.path.isfile(str(source)):
        return read_arrays(source, name, keys, error)
    with open_archive(source, name, error, damaged=_DAMAGED) as archive:
        if file := archive.named(EMBEDDINGS):
            if archive.is_folder:  # its file need not be held in memory
                with file.open() as stream:
                    return read_arrays(stream, name, keys, error)
            inner = io.BytesIO(archive.read(file, FILE_BYTES, _SHRINK))
            return read_arrays(inner, name, keys, error)
        wanted = [f"{key}.npy" for key in keys or ()]
        size = sum(file.size for file in archive.files if file.name in wanted)
        check_size(size, FILE_BYTES, name, _SHRINK, error)
    return read_arrays(source, name, keys, error)


def read_about(arrays: dict[str, Array], name: str, error: type[FairverifyError]) -> dict[str, Any]:
    """How an `.npz` was made. A file that fairverify did not write has no such text."""
    try:
        about = json.loads(str(arrays["fairverify"][()])) if "fairverify" in arrays else {}
    except (ValueError, RecursionError):
        about = None
    if not isinstance(about, dict):
        raise error(f"{name}: its array named fairverify is damaged. Make the file again.")
    check_format(about, name, error)
    return about


def array_bytes(arrays: dict[str, Array], about: dict[str, Any]) -> bytes:
    """An `.npz`. numpy puts no dates in it, so the same arrays give one file."""
    buffer = io.BytesIO()
    described: dict[str, Any] = arrays | {"fairverify": json.dumps({"format": 1, **about})}
    np.savez(buffer, **described)
    return buffer.getvalue()


def holds_vectors(path: Path) -> bool:
    """Though it is no `.npz`. A refusal can then say how to convert it."""
    try:
        start = read_bytes(path, most=1 << 18) if path.is_file() else b""
    except FairverifyError:
        return False
    if start.startswith(b"\x93NUMPY"):
        return bool(re.search(rb"'shape': \(\d+, \d", start[:200]))
    rows = start.splitlines()[1:4]
    if not rows or b"\0" in start or b"TEMPLATE_ID2" in start.upper():
        return False
    return all(len(_DECIMAL.findall(row)) >= _FEWEST for row in rows)
