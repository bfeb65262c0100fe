"""A folder for each person, at any depth, and a table that labels people or single images."""

from collections import Counter
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..errors import FairverifyError, count, few_quoted, quote
from ..io.outputs import atomic_folder, check_empty
from ..io.photos import list_folder, skipped_warnings
from ..io.protocol import Protocol
from ..io.tables import read_bytes
from ..labels.namesakes import (
    go_together,
    homes,
    namesake_warnings,
    require_people_last,
    shortest,
    with_several,
)
from ..labels.tables import PERSON, LabelTable, read_labels, write_annotations
from .layouts import agedb
from .results import Account, ImportedPhotos, ReadAs
from .sheet import Sheet


@dataclass(frozen=True)
class Arrangement:
    """What the user says about a folder."""

    table: Path | None = None
    key: str | None = None
    person: str | None = None
    per: str | None = None
    depth: int | None = None
    format: str | None = None


@dataclass
class _Labelled:
    photos: list[str]
    people: list[str]
    values: dict[str, list[str]]  # a column for each attribute
    read_as: ReadAs
    table: LabelTable | None = None
    warnings: list[str] = field(default_factory=list)


def _folders(photos: Sequence[str], depth: int) -> list[str]:
    return ["/".join(name.split("/")[:-1][:depth]) for name in photos]


def _by_folder(photos: Sequence[str], depth: int) -> list[list[str]]:
    folders = _folders(photos, depth)
    return [folders, [folder.rpartition("/")[2] for folder in folders]]


def _by_image(photos: Sequence[str]) -> list[list[str]]:
    files = [name.rpartition("/")[2] for name in photos]
    return [
        list(own)
        for names in (photos, files)
        for own in (names, (n.rpartition(".")[0] for n in names))
    ]


def _keys(spellings: Sequence[Sequence[str]], known: Collection[str]) -> list[str | None]:
    return [
        next((key for key in own if key in known), None) for own in zip(*spellings, strict=True)
    ]


def _people(found: _Labelled, depth: int, protocol: Protocol) -> _Labelled:
    roles, folders = (protocol.protected, protocol.legitimate), _folders(found.photos, depth)
    people = homes(folders, *([found.values[n] for n in own] for own in roles))
    return replace(
        found,
        people=shortest(people),
        read_as=replace(found.read_as, person=f"the folders at depth {depth}"),
        warnings=found.warnings
        + namesake_warnings(folders, people, f"a column {PERSON} of --labels"),
    )


def _from_folders(
    source: Path, photos: list[str], depth: int | None, protocol: Protocol
) -> _Labelled:
    """The folders above each person's give the attributes, in their order."""
    names = protocol.attributes
    width, form = len(names), f"{'/'.join(names)}/person/image"
    if not depth and (deep := next((name for name in photos if name.count("/") > width + 1), None)):
        raise FairverifyError(
            f"{source}: {quote(deep, 100)} lies deeper than {form}, so it is unclear which folder "
            "is the person. Name each folder above the person's with --protected or --legitimate, "
            "or give --person-depth."
        )
    is_told, depth = bool(depth), depth or width + 1
    if shallow := [
        name
        for name in photos
        if name.count("/") < max(depth, width + 1) or depth <= len(protocol.protected)
    ]:
        raise FairverifyError(
            f"{source}: {quote(shallow[0])} is not like {form}. Arrange the folders so, or give a "
            "table with --labels."
        )
    # Where too few folders lie above the person's, the last attributes lie below it.
    levels = [
        at for at in range(max(depth - 1 - width, 0), max(depth, width + 1)) if at != depth - 1
    ]
    places = dict(zip(names, levels, strict=True))
    values = {name: [photo.split("/")[at] for photo in photos] for name, at in places.items()}
    read_as = ReadAs(attributes={n: f"the folders at depth {at + 1}" for n, at in places.items()})
    if not is_told:
        columns = [*values.values(), _by_folder(photos, depth)[1]]
        require_people_last(
            form, columns, len(protocol.protected), f"give --person-depth {depth - 1}"
        )
    return _people(_Labelled(photos, [], values, read_as), depth, protocol)


