"""A folder for each person, at any depth, and a table that labels people or single images."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from ..errors import FairverifyError, Notice, count, few_quoted
from ..io.annotations import BANDS, PERSON
from ..io.local.user_table import UserTable
from ..io.outputs import atomic_folder, check_empty
from ..io.protocol import Protocol
from ..labels.labelling import Labelled, join_tables, label_images, left_out, no_row_warnings
from ..labels.namesakes import shortest, with_several
from ..labels.photos import list_folder, skipped_warnings
from ..labels.table import Labelling, LabelTable, at_rows
from .annotating import write_annotations
from .layouts import agedb
from .results import Account, ImportedPhotos, ReadAs


def _is_agedb(photos: list[str], given: Labelling, layout: str | None) -> bool:
    """A table that names the people outranks the photos' names."""
    if layout == agedb.NAME and (given.person or given.depth):
        raise FairverifyError("AgeDB's names give the people. Give no --person or --person-depth.")
    if layout:
        return layout == agedb.NAME
    if given.person or given.depth or not agedb.fits(photos):
        return False
    return not any(UserTable(path, headers=[[PERSON]]).titled(PERSON) for path in given.tables)


def _from_names(source: Path, photos: list[str], labelling: Labelling) -> Labelled:
    named = {photo: labels for photo in photos if (labels := agedb.read_name(photo))}
    if not named:
        raise FairverifyError(
            f"{source}: no image in it is named like {agedb.FORM}. Leave out --format."
        )
    people, *columns = map(list, zip(*named.values(), strict=True))
    values = dict(zip(agedb.Named._fields[1:], columns, strict=True))
    for name in labelling.attributes:
        if (title := BANDS.sub("", name).lower()) in values:
            values[name] = labelling.classes(name, values.pop(title))
    sources = dict.fromkeys(values, "each name")
    warnings, tables = list[Notice](), list[LabelTable]()
    if lost := [photo for photo in photos if photo not in named]:
        warnings.append(left_out(lost, f"not named like {agedb.FORM}"))
    if labelling.table:
        joined = join_tables(list(named), labelling, {"name": people}, optional=values)
        if not joined.values:
            raise FairverifyError(
                f"{labelling.table} gives no column that you named. Leave it out."
            )
        values, sources, tables = values | joined.values, sources | joined.sources, [*joined.tables]
        unlabelled = at_rows(list(named), (joined.rows < 0).nonzero()[0])
        warnings += joined.warnings + no_row_warnings(joined, unlabelled, "image")
    if absent := [name for name in labelling.attributes if name not in values]:
        raise FairverifyError(
            f"AgeDB's names give {few_quoted(values)}, and not {absent[0]!r}. Give a table of "
            "people that has it with --labels."
        )
    if twice := with_several((labels.person, labels.gender) for labels in named.values()):
        text = "These names occur with both genders, and each counts as one person: "
        text += f"{few_quoted(twice)}. Their photos may be there twice."
        warnings.append(Notice("person-in-several-groups", text))
    return Labelled(list(named), people, values, sources, None, warnings, tables)


def import_folder(source: Path, given: Labelling, layout: str | None, out: Path) -> ImportedPhotos:
    check_empty(out)
    listing = list_folder(source).without([*given.tables, out])
    photos = list(listing.photos)
    is_agedb = _is_agedb(photos, given, layout)
    if not (is_agedb or (given.table and photos) or "/" in "".join(photos)):
        raise FairverifyError(
            f"{source}: no folder of images. Keep one for each person there, or give --labels with "
            f"a row for each image and a column {PERSON}."
        )
    labelling = replace(given, by=given.by or ["gender" if is_agedb else "group"], root=source)
    if is_agedb:
        labelled, why = _from_names(source, photos, labelling), f"not named like {agedb.FORM}"
        person = "each name"
    else:
        labelled = label_images(photos, labelling)
        why = "no person's folder or row" if given.table else "in no person's folder"
        told = " and ".join(
            f"{given.person or PERSON} of {t.path}" for t in labelled.tables if t.people
        )
        person = f"the folders at depth {labelled.depth}" if labelled.depth else told
    keys, layout, table = [], agedb.NAME if is_agedb else None, None
    for table in labelled.tables:
        unused = len(table.unused)
        aside = f" ({count(unused, 'row')} of it matched nothing)" if unused else ""
        keys.append(f"{table.key} of {table.path}{aside}")
    protocol = Protocol(tuple(labelling.by), tuple(given.given), names=labelled.names)
    more = [name for name in labelled.values if name not in protocol.attributes]
    people = shortest(labelled.people) if labelled.depth else labelled.people
    columns = (labelled.values[name] for name in (*protocol.attributes, *more))
    rows = [row for row in zip(labelled.ids, people, *columns, strict=True) if row[1]]
    with atomic_folder(out) as draft:
        census, warnings = write_annotations(draft / "annotations.csv", rows, protocol, table, more)
    warnings += listing.warnings + skipped_warnings(dict.fromkeys(listing.skipped))
    return ImportedPhotos(
        str(out / "annotations.csv"),
        str(source),
        census,
        warnings + labelled.warnings,
        protocol.protected,
        protocol.legitimate,
        Account.of(len(rows), listing.left_out + Counter({why: len(photos) - len(rows)}), "file"),
        ReadAs(
            format=layout, person=person, key="; ".join(keys) or None, attributes=labelled.sources
        ),
    )
