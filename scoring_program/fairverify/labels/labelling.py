"""Who is in each image, and its attributes: from a table of images or people, or from folders."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from ..errors import FairverifyError, Notice, count, few_quoted, quote
from ..io.annotations import PERSON
from ..metrics.arrays import Array
from .image_ids import top_folder, unmatched
from .namesakes import go_together, homes, joined_warnings, parted_warnings, with_several
from .table import Labelling, LabelTable, advice, at_rows

# The most groups to a person's folder, on average. Few people are labelled in two ways, but
# where no other folder could be the person, noisy labels are given the benefit of the doubt.
_MOST_MIXED, _MOST_MIXED_IF_LAST = 1.1, 1.5


@dataclass(frozen=True, eq=False)
class Labelled:
    """The lists have a place for each image."""

    ids: Sequence[str]
    people: list[str]  # blank where that is unknown: the image is then left out
    values: dict[str, list[str]]  # by attribute
    sources: dict[str, str]  # of each attribute
    depth: int | None  # of the people's folders. None: a column names the people
    warnings: list[Notice]
    table: LabelTable | None = None
    rows: Array = field(default_factory=lambda: np.empty(0, int))  # in the table, or -1


def folders_at(ids: Sequence[str], depth: int) -> list[str]:
    """Or, for an image that lies higher up, the folder that holds it."""
    return ["/".join(name.split("/")[:-1][:depth]) for name in ids]


def _people(
    folders: Sequence[str], values: Mapping[str, list[str]], labelling: Labelling
) -> tuple[list[str], list[Notice]]:
    """From their folders; and warnings."""
    roles = ([values[name] for name in names] for names in (labelling.by, labelling.given))
    people, fix = homes(folders, *roles), f"say who is who in a column {PERSON} of --labels"
    joined = [name.rpartition("/")[2] for name in with_several(zip(people, folders, strict=True))]
    return people, parted_warnings(people, fix) + joined_warnings(dict.fromkeys(joined), fix)


def left_out(images: Collection[str], why: str) -> Notice:
    text = f"{count(len(images), 'image')} left out ({why}): {few_quoted(images)}."
    return Notice("person-unknown", text)


def _likelier_people(columns: Sequence[Sequence[str]], groups: int) -> Sequence[str]:
    """Among the folders of the groups, the conditions and the people, as they were read.

    A condition is likelier if it has more names, each in one group, where the people's are not.
    """
    group, people = list(zip(*columns[:groups], strict=True)), columns[-1]

    def is_within_groups(column: Sequence[str]) -> bool:
        return len(set(zip(column, group, strict=True))) == len(set(column))

    finer = (column for column in columns[groups:] if len(set(column)) > len(set(people)))
    return people if is_within_groups(people) else next(filter(is_within_groups, finer), people)


def _from_folders(ids: Sequence[str], labelling: Labelling) -> Labelled:
    """The folders just above each person's give the attributes, in their order."""
    names, nested = labelling.attributes, [name for name in ids if "/" in name]
    width, form = len(names), f"{'/'.join(names)}/person/image"
    deepest = max(nested or ids, key=lambda name: name.count("/"))
    depth = labelling.depth or deepest.count("/")
    if not labelling.depth and depth - top_folder(nested).count("/") > width + 1:
        raise FairverifyError(
            f"{quote(deepest, 100)} lies deeper than {form}, so it is unclear which folder is the "
            "person. Name each folder above the person's as an attribute, or give --person-depth."
        )
    least = max(depth, width + 1)
    for name in nested or ids:
        if name.count("/") < least or depth <= len(labelling.by):
            raise FairverifyError(
                f"{quote(name, 100)} is not like {form}. Arrange the folders so, or give a table "
                "with --labels."
            )
    # Where too few folders lie above the person's, the last attributes lie below it.
    levels = [at for at in range(least - width - 1, least) if at != depth - 1]
    parts = [name.split("/")[:least] if "/" in name else [""] * least for name in ids]
    columns = list(map(list, zip(*parts, strict=True)))
    values = {name: columns[at] for name, at in zip(names, levels, strict=True)}
    filled = [list(filter(None, columns[at])) for at in (*levels, depth - 1)]
    if not labelling.depth and (rival := _likelier_people(filled, len(labelling.by))) != filled[-1]:
        raise FairverifyError(
            f"Read as {form}, the people would be {few_quoted(dict.fromkeys(filled[-1]))}, and "
            f"the conditions {few_quoted(dict.fromkeys(rival))}. If it is the other way round, "
            f"give --person-depth {depth - 1}."
        )
    start = 0 if labelling.depth else levels[0]  # the folders above are the same for all
    folders = ["/".join(path[start:depth]).strip("/") for path in parts]
    people, warnings = _people(folders, values, labelling)
    if loose := [name for name in ids if "/" not in name]:
        warnings.append(left_out(loose, "in no person's folder"))
    values = {name: labelling.classes(name, column) for name, column in values.items()}
    sources = {n: f"the folders at depth {at + 1}" for n, at in zip(names, levels, strict=True)}
    return Labelled(ids, people, values, sources, depth, warnings)


