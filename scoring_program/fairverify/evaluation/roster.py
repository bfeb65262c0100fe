"""The images that `evaluate` counts: those of all its systems, each with its labels."""

import os
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..errors import FairverifyError, Notice, count, few_quoted, quote
from ..faces.photo_set import PhotoSet
from ..io.annotations import Annotations
from ..io.embeddings import CONVERT, Embeddings
from ..io.ids import without_suffix
from ..io.npz import holds_vectors
from ..io.text import tidy
from ..labels.image_ids import (
    as_path,
    groups_near,
    match_images,
    short_ids,
    top_folder,
    top_warnings,
    unmatched,
)
from ..labels.labelling import Labelled, label_images
from ..labels.table import Labelling, LabelTable, at_rows
from ..metrics.arrays import Array
from ..scoring.submission import Submission
from .entrants import Entrant, labelled_images

_MOST_ABSENT = 0.2  # where more images have no vector, the ids are likelier to be at fault
_TABLES = (".csv", ".tsv", ".txt", ".npy", ".parquet", ".h5", ".hdf5")


def _is_stored(system: str) -> bool:
    if (suffix := Path(system).suffix.lower()) in (".npz", ".zip"):
        return True
    if suffix in _TABLES or holds_vectors(Path(system)):
        raise FairverifyError(
            f"{system} is not an .npz of embeddings. Does it hold vectors? {CONVERT} For scores "
            "of listed pairs, use `fairverify score` or `fairverify compare`."
        )
    return False


def _with_unreadable(stored: Embeddings) -> dict[str, list[str]]:
    """`embed` lists the photos that it could not read, so they count without their folder."""
    if not (isinstance(listed := stored.about.get("unreadable"), list) and listed):
        return {}
    top, depths = top_folder(stored.ids), {name.count("/") for name in stored.ids}
    lost = {without_suffix(as_path(tidy(str(name)))) for name in listed}
    lost -= set(map(without_suffix, stored.ids))
    # A stray file at another depth is nobody's photo. The finding still counts it as unread.
    photos = sorted(name for name in lost if name.startswith(top) and name.count("/") in depths)
    return {f"{stored.name}'s photos": stored.ids + photos}


def open_systems(systems: Sequence[str], has_photos: bool) -> dict[str, Embeddings | str]:
    """By name: each one's stored vectors, or else the model that is to make them."""
    models = [system for system in systems if not _is_stored(system)]
    if models and not has_photos:
        raise FairverifyError(
            f"{models[0]} is not an .npz of embeddings. If it is a model, give its photos with "
            f"--images. Does it hold vectors? {CONVERT}"
        )
    opened = (system if system in models else Embeddings.load(system) for system in systems)
    return dict(zip(system_names(systems), opened, strict=True))


def system_names(submissions: Sequence[Submission]) -> list[str]:
    """The shortest names that tell some submissions apart."""
    paths = [
        Path(given) if isinstance(given, str | os.PathLike) else Path(f"System {number}")
        for number, given in enumerate(submissions, 1)
    ]
    for names in (
        [path.resolve().stem for path in paths],
        [path.resolve().parent.name for path in paths],
        list(map(str, paths)),
    ):
        if len(set(names)) == len(paths):
            return names
    return [f"{path.stem} ({number})" for number, path in enumerate(paths, 1)]


def _every_image(sources: Mapping[str, Sequence[str]]) -> tuple[list[str], dict[str, list[int]]]:
    """Their ids; and where each source has each of those that are known by its turn, or -1."""
    images, rows = list[str](), dict[str, list[int]]()
    for source, ids in sources.items():
        if not ids:
            raise FairverifyError(f"{source}: there is no image in it. Check the path.")
        if len(times := Counter(short := short_ids(ids))) < len(ids):
            twice = {stem: name for stem, name in zip(short, ids, strict=True) if times[stem] > 1}
            raise FairverifyError(
                f"{source}: {count(len(twice), 'id')} repeated, perhaps with another extension: "
                f"{few_quoted(twice.values())}. Keep one for each image."
            )
        match = match_images(images, ids, any_top=True)
        if images and (not match.size or match.is_ambiguous):
            raise FairverifyError(
                f"{source} has none of the images of {next(iter(sources))} for certain. Its ids "
                f"are like {quote(ids[0], 100)}, and those like {quote(images[0], 100)}. Embed the "
                "same photos, under the same ids."
            )
        added = unmatched(images, ids, known := match.rows.tolist())
        rows[source] = known + list(added)
        images += added.values()
    return images, rows


