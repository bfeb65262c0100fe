"""Writing outputs: whole or not at all, and never over a user's work unasked."""

import csv
import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

from ..errors import FairverifyError

PathLike: TypeAlias = str | os.PathLike[str]


def check_free(path: Path, force: bool = False) -> None:
    """Fail early, before long work, if a file cannot be written at `path`."""
    if path.is_dir():
        raise FairverifyError(f"{path} is a folder. Give the name of the file to write.")
    if os.path.lexists(path) and not force:
        raise FairverifyError(f"{path} exists. Choose another name, or add --force to replace it.")


def check_empty(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise FairverifyError(f"{folder} exists and is not an empty folder. Choose a new name.")


def check_outputs(
    files: Sequence[Path | None], folders: Sequence[Path | None] = (), force: bool = False
) -> None:
    """All of one command's outputs, of which None is one that was not asked for."""
    seen: list[Path] = []
    for path in filter(None, (*folders, *files)):
        if any(path.resolve().is_relative_to(other) for other in seen):
            raise FairverifyError(f"{path} is, or lies in, another output. Choose another name.")
        seen.append(path.resolve())
    for path in filter(None, files):
        check_free(path, force)
    for path in filter(None, folders):
        check_empty(path)


def _draft_beside(path: Path) -> Path:
    path = path.absolute()
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".{path.stem[:100]}.{os.urandom(4).hex()}.part{path.suffix}")


@contextmanager
def atomic_file(path: Path, *, force: bool = False) -> Iterator[Path]:
    """Yield a draft path that becomes `path` only if the block succeeds."""
    check_free(path, force)
    draft = _draft_beside(path)
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def atomic_folder(folder: Path) -> Iterator[Path]:
    """Yield a draft folder that becomes `folder` only if the block succeeds."""
    check_empty(folder)
    draft = _draft_beside(folder)
    draft.mkdir()
    try:
        yield draft
        if folder.exists():  # keep the folder itself: it may be someone's working directory
            for item in draft.iterdir():
                shutil.move(item, folder / item.name)
        else:
            draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def write_text(path: Path, text: str, *, force: bool = False) -> None:
    with atomic_file(path, force=force) as draft:
        draft.write_text(text, encoding="utf-8", newline="\n")


def write_json(path: Path, value: Any, *, force: bool = False) -> None:
    write_text(path, json.dumps(value, indent=2, allow_nan=False) + "\n", force=force)


def write_csv(
    path: Path, header: Sequence[str], rows: Iterable[Iterable[Any]], *, force: bool = False
) -> None:
    with (
        atomic_file(path, force=force) as draft,
        draft.open("w", encoding="utf-8", newline="") as stream,
    ):
        writer = csv.writer(stream, lineterminator="\n")
        writer.writerow(header)
        writer.writerows(rows)


def sha256_of(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def spreadsheet_text(text: str) -> str:
    """Keep a name from being run as a formula, in a CSV that is meant for a spreadsheet."""
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text
