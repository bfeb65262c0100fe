"""A small photo, held in the page itself."""

import io
from pathlib import Path

from ..io.photos import UnreadablePhotoError, open_photo
from ..report.markup import Html, image, tag

_SIDE = 160


def thumbnail(name: str, path: Path | None, caption: str, cls: str = "") -> Html:
    if path is None:
        return tag("figure", tag("figcaption", f"{caption} (no such photo)"))
    try:
        photo = open_photo(path)
    except UnreadablePhotoError:
        return tag("figure", tag("figcaption", f"{caption} (not readable)"))
    photo.thumbnail((_SIDE, _SIDE))
    buffer = io.BytesIO()
    photo.save(buffer, "JPEG", quality=85)
    return image(buffer.getvalue(), "jpeg", name, caption, cls)