def _depth_of_people(found: _Labelled, protocol: Protocol) -> int:
    """Rows of images do not show it. It is the first folder that varies, and is no attribute."""
    photos, protected = found.photos, [found.values[name] for name in protocol.protected]
    groups = [own if any(own) else () for own in zip(*protected, strict=True)]
    columns: list[Sequence[Hashable]] = [groups, *found.values.values(), [True] * len(photos)]
    depth, last = 1, min(name.count("/") for name in photos)
    while depth < last and any(go_together(_by_folder(photos, depth)[1], own) for own in columns):
        depth += 1
    if deep := next((name for name in photos if name.count("/") > depth), None):
        folders = [(a, b) for a, b in zip(_folders(photos, depth), groups, strict=True) if b]
        if len(set(folders)) > 1.1 * len(dict(folders)):  # few people are labelled in two ways
            options = (
                f"--person-depth {n} for {quote(own)}"
                for n, own in enumerate(deep.split("/")[:-1], 1)
            )
            raise FairverifyError(
                f"Nothing shows who is in {quote(deep, 100)}. Give {' or '.join(options)}."
            )
        found.warnings.append(
            f"{quote(deep)} is taken to show the person {quote(deep.split('/')[depth - 1])}. If "
            "people's folders lie at another depth, give it with --person-depth."
        )
    return depth


def _rows(
    photos: list[str], table: LabelTable, depths: Sequence[int], per: str | None
) -> tuple[int | None, list[str | None]]:
    """The depth of the people's folders if the table shows it, and each photo's row."""
    by_depth = {depth: _keys(_by_folder(photos, depth), table.rows) for depth in depths}
    sizes = {depth: len(set(keys) - {None}) for depth, keys in by_depth.items()}
    depth = max(sizes, key=sizes.__getitem__)
    by_person, by_image = by_depth[depth], _keys(_by_image(photos), table.rows)
    if not per and any(by_person) and any(by_image) and by_person != by_image:
        raise FairverifyError(
            f"{table.path}: its ids fit both people's folders and images' names. Say what a row "
            "describes, with --per person or --per image."
        )
    if (per or ("person" if any(by_person) else "image")) == "image":
        return None, by_image
    if rivals := [
        n for n in depths if 2 * sizes[n] > sizes[depth] and not go_together(by_depth[n], by_person)
    ]:
        raise FairverifyError(
            f"{table.path}: its ids fit the folders at two depths. Give --person-depth {depth} or "
            f"--person-depth {rivals[0]}."
        )
    return depth, by_person


def _labelled(photos: list[str], keys: list[str | None], table: LabelTable) -> _Labelled:
    if not any(keys):
        raise FairverifyError(
            f"{table.path}: no row names a person or an image, such as {quote(photos[0], 100)}. "
            f"Its column {quote(table.key)} has {few_quoted(table.rows)}. Write the names of the "
            "people's folders or of the images there, or name another column with --key."
        )
    values = {
        n: [table.rows[key][at] if key else "" for key in keys]
        for at, n in enumerate(table.attributes)
    }
    read_as = ReadAs(
        key=f"{table.key} of {table.path}", attributes=dict.fromkeys(values, str(table.path))
    )
    found = _Labelled(photos, [], values, read_as, table, list(table.warnings))
    if unlabelled := [name for name, key in zip(photos, keys, strict=True) if not key]:
        found.warnings.append(
            f"{table.path} has no row for {count(len(unlabelled), 'image')}, which are in no "
            f"group: {few_quoted(unlabelled)}."
        )
    if unused := sorted(table.rows.keys() - set(keys)):
        found.read_as = replace(
            read_as, key=f"{read_as.key} ({count(len(unused), 'row')} of it matched nothing)"
        )
    return found


def _from_table(
    source: Path, photos: list[str], path: Path, given: Arrangement, protocol: Protocol
) -> _Labelled:
    depths = (
        [given.depth]
        if given.depth
        else range(1, max(1, *(name.count("/") for name in photos)) + 1)
    )
    spellings = [
        *(own for depth in depths for own in _by_folder(photos, depth)),
        *_by_image(photos),
    ]
    table = read_labels(path, given.key, protocol, spellings, person=given.person, has_people=True)
    depth, keys = _rows(photos, table, depths, given.per)
    is_told = bool(table.people) and (bool(depth) or not given.depth)
    # An image with no row has no known person, unless its folder shows that.
    kept = [
        n for n, name in enumerate(photos) if (keys[n] if is_told and not depth else "/" in name)
    ]
    if not kept and not is_told:
        raise FairverifyError(
            f"{source}: no folder of images. Keep one for each person there, or give {path} a row "
            f"for each image and a column {PERSON}."
        )
    if kept:
        photos, keys = [photos[n] for n in kept], [keys[n] for n in kept]
    found = _labelled(photos, keys, table)
    if not is_told:
        depth = depth or given.depth or _depth_of_people(found, protocol)
        found = _people(found, depth, protocol)
    places = found.people or (_folders(photos, depth) if depth else photos)
    owners: dict[str, str] = {}
    for key, place in zip(keys, places, strict=True):
        if key and owners.setdefault(key, place) != place:
            raise FairverifyError(
                f"{path}: {quote(key)} fits both {quote(owners[key])} and {quote(place)}. Write a "
                f"row for each, with its path below {source}. If they are one person, give both "
                f"rows the same value in a column {PERSON}."
            )
    if is_told:
        found.people = [
            table.people[key] if key else f"{place}/"
            for key, place in zip(keys, places, strict=True)
        ]
        found.read_as = replace(found.read_as, person=f"{given.person or PERSON} of {path}")
    return found


