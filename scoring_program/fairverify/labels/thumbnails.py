"""A small photo, held in the page itself."""

import io
from collections.abc import Iterable, Mapping
from pathlib import Path

from ..report.document import Picture, Section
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


def strip(
    title: str, photos: Iterable[tuple[str, str]], paths: Mapping[str, Path | None]
) -> Section:
    """One case for a person to judge. Each photo comes with its role, or a blank."""
    pictures = []
    for name, role in photos:
        shown = name if role == "Looks like" else name.rpartition("/")[2]  # its folder says whom
        caption = f"{role}: {shown}" if role else name
        pictures.append(thumbnail(name, paths.get(name), caption, role == "Suspect"))
    return Section(title, pictures, layout="photos")
