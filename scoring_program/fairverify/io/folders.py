"""Which files below a folder are photos."""

import os
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, TypeAlias

from .ids import is_photo
from .text import tidy
from .zips import is_litter

# "hidden" and "litter" may be whole folders. A "loop" is a link to a folder that is listed anyway.
EntryKind: TypeAlias = Literal["photo", "other", "hidden", "litter", "dead link", "loop"]

# Where galleries and file servers keep small copies and deleted files, besides hidden folders.
_SIDE_FOLDERS = {
    *("thumbnails", "thumbs", "_thumbnails", "_thumbs", "@eadir", "@__thumb"),
    *("$recycle.bin", "#recycle", "@recycle"),
}
_SIDE_FILES = ("thumbs.db", "desktop.ini")


def _kind(entry: os.DirEntry[str]) -> EntryKind | Literal["folder"]:
    name, is_link = entry.name.lower(), entry.is_symlink()
    if is_litter(entry.name):
        return "litter"
    if os.path.isdir(entry) if is_link else entry.is_dir():
        return "hidden" if name[0] == "." or name in _SIDE_FOLDERS else "folder"
    if is_photo(name):
        return "hidden" if name[0] == "." else "photo"  # such as Android's .trashed-NAME
    if is_link and not os.path.exists(entry):
        return "dead link"
    return "litter" if name[0] == "." or name in _SIDE_FILES else "other"


def walk(folder: Path) -> Iterator[tuple[EntryKind, str, Path]]:
    """Each entry with its name below the folder. Links are followed, but to no folder twice."""
    seen, waiting = set(), deque([(folder, "")] if folder.is_dir() else [])
    while waiting:
        here, prefix = waiting.popleft()
        if (real := here.resolve()) in seen or (prefix and folder.resolve().is_relative_to(real)):
            yield "loop", prefix, here
            continue
        seen.add(real)
        for entry in sorted(os.scandir(here), key=lambda entry: entry.name):
            name, path = prefix + entry.name, here / entry.name
            if (kind := _kind(entry)) != "folder":
                yield kind, tidy(name).strip(), path
            else:  # links come after the folders themselves
                (waiting.append if entry.is_symlink() else waiting.appendleft)((path, name + "/"))
