"""Copying photos for participants, with nothing on them but their pixels."""

import os
from pathlib import Path

from fairverify.errors import FairverifyError, count, first_few
from fairverify.kit.photos import UnreadablePhotoError, open_photo, photo_threads
from fairverify.kit.terminal import progress

FILE_TIME = 946_684_800  # 2000-01-01


def _copy(source: Path, target: Path) -> Path | None:
    try:
        # Encoding afresh also drops the camera's own JPEG tables, which one person's photos share.
        open_photo(source).save(target, "JPEG", quality=95, subsampling=0)
    except UnreadablePhotoError:
        return source
    os.utime(target, (FILE_TIME, FILE_TIME))
    return None


def copy_photos(sources: dict[Path, Path]) -> None:
    """Files are made in the order given, which file systems remember: pass them by new id."""
    for folder in {target.parent for target in sources}:
        folder.mkdir(parents=True, exist_ok=True)
    with photo_threads(os.cpu_count()) as workers:
        done = progress(
            workers.map(_copy, sources.values(), sources), "Copying images", total=len(sources)
        )
        unreadable = [path for path in done if path]
    if unreadable:
        raise FairverifyError(
            f"{count(len(unreadable), 'image')} cannot be read: "
            f"{first_few(unreadable, len(unreadable))}. "
            "Replace them, or remove their rows from the annotations."
        )
