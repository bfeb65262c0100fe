"""The photos that `embed` is to take, and an account of every other file in their folder."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from ..errors import FairverifyError, quote
from ..io.annotations import Annotations
from ..io.photos import Listing, list_folder, photos_of, skipped_warnings, without_suffix
from ..io.text import tidy
from ..metrics.design import Classes
from .results import LeftOut


def _by_id(listing: Listing) -> dict[str, Path | None]:
    photos: dict[str, Path | None] = {}
    for name, path in listing.photos.items():
        if (other := photos.setdefault(without_suffix(name), path)) != path:
            raise FairverifyError(
                f"{other} and {path.name} would both get the id {quote(without_suffix(name))}. "
                "Rename or remove one."
            )
    return photos


def _less_those_taken(listing: Listing, every: Listing, taken: set[Path | None]) -> Listing:
    """What is hidden was not passed over if the annotations name all its photos."""
    names = (PurePosixPath(name) for name, path in every.photos.items() if path not in taken)
    left = {str(place) for name in names for place in (name, *name.parents)}
    aside = [own for own in listing.passed_over if tidy(own).strip() in left]
    return replace(listing, passed_over=aside)


@dataclass(frozen=True, eq=False)
class PhotoSet:
    folder: Path
    paths: dict[str, Path | None]  # by id. None: the annotations name it, and it is not there
    people: Mapping[str, str]  # by id, where labels say. For the rest, the folder may be one
    groups: Classes | None
    skipped: Mapping[str, str | None]  # each file's group, where that is known
    listing: Listing

    @classmethod
    def of(cls, folder: Path, known: Annotations | None, ours: Iterable[Path | None]) -> "PhotoSet":
        """`ours` are the command's other files, which may lie among the photos."""
        if not folder.is_dir():
            raise FairverifyError(f"{folder} is not a folder. Give the folder of photos.")
        listing = list_folder(folder).without(ours)
        if known:
            # An id may point into a folder that is otherwise passed over.
            every = list_folder(folder, everywhere=True) if listing.passed_over else listing
            paths = dict(zip(known.ids, photos_of(folder, every.photos, known.ids), strict=True))
            if listing.passed_over:
                listing = _less_those_taken(listing, every, set(paths.values()))
            people = dict(zip(known.ids, known.subjects.tolist(), strict=True))
            groups = known.classes(known.protocol.protected)
            skipped = known.groups_near(listing.skipped) if listing.skipped else {}
            found = cls(folder, paths, people, groups, skipped, listing)
        else:
            found = cls(folder, _by_id(listing), {}, None, dict.fromkeys(listing.skipped), listing)
        if not any(found.paths.values()):
            what = "none of the annotations' images" if known else "no photo"
            problem = f"{folder}: there is {what} here. Give the folder of photos."
            raise FairverifyError(" ".join([problem, *found.warnings]))
        return found

    @property
    def with_people(self) -> list[tuple[Path, str]]:
        named = ((image, path) for image, path in self.paths.items() if path)
        return [(path, self.people.get(image) or f"{path.parent}/") for image, path in named]

    @property
    def left_out(self) -> LeftOut:
        by_group = Counter(filter(None, self.skipped.values()))
        unlisted = set(self.listing.photos.values()) - set(self.paths.values())
        return LeftOut(list(self.skipped), dict(by_group), self.listing.passed_over, len(unlisted))

    @property
    def warnings(self) -> list[str]:
        return self.listing.warnings + skipped_warnings(self.skipped)
