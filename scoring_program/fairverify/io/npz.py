"""Arrays in `.npy` and `.npz` files. Nothing huge or pickled is ever loaded."""

import io
import json
import math
import sys
import zipfile
from collections.abc import Sequence
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from ..errors import FairverifyError, SubmissionError
from ..metrics.arrays import Array
from .documents import check_format
from .outputs import PathLike
from .pair_files import EMBEDDINGS
from .zips import ZIP_FAULTS, require_readable, zip_entry

ARRAY_BYTES = 1 << 30
FILE_BYTES = ARRAY_BYTES + (256 << 20)
HOW_TO_SAVE = "Save it with numpy.savez(path, ids=..., embeddings=...)."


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
    source: PathLike | IO[bytes], name: str, keys: Sequence[str], error: type[FairverifyError]
) -> tuple[dict[str, Array], list[str]]:
    """Those of `keys` that an `.npz` has, and the names of its other arrays."""
    try:
        with zipfile.ZipFile(source) as archive:
            arrays, others = {}, []
            for info in archive.infolist():
                if (key := info.filename.removesuffix(".npy")) not in keys:
                    others.append(key)
                    continue
                if key in arrays:
                    raise error(f"{name}: it has two arrays named {key}. Save it again.")
                require_readable(info, name, error)
                with archive.open(info) as member:
                    arrays[key] = read_array(member, f"{name}: {key}", error)
            return arrays, others
    except (FileNotFoundError, IsADirectoryError, PermissionError) as problem:
        raise FairverifyError(
            f"{name}: cannot be read ({problem.strerror}). Check the path."
        ) from None
    except ZIP_FAULTS:
        raise error(
            f"{name}: it is corrupt, cut short, or not an .npz at all (a pickle is never "
            "loaded). Save it again with numpy.savez."
        ) from None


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
    """An `.npz`. Unlike numpy's own, it has no dates in it, so the same arrays give one file."""
    buffer = io.BytesIO()
    described = arrays | {"fairverify": np.array(json.dumps({"format": 1, **about}))}
    with zipfile.ZipFile(buffer, "w") as archive:
        for key, values in described.items():
            info = zip_entry(f"{key}.npy")
            info.compress_type = zipfile.ZIP_STORED
            with archive.open(info, "w", force_zip64=True) as member:
                npy.write_array(member, values, allow_pickle=False)
    return buffer.getvalue()


def _unzipped(source: PathLike | IO[bytes], name: str) -> io.BytesIO:
    try:
        with zipfile.ZipFile(source) as archive:
            require_readable(archive.getinfo(EMBEDDINGS), name, SubmissionError)
            if archive.getinfo(EMBEDDINGS).file_size > FILE_BYTES:
                raise SubmissionError(f"{name}: it holds over {FILE_BYTES:,} bytes. Split it.")
            with archive.open(EMBEDDINGS) as member:
                return io.BytesIO(member.read(FILE_BYTES))
    except ZIP_FAULTS:
        raise SubmissionError(f"{name}: it is corrupt or cut short. Make it again.") from None


def read_vector_arrays(
    source: PathLike | IO[bytes], name: str, keys: Sequence[str]
) -> tuple[dict[str, Array], list[str]]:
    """As `read_arrays`, from an `.npz` or from a zip that holds one."""
    arrays, others = read_arrays(source, name, keys, SubmissionError)
    if not arrays and others == [EMBEDDINGS] and str(source).lower().endswith(".zip"):
        return read_arrays(_unzipped(source, name), name, keys, SubmissionError)
    return arrays, others
