"""From a list of pairs, with or without scores, to a reference and predictions."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from ..errors import FairverifyError, FaultyReferenceError, count, few_quoted, quote
from ..inputs.headers import ids_layout
from ..inputs.protocol import Protocol
from ..inputs.reference import Reference
from ..inputs.tables import open_table
from ..kit.outputs import atomic_folder, check_empty, write_csv
from ..kit.pair_files import FOLD, PAIR_COLUMNS, PREDICTIONS, write_pairs
from ..kit.paths import IMAGES, PAIRS, POOLING
from ..kit.photos import list_photos, without_suffix
from ..metric.arrays import Array
from ..metric.placements import Placements
from ..results.common import PerSide
from ..results.datasets import ImportedList
from .labels import LabelTable, read_labels, write_annotations
from .layouts import Hints
from .lists import PairList, add_labels, add_scores, read_lists
from .people import Identities, Samples, find_people


@dataclass(frozen=True)
class Sources:
    lists: Sequence[Path]
    hints: Hints
    subjects: Path | None = None
    key: str | None = None
    labels: Path | None = None
    scores: Sequence[Path] = ()
    samples: Path | None = None
    person_depth: int | None = None
    templates: Path | None = None
    images: Path | None = None


def _plain_table(path: Path, names: Sequence[str]) -> pd.DataFrame:
    """Columns of ids, under these names or with no header."""
    table = open_table(path, names, layout=ids_layout(names)).read()
    return pd.DataFrame({name: table.ids(name).tolist() for name in names}, dtype=object)


def _owners(path: Path) -> dict[str, str]:
    rows = _plain_table(path, ["TEMPLATE_ID", "SUBJECT_ID"]).drop_duplicates()
    if len(twice := rows.TEMPLATE_ID[rows.TEMPLATE_ID.duplicated()]):
        raise FairverifyError(f"{path}: {quote(twice.iloc[0])} has two people. Keep one.")
    return dict(zip(rows.TEMPLATE_ID, rows.SUBJECT_ID, strict=True))


def _photo_ids(names: Sequence[str], folder: Path) -> Array:
    """Each name's id as `embed` will write it for this folder, or "" where there is no photo."""
    by_file: dict[str, list[str]] = {}
    for photo in dict.fromkeys(map(without_suffix, list_photos(folder))):
        by_file.setdefault(photo.rpartition("/")[2], []).append(photo)
    found = []
    for name in map(without_suffix, names):
        same = by_file.get(name.rpartition("/")[2], [])
        fits = (
            [name]
            if name in same
            else [p for p in same if p.endswith(f"/{name}") or name.endswith(f"/{p}")]
        )
        if len(fits) > 1:
            raise FairverifyError(
                f"{folder}: {' and '.join(fits[:2])} could both be {quote(name)}. Keep one."
            )
        found.append(fits[0] if fits else "")
    return np.array(found, object)


def _attribute(name: str, pairs: PairList, samples: Samples) -> Array | None:
    """A value for each sample, if the list itself has them."""
    source = pairs.aliases.get(name.lower(), name.lower())
    if f"{name}:a" in pairs.rows:
        given = pairs.both(name)
    elif source == "folder":
        given = np.array([sample.partition("/")[0] for sample in pairs.both()], object)
    elif source == "file":
        given = np.tile(pairs.rows.file.map(lambda file: Path(file).stem).to_numpy(object), 2)
    else:
        return None
    codes, values = np.append(samples.first, samples.second), np.empty(len(samples.names), object)
    values[codes] = given
    if len(clashes := np.unique(np.flatnonzero(values[codes] != given) % len(pairs.rows))):
        pairs.refuse(clashes, f"a sample has another {name} than elsewhere", "Give it one.")
    return values


def _annotations(
    pairs: PairList,
    samples: Samples,
    people: Identities,
    labels: LabelTable | None,
    protocol: Protocol,
) -> tuple[list[Array], list[str]]:
    """Each attribute's value for each sample, from the table of subjects or else from the list."""
    columns, warnings = [], list(labels.warnings if labels else ())
    for name in protocol.attributes:
        if labels and name in labels.attributes:
            place = labels.attributes.index(name)
            values = [labels.rows[key][place] if key in labels.rows else "" for key in people.keys]
            columns.append(np.array(values, object))
        elif (own := _attribute(name, pairs, samples)) is not None:
            columns.append(own)
        else:
            raise FairverifyError(
                f"Neither {pairs.rows.file.iloc[0]} nor {labels.path if labels else 'a table'} has "
                f"{quote(name)}. Give a table of people that has it with --subjects. `folder` "
                "stands for the first part of each path, and `file` for the list's name."
            )
    if labels and labels.attributes:
        lost = sorted(
            {p for p, key in zip(people.names, people.keys, strict=True) if key not in labels.rows}
        )
        if not any(key in labels.rows for key in people.keys):
            raise FairverifyError(
                f"{labels.path}: no row for anyone, such as "
                f"{few_quoted(lost)}. "
                "Name its column of people with --key."
            )
        if lost:
            warnings.append(
                f"{labels.path} has no row for {count(len(lost), 'person', 'people')}, who count "
                f"in accuracy but are in no group: {few_quoted(lost)}."
            )
    return columns, warnings


def _members(path: Path, samples: Samples) -> pd.DataFrame:
    members = _plain_table(path, ["IMAGE", "TEMPLATE_ID", "MEDIA"])
    if lost := sorted(set(samples.names) - set(members.TEMPLATE_ID)):
        raise FairverifyError(
            f"{path}: no image for the templates {few_quoted(lost)}. Give "
            "the file of image, template and media that belongs to this list."
        )
    return members[members.TEMPLATE_ID.isin(samples.names)]


