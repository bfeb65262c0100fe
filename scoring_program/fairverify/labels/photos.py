"""Finding the photos of a folder, and the one that each id names."""

import os
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..errors import FairverifyError, Notice, count, few_quoted, first_few, quote, warn
from ..io.folders import walk
from ..io.ids import HEIF, best_match, is_photo, strict_matches, without_suffix
from ..io.text import tidy
from .image_ids import as_path, below, match_images

_REASONS = {"hidden": "hidden, or for thumbnails", "litter": "a system's side file"}


@dataclass(frozen=True)
class Listing:
    """All that lies below a folder, by relative paths with forward slashes."""

    photos: dict[str, Path]
    skipped: dict[str, Path]  # the other files
    # Each photo that is passed over, with the hidden file or folder that it is or lies in.
    hidden: dict[str, tuple[str, Path]]
    link_warnings: list[Notice]
    unlisted: Counter[str]  # all other files, by reason

    @property
    def passed_over(self) -> list[str]:
        return sorted({place for place, _ in self.hidden.values()})

    @property
    def left_out(self) -> Counter[str]:
        """Every file but the photos."""
        why = "in no format that is read, or converted"
        return self.unlisted + Counter({why: len(self.skipped)})

    @property
    def warnings(self) -> list[Notice]:
        aside = (
            f"Passed over, as hidden or for thumbnails: {few_quoted(self.passed_over)}. If such "
            "photos should count, rename them or their folder."
        )
        return self.link_warnings + [Notice("passed-over", aside)] * bool(self.passed_over)

    def without(self, ours: Iterable[Path | None]) -> "Listing":
        """A command's own files and folders, such as its labels, do not count as skipped."""
        known = [path.resolve() for path in ours if path]
        real = {name: path.resolve() for name, path in self.skipped.items()}
        is_ours = {name for name in real if any(map(real[name].is_relative_to, known))}
        skipped = {name: path for name, path in self.skipped.items() if name not in is_ours}
        unlisted = self.unlisted + Counter({"this command's own": len(is_ours)})
        return replace(self, skipped=skipped, unlisted=unlisted)

    def including(self, ids: Iterable[str]) -> "Listing":
        """With the hidden photos that these ids name by their whole paths."""
        named, photos = {without_suffix(as_path(name)) for name in ids}, dict(self.photos)
        photos |= {n: path for n, (_, path) in self.hidden.items() if without_suffix(n) in named}
        hidden = {name: held for name, held in self.hidden.items() if name not in photos}
        return replace(self, photos=photos, hidden=hidden)

    def by_id(self) -> dict[str, Path]:
        photos: dict[str, Path] = {}
        for name, path in self.photos.items():
            if (other := photos.setdefault(without_suffix(name), path)) != path:
                raise FairverifyError(
                    f"{other} and {path.name} would both get the id {quote(without_suffix(name))}. "
                    "Rename or remove one."
                )
        return photos


def _files_in(folder: Path, path: Path) -> dict[str, Path]:
    files = [Path(above, name) for above, _, names in os.walk(path) for name in names]
    files = files if os.path.isdir(path) else [path]
    return {tidy(file.relative_to(folder).as_posix()).strip(): file for file in files}


def _converted(photos: Collection[str]) -> list[str]:
    """People convert a phone's photos in place. The original is then no second photo."""
    others = {without_suffix(name) for name in photos if not name.lower().endswith(HEIF)}
    return [n for n in photos if n.lower().endswith(HEIF) and without_suffix(n) in others]


def list_folder(folder: Path) -> Listing:
    photos, skipped, hidden = dict[str, Path](), {}, dict[str, tuple[str, Path]]()
    unlisted, said = Counter[str](), list[Notice]()
    for kind, name, path in walk(folder):
        if kind == "photo":
            unlisted["named as another photo is"] += name in photos
            photos[name] = path
        elif kind == "other":
            skipped[name] = path
        elif kind == "loop":
            text = f"leads to {path.resolve()}, whose photos would count twice. It was left out."
            said.append(Notice("link-loop", f"{path} {text}"))
        elif kind == "dead link":
            text = f"{path} is a link to {os.readlink(path)}, which is not there."
            said.append(Notice("dead-link", text))
            unlisted["a dead link"] += 1
        else:
            unlisted[_REASONS[kind]] += len(files := _files_in(folder, path))
            if kind == "hidden":
                hidden |= {file: (name, files[file]) for file in files if is_photo(file)}
    skipped |= {name: photos.pop(name) for name in _converted(photos)}
    return Listing(
        dict(sorted(photos.items())), dict(sorted(skipped.items())), hidden, said, +unlisted
    )


def skipped_warnings(groups: Mapping[str, str | None]) -> list[Notice]:
    """From each skipped file's group, or None. One camera's format can take a whole group out."""
    if not groups:
        return []
    tally = Counter(filter(None, groups.values())).most_common()
    by_group = first_few((f"{size:,} of {quote(group)}" for group, size in tally), len(tally))
    text = (
        f"{count(len(groups), 'file')} skipped, being in no format that is read or the original "
        f"of a converted photo: {few_quoted(groups)}."
        + f" By group: {by_group}." * bool(tally)
        + " If one is a photo that should count, save it as JPEG or PNG."
    )
    return [Notice("files-skipped", text)]


def list_photos(folder: Path) -> dict[str, Path]:
    """Every image below a folder. What is passed over is a warning."""
    warn((listing := list_folder(folder)).warnings)
    return listing.photos


def photo_names(
    folder: Path, names: Sequence[str], ids: Sequence[str], any_top: bool = False
) -> list[str]:
    """Which of a folder's photos each id names, or a blank.

    Ids may start from a folder below this one or above it. Those from above must have its name
    in them, unless `any_top`. Where most ids fit as they are, the rest get no photo from elsewhere.
    """
    wanted = list(dict.fromkeys(ids))
    match = best_match(strict_matches(list(map(as_path, wanted)), names))
    if 2 * match.size <= len(wanted):
        looser = match_images(wanted, names if any_top else below(folder, names))
        match = best_match(iter([match, looser]))
    for image in np.flatnonzero(match.rivals >= 0):
        both, name = f"{names[match.rows[image]]} and {names[match.rivals[image]]}", wanted[image]
        raise FairverifyError(f"{folder}: {both} both claim the id {quote(name)}. Keep one.")
    for row in match.rows[match.shared]:
        fitting = few_quoted([wanted[image] for image in np.flatnonzero(match.rows == row)])
        raise FairverifyError(f"{folder}: {names[row]} fits each of the ids {fitting}. Keep one.")
    row_of = dict(zip(wanted, match.rows.tolist(), strict=True))
    return [names[row_of[image]] if row_of[image] >= 0 else "" for image in ids]


def find_photos(folder: Path, ids: Sequence[str]) -> list[Path | None]:
    """The file of each id, even in a hidden folder."""
    listing = list_folder(folder).including(ids)
    warn(listing.link_warnings)
    return list(map(listing.photos.get, photo_names(folder, list(listing.photos), ids)))


def require_photos(folder: Path, ids: Sequence[str]) -> list[Path]:
    paths = find_photos(folder, ids)
    if missing := [image for image, path in zip(ids, paths, strict=True) if path is None]:
        raise FairverifyError(
            f"{folder}: no image for {len(missing):,} of {len(ids):,} ids: "
            f"{few_quoted(missing)}. Give the folder that holds <id>.jpg."
        )
    return [path for path in paths if path]
