"""Changing several of a kit's files together. `fairverify.io.journal` undoes half a change."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fairverify.io import journal
from fairverify.io.journal import JOURNAL, NEW, OLD, SCRATCH, copy_whole
from fairverify.io.outputs import locked
from fairverify.io.paths import Kit


def _install(kit: Kit, draft: Path) -> None:
    names, unfinished = journal.files_below(draft / NEW), kit.references / JOURNAL
    for name in names:
        if (kit.root / name).exists():
            copy_whole(kit.root / name, draft / OLD / name)
    try:
        draft.rename(unfinished)
        for name in names:
            copy_whole(unfinished / NEW / name, kit.root / name)
        journal.discard(unfinished)
    except BaseException:
        if unfinished.exists():
            journal.undo(kit)
        raise


@contextmanager
def changing(kit: Kit, dry_run: bool) -> Iterator[Kit]:
    """Yield an empty draft of the kit. If the block succeeds, its files replace the kit's."""
    with locked(kit.references, kit.root):
        journal.recover(kit)
        with tempfile.TemporaryDirectory(prefix=SCRATCH, dir=kit.references) as scratch:
            draft = Path(scratch, "journal")
            yield Kit(draft / NEW)
            if not dry_run:
                kit.private.mkdir(mode=0o700, exist_ok=True)
                _install(kit, draft)