def person_depth(ids: Sequence[str], table: LabelTable) -> tuple[int, list[Notice]]:
    """Rows of images do not show it. It is the first folder that varies, and is no attribute."""
    fix = f"Name the column of people with --person, or title it {PERSON}."
    is_nested = np.array(["/" in name for name in ids])
    if not (ids := [name for name in ids if "/" in name]):
        raise FairverifyError(
            f"{table.path} has a row for each image, and no folder shows its person. {fix} The "
            f"columns are {few_quoted(table.file.names)}."
        )
    values = table.values(table.join.rows[is_nested])
    protected = [values[name] for name in table.labelling.by if name in values]
    groups = ["/".join(group).strip("/") for group in zip([""] * len(ids), *protected, strict=True)]
    columns: list[Sequence[Hashable]] = [groups, *values.values(), [True] * len(ids)]
    last, deepest = min(name.count("/") for name in ids), max(ids, key=lambda n: n.count("/"))
    for depth in range(1, last + 1):
        level = [name.split("/")[depth - 1] for name in ids]
        if not (is_attribute := any(go_together(level, column) for column in columns)):
            break
    is_last, above = deepest.count("/") == depth, deepest.split("/")[:-1]
    grouped = {pair for pair in zip(folders_at(ids, depth), groups, strict=True) if pair[1]}
    if len(grouped) > (_MOST_MIXED_IF_LAST if is_last else _MOST_MIXED) * len(dict(grouped)):
        options = (f"--person-depth {n} for {quote(folder)}" for n, folder in enumerate(above, 1))
        raise FairverifyError(
            f"Nothing shows who is in {quote(deepest, 100)}. {fix} Or give {' or '.join(options)}."
        )
    text = (
        f"{quote(deepest)} is taken to show the person {quote(above[depth - 1])}. If people's "
        "folders lie at another depth, give it with --person-depth."
    )
    return depth, [Notice("person-depth-assumed", text)] * (is_attribute or not is_last)


def _joined_warnings(
    ids: Sequence[str], folders: list[str], keys: list[str], table: LabelTable
) -> list[Notice]:
    """One row may fit several folders, as `train/ann` and `val/ann`. They may be namesakes too.

    They are one person if most people are spread so, no file's name is in two of their folders,
    and no folder is named as a group is.
    """
    keyed = [image for image in zip(keys, folders, ids, strict=True) if image[0]]
    if not (spread := with_several((key, folder) for key, folder, _ in keyed)):
        return []
    above = {part for _, folder, _ in keyed for part in folder.split("/")[:-1]}
    if table.person != table.key and (
        2 * len(spread) <= table.join.size
        or len({(key, name.removeprefix(folder)) for key, folder, name in keyed}) < len(keyed)
        or any(above.intersection(table.attributes[n].words) - {""} for n in table.labelling.by)
    ):
        fix = f" If they are one person, give both rows the same value in a column {PERSON}"
        fix += "." if table.person else f", or give {advice(table.file, '--person', table.key)}."
        shared = list(dict.fromkeys(folder for key, folder, _ in keyed if key == spread[0]))
        table.refuse_shared(table.keys.index(spread[0]), shared, fix)
    return joined_warnings(spread, f"give {table.path} a row for each, with its path")


