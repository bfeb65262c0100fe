"""Opening a photo, whatever its format and mode."""

import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from ..errors import FairverifyError

# Pillow hands some other formats to outside programs.
_FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "TIFF", "PPM", "GIF", "AVIF", "HEIF")


class UnreadablePhotoError(FairverifyError):
    pass


def _eight_bits(image: Image.Image) -> Image.Image:
    """Deep grey, which convert() would clip. White is the first usual one that fits."""
    values = np.nan_to_num(np.asarray(image, float)).clip(0)
    top = int(np.ceil(values.max()))
    white = next((2**bits - 1 for bits in (1, 8, 12, 16) if top < 2**bits), top)
    return Image.fromarray((values * (255 / white)).round().astype(np.uint8))


@cache
def _formats() -> list[str]:
    """Those of ours that this Pillow has. AVIF came in 11.2."""
    with suppress(ModuleNotFoundError):  # scripts/gpu-check runs without it
        from pillow_heif import register_heif_opener

        register_heif_opener()
    Image.init()
    return [name for name in _FORMATS if name in Image.OPEN]


def open_photo(path: Path) -> Image.Image:
    """An upright RGB image with no metadata, whatever the file's mode."""
    formats = _formats()
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=formats) as file:
            image = ImageOps.exif_transpose(file)
            if image.mode.startswith(("I", "F")):
                image = _eight_bits(image)
            if image.has_transparency_data:
                image = Image.alpha_composite(
                    Image.new("RGBA", image.size, "white"), image.convert("RGBA")
                )
            image = image.convert("RGB")
    except Exception as problem:  # Pillow's decoders raise many kinds
        if "HEIF" not in formats:  # callers pass over unreadable photos, and any name can hide one
            raise FairverifyError(f"{path}: it may be HEIC. Run: pip install pillow-heif") from None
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
