"""Finding and opening the images of an image folder."""

import os
import warnings
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import FairverifyError, FairverifyWarning, count, few_quoted, first_few, quote
from .ids import HEIF
from .ids import SUFFIXES as SUFFIXES
from .ids import without_suffix as without_suffix
from .text import tidy
from .zips import is_litter

if TYPE_CHECKING:
    from PIL.Image import Image

# Pillow hands some other formats to outside programs.
_FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "TIFF", "PPM", "GIF", "AVIF", "HEIF")
# Where galleries and file servers keep small copies and deleted files, besides hidden folders.
_SIDE_FOLDERS = {
    *("thumbnails", "thumbs", "_thumbnails", "_thumbs", "@eadir", "@__thumb"),
    *("$recycle.bin", "#recycle", "@recycle"),
}
_SIDE_FILES = ("thumbs.db", "desktop.ini")


class UnreadablePhotoError(FairverifyError):
    pass


@dataclass(frozen=True)
class Listing:
    """All that lies below a folder, by relative paths with forward slashes."""

    photos: dict[str, Path]
    skipped: dict[str, Path]  # the other files
    passed_over: list[str]  # hidden photos, and hidden or thumbnail folders with photos in them
    link_warnings: list[str]
    unlisted: Counter[str] = field(default_factory=Counter)  # the files in none of those, by reason

    @property
    def left_out(self) -> Counter[str]:
        """Every file but the photos."""
        return self.unlisted + Counter(
            {"in no format that is read, or converted": len(self.skipped)}
        )

    @property
    def warnings(self) -> list[str]:
        aside = (
            f"Passed over, as hidden or for thumbnails: {few_quoted(self.passed_over)}. If such "
            "photos should count, rename them or their folder."
        )
        return self.link_warnings + [aside] * bool(self.passed_over)

    def without(self, ours: Iterable[Path | None]) -> "Listing":
        """A command's own files and folders, such as its labels, do not count as skipped."""
        known = [path.resolve() for path in ours if path]
        real = {name: path.resolve() for name, path in self.skipped.items()}
        others = [name for name in real if not any(map(real[name].is_relative_to, known))]
        unlisted = self.unlisted + Counter({"this command's own": len(real) - len(others)})
        return replace(
            self, skipped={name: self.skipped[name] for name in others}, unlisted=unlisted
        )


def _is_aside(folder: str) -> bool:
    return folder.startswith(".") or folder.lower() in _SIDE_FOLDERS


def _holds_photos(folder: Path) -> bool:
    names = (name for _, _, files in os.walk(folder) for name in files)
    return any(name.lower().endswith(SUFFIXES) for name in names)


def _files_in(path: Path) -> int:
    return sum(len(files) for _, _, files in os.walk(path)) if os.path.isdir(path) else 1


def _converted(photos: Mapping[str, Path]) -> list[str]:
    """People convert a phone's photos in place. The original is then no second photo."""
    others = {without_suffix(name) for name in photos if not name.lower().endswith(HEIF)}
    return [n for n in photos if n.lower().endswith(HEIF) and without_suffix(n) in others]


def list_folder(folder: Path, everywhere: bool = False) -> Listing:
    """Links are followed, but no folder is listed twice.

    `everywhere` takes in hidden and thumbnail folders too, for a caller who has ids to look up.
    """
    photos, skipped, aside, seen, said = {}, {}, [], set(), []
    unlisted, hidden, litter = Counter[str](), "hidden, or for thumbnails", "a system's side file"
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
                unlisted[litter] += _files_in(path)
            elif not everywhere and _is_aside(entry.name) and os.path.isdir(path):
                aside += [name] * _holds_photos(path)
                unlisted[hidden] += _files_in(path)
            elif entry.is_dir(follow_symlinks=False):
                waiting.appendleft((path, name + "/"))
            elif entry.is_symlink() and os.path.isdir(path):  # after the folders themselves
                waiting.append((path, name + "/"))
            elif name.lower().endswith(SUFFIXES) and entry.name[0] == "." and not everywhere:
                aside.append(name)  # such as Android's .trashed-NAME
                unlisted[hidden] += 1
            elif name.lower().endswith(SUFFIXES):
                unlisted["named as another photo is"] += tidy(name).strip() in photos
                photos[tidy(name).strip()] = path
            elif entry.is_symlink() and not os.path.exists(path):
                said.append(f"{path} is a link to {os.readlink(path)}, which is not there.")
                unlisted["a dead link"] += 1
            elif not (entry.name.startswith(".") or entry.name.lower() in _SIDE_FILES):
                skipped[tidy(name).strip()] = path
            else:
                unlisted[litter] += 1
    skipped |= {name: photos.pop(name) for name in _converted(photos)}
    return Listing(
        dict(sorted(photos.items())), dict(sorted(skipped.items())), sorted(aside), said, +unlisted
    )


def skipped_warnings(groups: Mapping[str, str | None]) -> list[str]:
    """From each skipped file's group, or None. One camera's format can take a whole group out."""
    if not groups:
        return []
    tally = Counter(filter(None, groups.values())).most_common()
    by_group = first_few((f"{size:,} of {quote(group)}" for group, size in tally), len(tally))
    return [
        f"{count(len(groups), 'file')} skipped, being in no format that is read or the original "
        f"of a converted photo: {few_quoted(groups)}."
        + f" By group: {by_group}." * bool(tally)
        + " If one is a photo that should count, save it as JPEG or PNG."
    ]


def warn(messages: list[str]) -> None:
    for text in messages:
        warnings.warn(text, FairverifyWarning, stacklevel=3)


def list_photos(folder: Path, doubts: list[str] | None = None) -> dict[str, Path]:
    """Every image below a folder. What is passed over goes into `doubts`, or is a warning."""
    listing = list_folder(folder)
    if doubts is None:
        warn(listing.warnings)
    else:
        doubts += listing.warnings
    return listing.photos


def find_photos(folder: Path, ids: list[str]) -> list[Path | None]:
    """The file of each id: `<id>.jpg` or another common format, or the id itself as a path."""
    listing = list_folder(folder, everywhere=True)
    warn(listing.warnings)
    return photos_of(folder, listing.photos, ids)


def photos_of(folder: Path, files: Mapping[str, Path], ids: list[str]) -> list[Path | None]:
    """`find_photos`, among files that are listed already."""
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


@cache
def _formats() -> list[str]:
    """Those of ours that this Pillow has. AVIF came in 11.2."""
    from PIL import Image

    with suppress(ModuleNotFoundError):  # scripts/gpu-check runs without it
        from pillow_heif import register_heif_opener

        register_heif_opener()
    Image.init()
    return [name for name in _FORMATS if name in Image.OPEN]


def open_photo(path: Path) -> "Image":
    """An upright RGB image with no metadata, whatever the file's mode."""
    from PIL import Image, ImageOps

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