def _person_folders(ids: Sequence[str], table: LabelTable) -> tuple[list[str], list[Notice]]:
    """Each as its row names it, or else from the folder above all the images; and warnings."""
    chosen = table.join
    for rival in table.joins:
        if not rival.by_image and 2 * rival.size > chosen.size and rival.contradicts(chosen):
            raise FairverifyError(
                f"{table.path}: its ids fit the folders at two depths. Give --person-depth "
                f"{chosen.way} or --person-depth {rival.way}."
            )
    folders, keys = folders_at(ids, chosen.way), at_rows(table.keys, chosen.rows)
    top, warnings = top_folder(ids), _joined_warnings(ids, folders, keys, table)
    # Where the rows join folders, those with no row are joined alike.
    start = -1 - max(key.count("/") for key in table.keys) if warnings else 0
    return [
        key or "/".join(f"{folder}/".removeprefix(top).split("/")[:-1][start:])
        for key, folder in zip(keys, folders, strict=True)
    ], warnings


def no_row_warnings(table: LabelTable, names: Collection[str], unit: str) -> list[Notice]:
    effect = "counted as people" if unit == "folder" else "which are"
    text = f"{table.path} has no row for {count(len(names), unit)}, {effect} in no group"
    return [Notice("no-row", f"{text}: {few_quoted(names)}.")] * bool(names)


def label_images(
    ids: Sequence[str],
    labelling: Labelling,
    *,
    adds_rows: bool = False,
    need_rows: Collection[str] = (),
) -> Labelled:
    """The one way from images' ids to their people and groups.

    With `adds_rows`, the images that only a table lists come after these. Those in `need_rows` are
    left out unless the table has a row for them.
    """
    if not labelling.table:
        return _from_folders(ids, labelling)
    depth, deepest = labelling.depth, max(name.count("/") for name in ids)
    depths = [depth] if depth else range(1, deepest + 1)
    table = LabelTable(labelling, ids, {depth: folders_at(ids, depth) for depth in depths})
    if "people" in table.protocol.unknown:
        raise FairverifyError(
            f"{table.path} comes from a list that does not say who is in each image, so two "
            "strangers could be one person. Use `fairverify score`, on the listed pairs."
        )
    rows, by_image, warnings = table.join.rows, table.join.by_image, list[Notice]()
    if by_image and depth and labelling.person:
        raise FairverifyError("--person and --person-depth both say who is in an image. Give one.")
    told = None if by_image and depth else table.people
    if not by_image:
        depth, (folders, warnings) = table.join.way, _person_folders(ids, table)
    else:
        if not (told or depth):
            depth, warnings = person_depth(ids, table)
        paths = list(ids)
        if adds_rows:  # a row that has only a file's name shows no folder
            added = unmatched(ids, table.keys, rows.tolist()).values()
            paths += [name if name.count("/") >= (depth or 0) else "" for name in added]
            ids, rows = [*ids, *at_rows(table.keys, table.unused)], np.append(rows, table.unused)
        folders = folders_at(paths, depth or 0)
    values, unlabelled = table.values(rows), np.flatnonzero(rows < 0).tolist()
    for image in unlabelled:
        if ids[image] in need_rows:
            folders[image] = ""
    if told:  # the slash keeps a folder with no row apart from any person of the column
        named = zip(at_rows(told.tolist(), rows), folders, strict=True)
        people = [person or (folder and f"{folder}/") for person, folder in named]
    else:
        people, said = _people(folders, values, labelling)
        warnings += said
    if not any(people):
        raise FairverifyError(f"{quote(ids[0], 100)} is in no folder. Leave out --person-depth.")
    if lost := [image for image, person in zip(ids, people, strict=True) if not person]:
        warnings.append(left_out(lost, f"{table.path} does not show who is in them"))
    shown, unit = (ids, "image") if by_image else (folders, "folder")
    ungrouped = dict.fromkeys(shown[image] for image in unlabelled if people[image])
    warnings = table.warnings + warnings + no_row_warnings(table, ungrouped, unit)
    sources = dict.fromkeys(values, str(table.path))
    return Labelled(ids, people, values, sources, None if told else depth, warnings, table, rows)
