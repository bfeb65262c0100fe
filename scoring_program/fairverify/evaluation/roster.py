"""The images that `evaluate` counts: those of all its systems, each with its labels."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..errors import FairverifyError, few_quoted, quote
from ..io.annotations import Annotations
from ..io.embeddings import Embeddings
from ..labels.image_ids import folder_warnings, rows_by_short_id, short_ids, top_folder
from ..labels.labelling import Labelling, LabelTable, label_by_folders
from .entrants import Entrant, labelled_images

_MOST_ABSENT = 0.2  # where more images have no vector, the ids are likelier to be at fault


def _every_image(sources: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """Each one's id as the first source has it, by its short id."""
    images: dict[str, str] = {}
    for source, ids in sources.items():
        if not ids:
            raise FairverifyError(f"{source}: there is no image in it. Check the path.")
        own = {short: ids[row] for short, row in rows_by_short_id(source, ids).items()}
        if images and images.keys().isdisjoint(own):
            raise FairverifyError(
                f"{source}: its ids, like {quote(ids[0], 100)}, are not those of "
                f"{next(iter(sources))}, like {quote(next(iter(images.values())), 100)}. Embed "
                "the same photos, under the same ids."
            )
        images = own | images
    return images


def _groups_of(
    rows: Mapping[str, Sequence[str]], by: Sequence[str], names: Mapping[str, Mapping[str, str]]
) -> dict[str, str]:
    """From each file's values, under the names that the images' groups have."""
    if not rows:
        return {}
    columns = dict(zip(by, zip(*rows.values(), strict=True), strict=True))
    groups = labelled_images(list(rows), list(rows), columns, {}, names, []).classes(by)
    coded = zip(rows, groups.codes.tolist(), strict=True)
    return {name: groups.labels[code] for name, code in coded if code >= 0}


@dataclass(frozen=True, eq=False)
class Roster:
    images: Annotations  # in order of id
    short: list[str | None]  # for each image. None: only the labels know of it
    skipped: dict[str, str | None]  # the group of each file that is no photo, where it is known

    @classmethod
    def of(
        cls,
        sources: Mapping[str, Sequence[str]],
        labelling: Labelling,
        has_all_photos: bool,
        unembedded: Collection[str],
        skipped: Collection[str],
    ) -> "Roster":
        """From the ids that each source has, and the short ids of the photos that none has."""
        ids = _every_image(sources)
        top = top_folder(next(iter(sources.values())))
        ids |= {short: top + short for short in unembedded}
        rows: dict[str, list[str]] = {}
        if labelling.table:
            table = LabelTable(labelling.table, labelling, ids)
            found = table.label(has_all_photos, set(unembedded))
            rows = table.values_near(skipped) if skipped else {}
        else:
            found = label_by_folders(ids, labelling)
        found.warnings += folder_warnings(sources)
        # Ids that are numbers go by their value.
        found.images.sort(key=lambda own: (own.order.isdigit() * len(own.order), own.order))
        _, names, short, people, values = zip(*found.images, strict=True)
        columns = dict(zip(labelling.attributes, zip(*values, strict=True), strict=True))
        by, given = ({n: columns[n] for n in own} for own in (labelling.by, labelling.given))
        images = labelled_images(list(names), people, by, given, found.names, found.warnings)
        groups = images.groups_near(skipped) if skipped else {}
        return cls(images, list(short), groups | _groups_of(rows, labelling.by, found.names))

    def people(self, photos: Sequence[str]) -> dict[str, str]:
        """Who is in each of these photos, where the labels say."""
        known = dict(zip(self.short, self.images.subjects.tolist(), strict=True))
        named = zip(photos, short_ids(photos), strict=True)
        return {name: known[short] for name, short in named if short in known}

    def _entrant(self, embeddings: Embeddings, row_of: Mapping[str, int]) -> Entrant:
        return Entrant(embeddings, np.array([row_of.get(short or "", -1) for short in self.short]))

    def embedded(self, embeddings: Embeddings, photos: Sequence[str]) -> Entrant:
        """For a model that was given these photos, and has a vector for those that can be read."""
        short = dict(zip(photos, short_ids(photos), strict=True))
        return self._entrant(embeddings, {short[n]: row for row, n in enumerate(embeddings.ids)})

    def stored(self, embeddings: Embeddings) -> Entrant:
        found = self._entrant(embeddings, rows_by_short_id(embeddings.name, embeddings.ids))
        if (found.rows < 0).mean() > _MOST_ABSENT:
            absent = [self.images.ids[image] for image in np.flatnonzero(found.rows < 0)]
            raise FairverifyError(
                f"{embeddings.name}: it has no vector for {len(absent):,} of the "
                f"{len(self.short):,} images: {few_quoted(absent)}. If no face was found in "
                "them, give each a row of NaN, and they count as rejections. If they are not meant "
                "to count, take them out of the labels, the photos and the other systems."
            )
        return found

    def photos(self, files: Mapping[str, Path]) -> dict[str, Path]:
        """Each image's file, by its id, from those below a folder."""
        paths = dict(zip(short_ids(files), files.values(), strict=True))
        named = zip(self.images.ids, self.short, strict=True)
        return {name: paths[short] for name, short in named if short in paths}
