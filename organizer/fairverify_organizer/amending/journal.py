"""Changing several of a kit's files together. `fairverify.io.journal` undoes half a change."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fairverify.io.journal import (
    JOURNAL,
    NEW,
    OLD,
    SCRATCH,
    copy_whole,
    discard,
    files_below,
    recover,
    undo,
)
from fairverify.io.outputs import locked
from fairverify.io.paths import Kit


def _install(kit: Kit, journal: Path) -> None:
    names = files_below(journal / NEW)
    for name in names:
        if (kit.root / name).exists():
            copy_whole(kit.root / name, journal / OLD / name)
    try:
        journal = journal.rename(kit.references / JOURNAL)
        for name in names:
            copy_whole(journal / NEW / name, kit.root / name)
        discard(journal)
    except BaseException:
        if (kit.references / JOURNAL).exists():
            undo(kit)
        raise


@contextmanager
def changing(kit: Kit, dry_run: bool) -> Iterator[Kit]:
    """Yield an empty draft of the kit. If the block succeeds, its files replace the kit's."""
    with locked(kit.references, kit.root):
        recover(kit)
        with tempfile.TemporaryDirectory(prefix=SCRATCH, dir=kit.references) as scratch:
            journal = Path(scratch, "journal")
            yield Kit(journal / NEW)
            if not dry_run:
                kit.private.mkdir(mode=0o700, exist_ok=True)
                _install(kit, journal)
