"""The photos that `embed` is to take, and an account of every other file in their folder."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from ..errors import FairverifyError, Notice, count
from ..io.annotations import Annotations
from ..labels.image_ids import groups_near
from ..labels.photos import Listing, list_folder, photo_names, skipped_warnings
from ..metrics.design import Classes


@dataclass(frozen=True)
class OtherFiles:
    """What lies below the folder, and was not taken for one of the photos."""

    skipped: list[str]  # files
    skipped_by_group: dict[str, int]
    passed_over: list[str]  # hidden photos, and hidden or thumbnail folders
    unlisted: int  # photos that the annotations do not name

    def __str__(self) -> str:
        parts = [
            f"{count(len(self.skipped), 'other file')} skipped" * bool(self.skipped),
            f"{len(self.passed_over):,} hidden or for thumbnails" * bool(self.passed_over),
            f"{count(self.unlisted, 'photo')} not in the annotations" * bool(self.unlisted),
        ]
        return "; ".join(filter(None, parts))


@dataclass(frozen=True, eq=False)
class PhotoSet:
    folder: Path
    paths: Mapping[str, Path | None]  # by id. None: the annotations name it, and it is not there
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
            listing = listing.including(known.ids)
            names = photo_names(folder, list(listing.photos), known.ids)
            paths = dict(zip(known.ids, map(listing.photos.get, names), strict=True))
            people = dict(zip(known.ids, known.subjects.tolist(), strict=True))
            groups = known.classes(known.protocol.protected)
            skipped = groups_near(zip(known.ids, known.group_names(), strict=True), listing.skipped)
            photos = cls(folder, paths, people, groups, skipped, listing)
        else:
            photos = cls(folder, listing.by_id(), {}, None, dict.fromkeys(listing.skipped), listing)
        if not any(photos.paths.values()):
            what = "none of the annotations' images" if known else "no photo"
            problem = f"{folder}: there is {what} here. Give the folder of photos."
            raise FairverifyError(" ".join([problem, *photos.warnings]))
        return photos

    @property
    def with_people(self) -> list[tuple[Path, str]]:
        named = ((image, path) for image, path in self.paths.items() if path)
        return [(path, self.people.get(image) or f"{path.parent}/") for image, path in named]

    @property
    def left_out(self) -> OtherFiles:
        by_group = Counter(filter(None, self.skipped.values()))
        unlisted = set(self.listing.photos.values()) - set(self.paths.values())
        return OtherFiles(
            list(self.skipped), dict(by_group), self.listing.passed_over, len(unlisted)
        )

    @property
    def warnings(self) -> list[Notice]:
        return self.listing.warnings + skipped_warnings(self.skipped)
