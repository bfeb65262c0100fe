"""Writing outputs: whole or not at all, and never over a user's work unasked."""

import csv
import glob
import hashlib
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeAlias

from ..encoding import to_json
from ..errors import FairverifyError
from .text import spreadsheet_text

PathLike: TypeAlias = str | os.PathLike[str]
_DRAFT, _MOVING = ".fairverify.part", ".fairverify.moving"
_NOT_CONTENT = (_DRAFT, "lost+found")  # the second is in every new ext4 volume


def _check_writable(path: Path) -> None:
    """Can `path` be made, or if it exists, be written in?"""
    there = next(place for place in (path, *path.absolute().parents) if os.path.lexists(place))
    if not os.path.exists(there):
        raise FairverifyError(
            f"{there} is a link to {os.readlink(there)}, which is not there. Make that, or "
            "choose another name."
        )
    if there != path and not there.is_dir():
        raise FairverifyError(f"{there} is a file, so {path} cannot be made. Choose another name.")
    if not os.access(there, os.W_OK):
        raise FairverifyError(f"{there} is read-only, so {path} cannot be written. Choose another.")


def check_free(path: Path, force: bool = False) -> None:
    """Fail early, before long work, if a file cannot be written at `path`."""
    if os.path.isdir(path):
        raise FairverifyError(f"{path} is a folder. Give the name of the file to write.")
    if os.path.lexists(path) and not force:
        raise FairverifyError(f"{path} exists. Choose another name, or add --force to replace it.")
    if not os.access(path.absolute().parent, os.W_OK) or not path.parent.is_dir():
        _check_writable(path)


def _half_moved(folder: Path) -> list[Path]:
    """What a killed run had put into a folder, and last its list of those."""
    names = record.read_text("utf-8").split("/") if (record := folder / _MOVING).exists() else []
    return [*(path for path in folder.glob("*") if path.name in names), record]


def check_empty(folder: Path) -> None:
    ours = {*_NOT_CONTENT, *(path.name for path in _half_moved(folder))}
    if os.path.exists(folder) and (not folder.is_dir() or set(os.listdir(folder)) - ours):
        raise FairverifyError(f"{folder} exists and is not an empty folder. Choose a new name.")
    _check_writable(folder)


def check_outputs(
    files: Sequence[Path | None], folders: Sequence[Path | None] = (), force: bool = False
) -> None:
    """All of one command's outputs, of which None is one that was not asked for."""
    seen: list[Path] = []
    for path in filter(None, (*folders, *files)):
        real = Path(os.path.realpath(path))
        if any(real.is_relative_to(other) or other.is_relative_to(real) for other in seen):
            raise FairverifyError(f"{path} is, or lies in, another output. Choose another name.")
        seen.append(real)
    for path in filter(None, files):
        check_free(path, force)
    for path in filter(None, folders):
        check_empty(path)


@contextmanager
def atomic_file(path: Path, *, force: bool = False) -> Iterator[Path]:
    """Yield a draft path that becomes `path` only if the block succeeds."""
    check_free(path, force)
    is_stream = path.exists() and not path.is_file()  # such as /dev/stdout
    target = path if is_stream else Path(os.path.realpath(path))  # a link stays a link
    parent = target.absolute().parent
    parent.mkdir(parents=True, exist_ok=True)
    if is_stream or not os.access(parent, os.W_OK):
        parent = Path(tempfile.gettempdir())
    draft = parent / f".{path.stem[:100]}.{os.urandom(4).hex()}.part{path.suffix}"
    try:
        yield draft
        if not draft.exists():
            raise FairverifyError(f"Another run wrote {path} meanwhile. Choose another name.")
        # A killed run's drafts go. So does a live one's, so that of two runs only one can write.
        pattern = f".{glob.escape(path.stem[:100])}.????????.part{glob.escape(path.suffix)}"
        for other in set(target.parent.glob(pattern)) - {draft}:
            other.unlink(missing_ok=True)
        check_free(path, force)
        if not is_stream:
            with suppress(OSError):  # a file that is mounted into a container is written over
                draft.replace(target)
                return
        with draft.open("rb") as source, target.open("wb") as stream:
            shutil.copyfileobj(source, stream)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def locked(folder: Path, output: Path) -> Iterator[None]:
    """Keep other runs out of a folder. The lock ends with this process, however that ends."""
    if sys.platform == "win32":
        yield
        return
    import fcntl

    handle = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise FairverifyError(
                f"Another run is writing {output}. Wait for it, or choose another name."
            ) from None
        except OSError:  # some network file systems have no locks
            pass
        yield
    finally:
        os.close(handle)


@contextmanager
def atomic_folder(folder: Path) -> Iterator[Path]:
    """Yield a draft folder that becomes `folder` only if the block succeeds.

    A folder that exists is kept, and holds the draft: it may be a mount point, or someone's
    working directory.
    """
    check_empty(folder)
    place, is_kept = folder.absolute(), folder.exists()
    draft = place / _DRAFT if is_kept else place.with_name(f".{place.name[:200]}{_DRAFT}")
    draft.mkdir(parents=True, exist_ok=True)
    with locked(draft, folder):
        try:
            check_empty(folder)
            for left in [*draft.iterdir(), *_half_moved(place)]:  # by a run that was killed
                shutil.rmtree(left) if left.is_dir() else left.unlink(missing_ok=True)
            yield draft
            check_empty(folder)
            if folder.exists():
                (folder / _MOVING).write_text("/".join(os.listdir(draft)), "utf-8")
                for item in list(draft.iterdir()):
                    item.rename(folder / item.name)
            else:
                draft.rename(folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
    (folder / _MOVING).unlink(missing_ok=True)


def write_text(path: Path, text: str, *, force: bool = False) -> None:
    with atomic_file(path, force=force) as draft:
        draft.write_text(text, encoding="utf-8", newline="\n")


def write_json(path: Path, value: object, *, force: bool = False) -> None:
    write_text(path, json.dumps(to_json(value), indent=2, allow_nan=False) + "\n", force=force)


def write_csv(
    path: Path, header: Sequence[str], rows: Iterable[Iterable[Any]], *, force: bool = False
) -> None:
    with (
        atomic_file(path, force=force) as draft,
        draft.open("w", encoding="utf-8", newline="") as stream,
    ):
        cells = (map(spreadsheet_text, row) for row in (header, *rows))
        csv.writer(stream, lineterminator="\n").writerows(cells)


def sha256_of(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
