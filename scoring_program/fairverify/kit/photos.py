"""Finding and opening the images of an image folder."""

import os
import warnings
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import FairverifyError, FairverifyWarning, few_quoted, quote
from .text import tidy
from .zips import is_litter

if TYPE_CHECKING:
    from PIL.Image import Image

SUFFIXES = (
    *(".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".webp", ".avif"),
    *(".tif", ".tiff", ".pgm", ".ppm", ".gif"),
)
# Pillow hands some other formats to outside programs.
_FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "TIFF", "PPM", "GIF", "AVIF")


class UnreadablePhotoError(FairverifyError):
    pass


def without_suffix(name: str) -> str:
    """An image's id: its name, less the extension if that is a photo's."""
    return name.rpartition(".")[0] if name.lower().endswith(SUFFIXES) else name


def list_photos(folder: Path, doubts: list[str] | None = None) -> dict[str, Path]:
    """Every image below a folder, by its relative path with forward slashes.

    Links are followed, but no folder is listed twice. What is passed over goes into `doubts`,
    or is a warning.
    """
    found, seen, said = {}, set(), []
    waiting = deque([(folder, "")] if folder.is_dir() else [])
    while waiting:
        here, prefix = waiting.popleft()
        real = here.resolve()
        if real in seen or (prefix and folder.resolve().is_relative_to(real)):
            said.append(f"{here} leads to {real}, whose photos would count twice. It was left out.")
            continue
        seen.add(real)
        for entry in sorted(os.scandir(here), key=lambda entry: entry.name):
            name, path = prefix + entry.name, here / entry.name
            if is_litter(entry.name):
                continue
            if entry.is_dir(follow_symlinks=False):
                waiting.appendleft((path, name + "/"))
            elif entry.is_symlink() and os.path.isdir(path):  # after the folders themselves
                waiting.append((path, name + "/"))
            elif name.lower().endswith(SUFFIXES):
                found[tidy(name).strip()] = path
            elif entry.is_symlink() and not os.path.exists(path):
                said.append(f"{path} is a link to {os.readlink(path)}, which is not there.")
    if doubts is not None:
        doubts += said
    for text in said if doubts is None else ():
        warnings.warn(text, FairverifyWarning, stacklevel=2)
    return dict(sorted(found.items()))


def find_photos(folder: Path, ids: list[str]) -> list[Path | None]:
    """The file of each id: `<id>.jpg` or another common format, or the id itself as a path."""
    files = list_photos(folder)
    stems: dict[str, list[str]] = {}
    for name in files:
        stems.setdefault(name.rpartition(".")[0], []).append(name)
    found: list[Path | None] = []
    for image in ids:
        key = image.replace("\\", "/")
        names = [key] if key in files else stems.get(key, [])
        if len(names) > 1:
            raise FairverifyError(
                f"{folder}: {' and '.join(names)} both claim the id {quote(image)}. Keep one."
            )
        found.append(files[names[0]] if names else None)
    return found


def require_photos(folder: Path, ids: list[str]) -> list[Path]:
    found = find_photos(folder, ids)
    if missing := [image for image, path in zip(ids, found, strict=True) if path is None]:
        raise FairverifyError(
            f"{folder}: no image for {len(missing):,} of {len(ids):,} ids: "
            f"{few_quoted(missing)}. Give the folder that holds <id>.jpg."
        )
    return [path for path in found if path]


def _eight_bits(image: "Image") -> "Image":
    """Deep grey, which convert() would clip. White is the first usual one that fits."""
    import numpy as np
    from PIL.Image import fromarray

    values = np.nan_to_num(np.asarray(image, float)).clip(0)
    top = int(np.ceil(values.max()))
    white = next((2**bits - 1 for bits in (1, 8, 12, 16) if top < 2**bits), top)
    return fromarray((values * (255 / white)).round().astype(np.uint8))


def open_photo(path: Path) -> "Image":
    """An upright RGB image with no metadata, whatever the file's mode."""
    from PIL import Image, ImageOps

    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=_FORMATS) as file:
            image = ImageOps.exif_transpose(file)
            if image.mode.startswith(("I", "F")):
                image = _eight_bits(image)
            if image.has_transparency_data:
                image = Image.alpha_composite(
                    Image.new("RGBA", image.size, "white"), image.convert("RGBA")
                )
            image = image.convert("RGB")
    except Exception as problem:  # Pillow's decoders raise many kinds
        raise UnreadablePhotoError(
            f"{path}: not a readable image ({type(problem).__name__})."
        ) from None
    image.info.clear()
    return image


@contextmanager
def photo_threads(workers: int | None) -> Iterator[ThreadPoolExecutor]:
    """Threads that may call `open_photo`.

    It silences Pillow through the process's own warning filters. Threads that overlap put those
    back out of order, which would silence every later warning, ours too.
    """
    with warnings.catch_warnings(), ThreadPoolExecutor(workers) as pool:
        yield pool
