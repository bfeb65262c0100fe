"""Copying photos for a kit, with nothing in their files but their pixels."""

import os
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from fairverify.errors import FairverifyError, count, first_few
from fairverify.io.terminal import progress
from fairverify.labels.pixels import UnreadablePhotoError, open_photo, photo_threads

FILE_TIME = 946_684_800  # 2000-01-01
_SAMPLED_PHOTOS = 200
_CENTRE = (0.5, 0.4)  # of what a cut keeps: heads are above the middle


def photo_size(path: Path) -> tuple[int, int]:
    """From the header alone, for a JPEG such as `build` writes."""
    with suppress(OSError), Image.open(path, formats=["JPEG"]) as photo:
        return photo.size
    return open_photo(path).size


def common_size(photos: Sequence[Path]) -> tuple[int, int]:
    """The photos' median area, in the shape that cuts as much off the tall ones as off the wide."""
    sizes = []
    for path in photos[:: len(photos) // _SAMPLED_PHOTOS + 1]:
        with suppress(UnreadablePhotoError):  # copying names them all
            sizes.append(open_photo(path).size)
    width, height = np.array(sizes or [(1, 1)], float).T
    area, shape = np.median(width * height), np.quantile(width / height, [0.1, 0.9]).prod() ** 0.5
    return round((area * shape) ** 0.5), round((area / shape) ** 0.5)


def _copy(size: tuple[int, int] | None, source: Path, target: Path) -> Path | None:
    try:
        photo = open_photo(source)
    except UnreadablePhotoError:
        return source
    # Cut, and not bordered: a border would show the camera's shape.
    photo = ImageOps.fit(photo, size or photo.size, Image.Resampling.LANCZOS, centering=_CENTRE)
    # Encoding afresh also drops the camera's own JPEG tables, which one person's photos share.
    photo.save(target, "JPEG", quality=95, subsampling=0)
    return None


def copy_photos(sources: dict[Path, Path], size: tuple[int, int] | None) -> None:
    """Files are made in the order given, which file systems remember: pass them by new id.

    With a size, the files are also of one length. Readers stop before the padding.
    """
    for folder in {target.parent for target in sources}:
        folder.mkdir(parents=True, exist_ok=True)
    with photo_threads(os.cpu_count()) as workers:
        copied = workers.map(partial(_copy, size), sources.values(), sources)
        done = progress(copied, "Copying images", total=len(sources))
        unreadable = [path for path in done if path]
    if unreadable:
        raise FairverifyError(
            f"{count(len(unreadable), 'image')} cannot be read: "
            f"{first_few(unreadable, len(unreadable))}. "
            "Replace them, or remove their rows from the annotations."
        )
    longest = max((target.stat().st_size for target in sources), default=0)
    for target in sources:
        if size:
            os.truncate(target, longest)
        os.utime(target, (FILE_TIME, FILE_TIME))
