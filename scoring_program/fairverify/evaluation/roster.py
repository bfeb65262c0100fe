"""The images that `evaluate` counts: those of all its systems, each with its labels."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..errors import FairverifyError, Notice, count, few_quoted, quote
from ..io.annotations import Annotations
from ..io.embeddings import Embeddings
from ..labels.image_ids import groups_near, match_images, short_ids, top_warnings, unmatched
from ..labels.labelling import label_images
from ..labels.table import Labelling, LabelTable, at_rows
from ..metrics.arrays import Array
from .entrants import Entrant, labelled_images

_MOST_ABSENT = 0.2  # where more images have no vector, the ids are likelier to be at fault


def _rows_in(source: str, ids: Sequence[str], images: Sequence[str], first: str) -> list[int]:
    """Where a source has each of the images that are known so far, or -1."""
    if not ids:
        raise FairverifyError(f"{source}: there is no image in it. Check the path.")
    if len(times := Counter(short := short_ids(ids))) < len(ids):
        twice = {stem: name for stem, name in zip(short, ids, strict=True) if times[stem] > 1}
        raise FairverifyError(
            f"{source}: {count(len(twice), 'id')} repeated, perhaps with another extension: "
            f"{few_quoted(twice.values())}. Keep one for each image."
        )
    if not images:
        return []
    match = match_images(images, ids, any_top=True)
    if not match.size or match.is_ambiguous:
        raise FairverifyError(
            f"{source} has none of the images of {first} for certain. Its ids are like "
            f"{quote(ids[0], 100)}, and those like {quote(images[0], 100)}. Embed the same photos, "
            "under the same ids."
        )
    return match.rows.tolist()


def _skipped_groups(
    images: Annotations, table: LabelTable | None, files: Collection[str]
) -> dict[str, str | None]:
    """A row of the table may name a folder, or a file, that gave no image."""
    known = list(zip(images.ids, images.group_names(), strict=True)) if files else []
    if files and table:
        keys, values = table.keys, table.values(np.arange(len(table.keys)))
        by = {name: values[name] for name in table.labelling.by}
        rows = labelled_images(keys, keys, by, {}, table.names, [])
        known += zip(keys, rows.group_names(), strict=True)
    return groups_near(known, files)


@dataclass(frozen=True, eq=False)
class Roster:
    images: Annotations  # in order of id
    rows: dict[tuple[str, ...], Array]  # by a source's ids: each image's place among them, or -1
    skipped: dict[str, str | None]  # the group of each file that is no photo, where it is known

    @classmethod
    def of(
        cls,
        sources: Mapping[str, Sequence[str]],
        labelling: Labelling,
        has_all_photos: bool,
        others: Mapping[str, Sequence[str]],
        skipped: Collection[str],
    ) -> "Roster":
        """From the ids of the `sources` that give vectors, and of `others` that only know photos.

        An image that only the table lists has failed, unless there is surely no such photo.
        """
        if not labelling.by:
            raise FairverifyError("Name a column in --by.")
        ids, rows = list[str](), dict[tuple[str, ...], list[int]]()
        for source, listed in (*sources.items(), *others.items()):
            known = _rows_in(source, listed, ids, next(iter(sources)))
            added = unmatched(ids, listed, known)
            rows.setdefault(tuple(listed), known + list(added))
            ids += added.values()
        unembedded = set(ids[max(len(rows[tuple(listed)]) for listed in sources.values()) :])
        labelled = label_images(ids, labelling, adds_rows=not has_all_photos, need_rows=unembedded)
        table, names, warnings = labelled.table, labelled.ids, list(labelled.warnings)
        if table and len(names) == len(ids) and (unused := at_rows(table.keys, table.unused)):
            text = f"no image was found for {count(len(unused), 'row')}, left out of every figure"
            warnings.append(Notice("unused-rows", f"{table.path}: {text}: {few_quoted(unused)}."))
        kept = np.flatnonzero(list(map(bool, labelled.people)))
        order = at_rows(names, kept)
        if table and table.join.by_image and (labelled.rows[kept] >= 0).all():
            order = at_rows(table.keys, labelled.rows[kept])
        # Ids that are numbers go by their value.
        ranks = [(short.isdigit() * len(short), short) for short in short_ids(order)]
        kept = kept[sorted(range(len(kept)), key=ranks.__getitem__)]
        by, given = (
            {name: at_rows(labelled.values[name], kept) for name in role}
            for role in (labelling.by, labelling.given)
        )
        images = labelled_images(
            at_rows(names, kept),
            at_rows(labelled.people, kept),
            by,
            given,
            table.names if table else {},
            warnings + top_warnings(sources),
        )
        places = {
            key: np.array(at + [-1] * (len(names) - len(at)))[kept] for key, at in rows.items()
        }
        return cls(images, places, _skipped_groups(images, table, skipped))

    @property
    def short(self) -> list[str]:  # until api.py counts `images.ids`
        return self.images.ids

    def _names(self, ids: Sequence[str]) -> list[str]:
        """What a source calls each image, or a blank."""
        return at_rows(ids, self.rows[tuple(ids)]) if ids else []

    def people(self, photos: Sequence[str]) -> dict[str, str]:
        """Who is in each of these photos, where the labels say."""
        named = zip(self._names(photos), self.images.subjects.tolist(), strict=True)
        return {name: person for name, person in named if name}

    def embedded(self, embeddings: Embeddings, photos: Sequence[str]) -> Entrant:
        """For a model that was given these photos, and has a vector for those that can be read."""
        row_of = {name: row for row, name in enumerate(embeddings.ids)}
        rows = [row_of.get(name, -1) for name in self._names(photos)]
        return Entrant(embeddings, np.array(rows))

    def stored(self, embeddings: Embeddings) -> Entrant:
        rows = self.rows[tuple(embeddings.ids)]
        if (rows < 0).mean() > _MOST_ABSENT:
            absent = at_rows(self.images.ids, np.flatnonzero(rows < 0))
            raise FairverifyError(
                f"{embeddings.name}: it has no vector for {len(absent):,} of the "
                f"{len(rows):,} images: {few_quoted(absent)}. If no face was found in "
                "them, give each a row of NaN, and they count as rejections. If they are not meant "
                "to count, take them out of the labels, the photos and the other systems."
            )
        return Entrant(embeddings, rows)

    def photos(self, files: Mapping[str, Path]) -> dict[str, Path]:
        """Each image's file, by its id, from those below a folder."""
        named = zip(self.images.ids, self._names(list(files)), strict=False)
        return {image: files[name] for image, name in named if name}