def _skipped_groups(
    images: Annotations, tables: Sequence[LabelTable], files: Collection[str]
) -> dict[str, str | None]:
    """A row of the table may name a folder, or a file, that gave no image."""
    if not files:
        return {}
    known = list(zip(images.ids, images.group_names(), strict=True))
    for table in (table for table in tables if set(table.labelling.by) <= set(table.attributes)):
        by = {name: table.attributes[name].tolist() for name in table.labelling.by}
        rows = labelled_images(table.keys, table.keys, by, {}, table.names, [])
        known += zip(table.keys, rows.group_names(), strict=True)
    return groups_near(known, files)


def _in_order(labelled: Labelled) -> Array:
    """The images whose people are known, in order of id. Ids that are numbers go by their value.

    The order decides which image is enrolled, so a change to it changes users' figures.
    """
    kept, table = np.flatnonzero(list(map(bool, labelled.people))), labelled.table
    names = at_rows(short_ids(labelled.ids), kept)
    if table and table.join.by_image and ((rows := table.join.rows[kept]) >= 0).all():
        names = list(map(without_suffix, at_rows(table.keys, rows)))
        if names != list(map(without_suffix, at_rows(labelled.ids, kept))):
            names = at_rows(short_ids(table.keys), rows)
    ranks = [(name.isdigit() * len(name), name) for name in names]
    return kept[sorted(range(len(kept)), key=ranks.__getitem__)]


def _entrant(embeddings: Embeddings, rows: Array, ids: list[str]) -> Entrant:
    if (rows < 0).mean() > _MOST_ABSENT:
        absent = at_rows(ids, np.flatnonzero(rows < 0))
        raise FairverifyError(
            f"{embeddings.name}: it has no vector for {len(absent):,} of the {len(rows):,} "
            f"images: {few_quoted(absent)}. If no face was found in them, give each a row of NaN, "
            "and they count as rejections. If they are not meant to count, take them out of the "
            "labels, the photos and the other systems."
        )
    return Entrant(embeddings, rows)


@dataclass(frozen=True, eq=False)
class Roster:
    images: Annotations
    stored: dict[str, Entrant]  # the systems that came as vectors
    photos: PhotoSet | None  # with the group of each file that was skipped
    photo_ids: list[str]  # each image's id among the photos, or a blank

    @classmethod
    def of(
        cls, systems: Mapping[str, Embeddings | str], photos: PhotoSet | None, labelling: Labelling
    ) -> "Roster":
        """An image that only the table lists has failed, unless a model was given every photo."""
        if not labelling.by:
            raise FairverifyError("Name a column in --by.")
        stored = {name: one for name, one in systems.items() if isinstance(one, Embeddings)}
        has_models = len(stored) < len(systems)
        files = {str(photos.folder): list(photos.paths)} if photos else {}
        sources = {vectors.name: vectors.ids for vectors in stored.values()}
        if photos and has_models:
            sources, labelling = files | sources, replace(labelling, root=photos.folder)
        # Many pipelines skip a photo with no face, and it must count.
        for vectors in () if photos else stored.values():
            files |= _with_unreadable(vectors)
        ids, rows = _every_image(sources | files)
        unembedded = set(ids[max(len(rows[source]) for source in sources) :])
        labelled = label_images(ids, labelling, adds_rows=not has_models, need_rows=unembedded)
        tables, size, kept = labelled.tables, len(labelled.ids), _in_order(labelled)
        warnings = labelled.warnings + top_warnings(sources)
        for table in (table for table in tables if len(table.unused)):
            unused = at_rows(table.keys, table.unused)
            text = f"no image was found for {count(len(unused), 'row')}, left out of every figure"
            warnings.append(Notice("unused-rows", f"{table.path}: {text}: {few_quoted(unused)}."))
        by, given = (
            {name: at_rows(labelled.values[name], kept) for name in role}
            for role in (labelling.by, labelling.given)
        )
        ids, people = at_rows(labelled.ids, kept), at_rows(labelled.people, kept)
        images = labelled_images(ids, people, by, given, labelled.names, warnings)
        places = {name: np.array(at + [-1] * (size - len(at)))[kept] for name, at in rows.items()}
        entrants = {name: _entrant(one, places[one.name], ids) for name, one in stored.items()}
        if not photos:
            return cls(images, entrants, None, [])
        photos = replace(photos, skipped=_skipped_groups(images, tables, photos.skipped))
        photo_ids = at_rows(list(photos.paths), places[str(photos.folder)])
        return cls(images, entrants, photos, photo_ids)
