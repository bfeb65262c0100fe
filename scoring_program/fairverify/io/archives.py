"""Finding the predictions or the embeddings in a zip, a folder or a bare file."""

import io
import os
import zipfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TypeAlias

from ..errors import FairverifyError, SubmissionError, first_few, quote
from .embeddings import KEYS, Embeddings
from .npz import FILE_BYTES
from .pair_files import EMBEDDINGS, PREDICTIONS
from .zips import ZIP_FAULTS, is_litter, require_readable, zip_entry

Found: TypeAlias = Embeddings | tuple[bytes, str]
_DIRECTORY_BYTES = 4 << 20
_TRUSTED_BYTES = 64 << 20


def _base_name(name: str) -> str:
    return name.replace("\\", "/").split("/")[-1].lower()


def _candidates(names: list[str], vectors_only: bool) -> list[int]:
    csvs, npzs = (
        [i for i, name in enumerate(names) if _base_name(name) == wanted and not is_litter(name)]
        for wanted in (PREDICTIONS, EMBEDDINGS)
    )
    return npzs if vectors_only else csvs or npzs


def _is_npz(names: list[str], vectors_only: bool) -> bool:
    """An `.npz` is a zip of arrays. Renamed to .zip it can be uploaded, and is then unzipped."""
    return "embeddings.npy" in names and not _candidates(names, vectors_only)


def _require_plain_file(path: Path, where: str) -> None:
    if path.is_symlink() or not path.is_file():
        raise SubmissionError(f"{where}: this is a link or a device. Submit the file itself.")


def _unzipped_npz(folder: Path, names: list[str], where: str) -> Embeddings:
    """Zip it again, so that it meets the very same checks as before it was uploaded."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in names:
            if name.removesuffix(".npy") not in KEYS:
                archive.writestr(zip_entry(ascii(name)[1:-1]), b"")  # only its name matters
                continue
            _require_plain_file(folder / name, f"{where}/{name}")
            _check_vector_bytes(buffer.tell() + (folder / name).stat().st_size, where)
            archive.writestr(zip_entry(name), (folder / name).read_bytes(), zipfile.ZIP_STORED)
    return Embeddings.load(buffer, where)


def _choose(names: list[str], where: str, vectors_only: bool) -> int:
    visible = [i for i, name in enumerate(names) if name != "metadata" and not is_litter(name)]
    found = _candidates(names, vectors_only)
    if vectors_only and not found:
        raise SubmissionError(
            f"{where}: no {EMBEDDINGS}. This challenge takes a vector for each image, and no "
            "scores for pairs. `fairverify embed` writes that file, and `fairverify pack` zips it."
        )
    if len(found) == 1:
        return found[0]
    if found:
        listed = first_few((quote(names[i]) for i in found), len(found))
        raise SubmissionError(
            f"{where}: {len(found)} files are named {_base_name(names[found[0]])}: {listed}. Keep "
            "one."
        )
    if "xl/workbook.xml" in names or "content.xml" in names:
        raise SubmissionError(
            f"{where}: this is a workbook, not CSV text. Renaming does not convert it: "
            f"use Save As, choose CSV, and name the file {PREDICTIONS}."
        )
    if not visible:
        raise SubmissionError(f"{where}: it is empty. Put {PREDICTIONS} in it.")
    raise SubmissionError(
        f"{where}: no {PREDICTIONS}; it holds "
        f"{first_few((quote(names[i]) for i in visible), len(visible))}. "
        f"Name your file {PREDICTIONS}, or {EMBEDDINGS} for vectors, and zip it once, or use "
        "`fairverify pack`."
    )


def _check_size(size: int, limit: int, where: str) -> None:
    if size > limit:
        raise SubmissionError(
            f"{where}: {size:,} bytes is over the limit of {limit:,} for this template. "
            "Write one row per pair, with the two ids and the score only."
        )


def _check_vector_bytes(size: int, where: str) -> None:
    if size > FILE_BYTES:
        raise SubmissionError(
            f"{where}: {size:,} bytes is over the limit of {FILE_BYTES:,}. Keep only this "
            "phase's images, or store the vectors as float16."
        )


class _BoundedReads(io.BufferedReader):
    """zipfile loads a whole directory in one read; refuse one large enough to fill memory."""

    def read(self, size: int | None = -1, /) -> bytes:
        if size is not None and size > _DIRECTORY_BYTES:
            raise SubmissionError(f"the zip lists too many files. Zip {PREDICTIONS} alone.")
        return super().read(size)


def _read_member(archive: zipfile.ZipFile, where: str, limit: int, vectors_only: bool) -> Found:
    members = [info for info in archive.infolist() if not info.filename.endswith("/")]
    info = members[_choose([member.filename for member in members], where, vectors_only)]
    require_readable(info, where, SubmissionError)
    name = f"{where}/{_base_name(info.filename)}"
    if is_vectors := name.endswith(EMBEDDINGS):
        _check_vector_bytes(info.file_size, name)
    else:
        _check_size(info.file_size, limit, name)

    def chunks() -> Iterator[bytes]:
        # One whole read would inflate all the data first, whatever size the header declares.
        with archive.open(info) as member:
            yield from iter(partial(member.read, 1 << 20), b"")

    if info.file_size > _TRUSTED_BYTES:
        for _ in chunks():  # a false size fails the checksum here, before it takes up memory
            pass
    data = b"".join(chunks())
    return Embeddings.load(io.BytesIO(data), name) if is_vectors else (data, name)


def find_submission(path: Path, limit: int, name: str = "", vectors_only: bool = False) -> Found:
    """The embeddings; or the predictions' bytes, and the name to use for them in messages."""
    where, in_folder = name or str(path), path.is_dir()
    if in_folder:
        files = sorted(
            Path(folder, file).relative_to(path).as_posix()
            for folder, _, names in os.walk(path)
            for file in names
        )
        if _is_npz(files, vectors_only):
            return _unzipped_npz(path, files, where)
        path = path / files[_choose(files, where, vectors_only)]
        where = path.name.lower() if name else str(path)
        _require_plain_file(path, where)
    try:
        stream = _BoundedReads(io.FileIO(path))
    except OSError as problem:
        raise FairverifyError(
            f"{where}: cannot be read ({problem.strerror}). Check the path."
        ) from None
    with stream:
        looks_zipped = stream.peek(4).startswith((b"PK\x03\x04", b"PK\x05\x06"))
        if path.suffix.lower() == ".npz":
            return Embeddings.load(path, where)
        if in_folder or not (looks_zipped or path.suffix.lower() == ".zip"):
            _check_size(path.stat().st_size, limit, where)
            data = io.BufferedReader.read(stream, limit + 1)  # a pipe has no size to check first
            _check_size(len(data), limit, where)
            return data, where
        try:
            archive = zipfile.ZipFile(stream)
            if _is_npz(archive.namelist(), vectors_only):
                return Embeddings.load(path, where)
            return _read_member(archive, where, limit, vectors_only)
        except ZIP_FAULTS:
            raise SubmissionError(
                f"{where}: the zip is empty, corrupt or cut short, or is not a zip at all. "
                "Make it again with `fairverify pack`."
            ) from None