def _from_names(
    source: Path, photos: list[str], given: Arrangement, protocol: Protocol
) -> _Labelled:
    named = {photo: own for photo in photos if (own := agedb.read_name(photo))}
    if not named:
        raise FairverifyError(
            f"{source}: no image in it is named like {agedb.FORM}. Leave out --format."
        )
    people, *columns = map(list, zip(*named.values(), strict=True))
    values = dict(zip(agedb.Named._fields[1:], columns, strict=True))
    values |= {
        name: values.pop(name.lower()) for name in protocol.attributes if name.lower() in values
    }
    found = _Labelled(list(named), people, {}, ReadAs())
    if given.table:
        spellings = [people, *_by_image(found.photos)]
        table = read_labels(given.table, given.key, protocol, spellings, optional=values)
        found = _labelled(found.photos, _keys(spellings, table.rows), table)
    if absent := [name for name in protocol.attributes if name not in values | found.values]:
        raise FairverifyError(
            f"AgeDB's names give {few_quoted(values)}, and not {quote(absent[0])}. Give a table of "
            "people that has it with --labels."
        )
    sources = dict.fromkeys(values, "each name") | found.read_as.attributes
    read_as = replace(found.read_as, format=agedb.NAME, person="each name", attributes=sources)
    if twice := with_several((own.person, own.gender) for own in named.values()):
        found.warnings.append(
            "These names occur with both genders, and each counts as one person: "
            f"{few_quoted(twice)}. Their photos may be there twice."
        )
    return replace(found, people=people, values=values | found.values, read_as=read_as)


def _is_agedb(photos: Sequence[str], given: Arrangement) -> bool:
    """A table that names the people outranks the photos' names."""
    if given.format:
        return given.format == agedb.NAME
    if given.person or not agedb.fits(photos):
        return False
    return not (given.table and Sheet(given.table, read_bytes(given.table)).titled(PERSON))


def import_folder(
    source: Path, given: Arrangement, protocol: Protocol, out: Path
) -> ImportedPhotos:
    check_empty(out)
    listing = list_folder(source).without([given.table, out])
    every = list(listing.photos)
    nested = [name for name in every if "/" in name]
    if _is_agedb(every, given):
        protocol = replace(protocol, protected=protocol.protected or ("gender",))
        found, why = _from_names(source, every, given, protocol), f"not named like {agedb.FORM}"
    elif given.table and every:
        found, why = (
            _from_table(source, every, given.table, given, protocol),
            "no person's folder or row",
        )
    elif nested:
        protocol = replace(protocol, protected=protocol.protected or ("group",))
        found, why = _from_folders(source, nested, given.depth, protocol), "in no person's folder"
    else:
        raise FairverifyError(
            f"{source}: no folder of images. Keep one for each person there, or give --labels with "
            f"a row for each image and a column {PERSON}."
        )
    warnings = listing.warnings + skipped_warnings(dict.fromkeys(listing.skipped))
    if lost := sorted(set(every) - set(found.photos)):
        warnings.append(f"{count(len(lost), 'image')} left out ({why}): {few_quoted(lost)}.")
    more = [name for name in found.values if name not in protocol.attributes]
    columns = (found.values[name] for name in (*protocol.attributes, *more))
    rows = list(zip(found.photos, found.people, *columns, strict=True))
    with atomic_folder(out) as draft:
        census, doubts = write_annotations(
            draft / "annotations.csv", rows, protocol, found.table, more
        )
    return ImportedPhotos(
        str(out / "annotations.csv"),
        str(source),
        census,
        doubts + warnings + found.warnings,
        protocol.protected,
        protocol.legitimate,
        Account.of(len(rows), listing.left_out + Counter({why: len(lost)}), "file"),
        found.read_as,
    )
