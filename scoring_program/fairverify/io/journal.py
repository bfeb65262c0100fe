"""Changing several of a kit's files together: all of them or, whenever it is killed, none.

What undoes the change is put in place by one rename before the first file moves, and taken away
by another after the last. A command that finds it there undoes the change before it reads the kit.
"""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from ..errors import FairverifyError
from .outputs import atomic_file, locked
from .paths import Kit
from .terminal import note

JOURNAL, SCRATCH = ".unfinished", ".amend-"
# The journal's two folders are laid out like the kit: its files as they were, and as they will be.
OLD, NEW = "old", "new"


def files_below(folder: Path) -> list[Path]:
    return sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())


def copy_whole(source: Path, target: Path) -> None:
    with atomic_file(target, force=True) as draft:
        shutil.copy2(source, draft)


def discard(journal: Path) -> None:
    """By a rename first, since half a journal would undo half the change."""
    gone = journal.with_name(f"{SCRATCH}{os.urandom(4).hex()}")
    shutil.rmtree(journal.rename(gone), ignore_errors=True)


def undo(kit: Kit) -> None:
    """This too may be cut short, and be run again."""
    journal = kit.references / JOURNAL
    for name in files_below(journal / NEW):
        target, old, new = kit.root / name, journal / OLD / name, journal / NEW / name
        known = [path.read_bytes() for path in (old, new) if path.exists()]
        if target.exists() and target.read_bytes() not in known:
            copy_whole(target, kept := kit.private / "edited" / name)
            note(f"{target} was edited after `amend` was cut short. That version is now {kept}.")
        for draft in target.parent.glob(f".{target.stem}.*.part{target.suffix}"):
            draft.unlink()
        if old.exists():
            copy_whole(old, target)
            continue
        target.unlink(missing_ok=True)
        for folder in name.parents[:-1]:
            with suppress(OSError):  # only the empty ones go
                (kit.root / folder).rmdir()
    discard(journal)


def recover(kit: Kit) -> None:
    if (kit.references / JOURNAL).exists():
        try:
            undo(kit)
        except (OSError, FairverifyError) as problem:
            raise FairverifyError(
                f"An amendment of {kit.root} was cut short, and cannot be undone ({problem}). "
                "Make the kit writable, and run this again."
            ) from None
        note(f"An amendment of {kit.root} was cut short, and is now undone. Run `amend` again.")
    for scratch in kit.references.glob(f"{SCRATCH}*"):
        shutil.rmtree(scratch, ignore_errors=True)


def settle(kit: Kit | None) -> None:
    """Call this before reading a kit."""
    if kit and (kit.references / JOURNAL).exists():
        with locked(kit.references, kit.root):
            recover(kit)
