"""A small photo, held in the page itself."""

import io
from pathlib import Path

from ..report.document import Picture
from .pixels import UnreadablePhotoError, open_photo

_SIDE = 160


def thumbnail(name: str, path: Path | None, caption: str, is_suspect: bool = False) -> Picture:
    def load() -> bytes | str:
        if path is None:
            return "no such photo"
        try:
            photo = open_photo(path)
        except UnreadablePhotoError:
            return "not readable"
        photo.thumbnail((_SIDE, _SIDE))
        photo.save(buffer := io.BytesIO(), "JPEG", quality=85)
        return buffer.getvalue()

    return Picture(caption, load, name, "suspect" if is_suspect else "")