def _system_files(out: Path, names: Sequence[str]) -> dict[str, Path]:
    if len(names) == 1:
        return {names[0]: out / PREDICTIONS}
    stems = [re.sub(r"[^\w-]+", "_", name).strip("_")[:80] or "score" for name in names]
    if len({stem.casefold() for stem in stems}) < len(stems):
        stems = [f"{number}_{stem}" for number, stem in enumerate(stems, 1)]
    return {
        name: out / "predictions" / f"{stem}.csv" for name, stem in zip(names, stems, strict=True)
    }


def _read(sources: Sources, protocol: Protocol, scored: bool) -> PairList:
    hints = sources.hints if scored else replace(sources.hints, scores=())
    pairs = read_lists(sources.lists, hints, protocol.attributes)
    if sources.labels:
        add_labels(pairs, sources.labels)
    add_scores(pairs, sources.scores, bool(hints.distances))
    if scored and not pairs.systems:
        raise FairverifyError(
            f"{sources.lists[0]} has no scores (it was read as: {pairs.layout}). Name their column "
            "with --score or their file with --scores, or use `fairverify import pairs`."
        )
    return pairs


def import_list(sources: Sources, protocol: Protocol, out: Path, scored: bool) -> ImportedList:
    check_empty(out)
    pairs = _read(sources, protocol, scored)
    if not protocol.protected:
        if sources.subjects or protocol.legitimate:
            raise FairverifyError("Say which columns define the groups, with --protected.")
        protocol = replace(protocol, protected=(pairs.group,) if pairs.group else ())
    samples = Samples.of(pairs)
    labels = None
    if sources.subjects:
        own = [name for name in protocol.attributes if _attribute(name, pairs, samples) is not None]
        labels = read_labels(sources.subjects, sources.key, protocol, optional=own)
    owners = _owners(sources.samples) if sources.samples else None
    people = find_people(
        pairs, samples, labels.rows if labels else (), owners, sources.person_depth
    )
    columns, warnings = _annotations(pairs, samples, people, labels, protocol)
    unknown = {"people": not people.are_known, "groups": not protocol.protected}
    protocol = replace(protocol, unknown=tuple(what for what, is_so in unknown.items() if is_so))
    members = _members(sources.templates, samples) if sources.templates else None
    ids, has_photo = samples.names, np.ones(len(samples.names), bool)
    if sources.images and members is not None:
        members = members.assign(IMAGE=_photo_ids(members.IMAGE.tolist(), sources.images))
        if lost := int((members.IMAGE == "").sum()):
            warnings.append(f"{count(lost, 'image')} of the templates are not in {sources.images}.")
        members = members[members.IMAGE != ""]
        has_photo = pd.Index(ids).isin(members.TEMPLATE_ID)
    elif sources.images:
        ids = _photo_ids(ids.tolist(), sources.images)
        has_photo = ids != ""
    kept = has_photo[samples.first] & has_photo[samples.second]
    positive = people.names[samples.first] == people.names[samples.second]
    absent = PerSide(int((positive & ~kept).sum()), int((~positive & ~kept).sum()))
    if not kept.all():
        names = samples.names[~has_photo]
        text = (
            f"{absent.positive:,} positive and {absent.negative:,} negative pairs, of "
            f"{len(kept):,}, have a photo that is not in {sources.images}: "
            f"{few_quoted(names)}."
        )
        if not kept.any():
            raise FairverifyError(f"{text} Give the benchmark's own folder of photos.")
        warnings.append(f"{text} They are left out, so figures will differ from published ones.")
    rows, first, second = pairs.rows[kept], samples.first[kept], samples.second[kept]
    used = np.union1d(first, second)
    used = used[np.argsort(ids[used], kind="stable")]
    with atomic_folder(out) as draft:
        folder = draft / "reference"
        table = np.column_stack([ids, people.names, *columns])[used].tolist()
        census, doubts = write_annotations(folder / IMAGES, table, protocol, quiet=labels)
        folds = {FOLD: rows.fold} if "fold" in rows else {}
        write_csv(
            folder / PAIRS,
            [*PAIR_COLUMNS, *folds],
            zip(ids[first], ids[second], *folds.values(), strict=True),
        )
        if members is not None:
            members = members[members.TEMPLATE_ID.isin(ids[used])]
            write_csv(folder / POOLING, list(members), members.itertuples(index=False))
        try:
            reference = Reference.load(folder)
        except FaultyReferenceError as problem:
            raise FairverifyError(
                str(problem).replace(str(folder), str(sources.lists[0]))
            ) from None
        for name, path in _system_files(draft, pairs.systems).items():
            scores = rows[f"score:{name}"].to_numpy(float)
            write_pairs(path, reference.template, scores)
            if Placements.of(positive[kept], scores).auc() < 0.5:
                fix = "leave out" if sources.hints.distances else "import again with"
                warnings.append(
                    f"{quote(name)} is lower for the same person than for strangers, so every "
                    f"figure will be upside down. If that is its way, {fix} --distances."
                )
    systems = {name: str(path) for name, path in _system_files(out, pairs.systems).items()}
    return ImportedList(
        reference=str(out / "reference"),
        predictions=next(iter(systems.values()), None),
        systems=systems or None,
        layout=pairs.layout,
        people_from=people.how,
        unknown=protocol.unknown,
        pairs=len(rows),
        folds=0 if reference.folds is None else len(np.unique(reference.folds)),
        absent_pairs=absent,
        census=census,
        warnings=[*pairs.warnings, *warnings, *doubts, *reference.limits],
    )
