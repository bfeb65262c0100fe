"""Who is in each image, and its attributes: from a table of images or people, or from folders."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from ..errors import FairverifyError, Notice, count, few_quoted, quote
from ..io.annotations import BANDS, PERSON, as_classes
from ..io.columns import Column
from ..io.ids import without_suffix
from ..io.local.user_table import UserTable
from ..metrics.arrays import Array
from .image_ids import top_folder, unmatched
from .namesakes import go_together, homes, joined_warnings, parted_warnings, with_several
from .table import Labelling, LabelTable, NoKeyError, Ways, advice, at_rows, column_of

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
    tables: Sequence[LabelTable] = ()
    rows: Array = field(default_factory=lambda: np.empty(0, int))  # in a table. -1: one is lacking

    @property
    def table(self) -> LabelTable | None:
        return self.tables[0] if self.tables else None

    @property
    def names(self) -> dict[str, dict[str, str]]:
        return {name: codes for table in self.tables for name, codes in table.names.items()}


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


def _agreed(name: str, columns: Mapping[LabelTable, Column]) -> list[str]:
    """Each image's value, from whichever of the tables give one."""
    given = [at_rows(column.tolist(), table.join.rows) for table, column in columns.items()]
    for image, cells in enumerate(zip(*given, strict=True) if len(given) > 1 else ()):
        if len({"", *cells}) > 2:
            places = (
                f"{quote(cell)} on line {table.cells.lines[table.join.rows[image]]} of {table.path}"
                for table, cell in zip(columns, cells, strict=True)
                if cell
            )
            raise FairverifyError(f"{name} is {', but '.join(places)}. Make those rows agree.")
    return list(map(max, zip(*given, strict=True)))


def _column_of_people(tables: Collection[LabelTable]) -> list[str]:
    return _agreed(PERSON, {table: table.people for table in tables if table.people})


def join_tables(
    ids: Sequence[str], labelling: Labelling, ways: Ways, optional: Collection[str] = ()
) -> Labelled:
    """Each on its own, so that it may add rows or columns. `optional` attributes may be absent."""
    titles = {name: BANDS.sub("", name) for name in labelling.attributes}
    needed = [name for name in titles if name not in optional]
    headers = ([*titles.values()], [titles[name] for name in needed], [labelling.key or PERSON])
    singles = [[title] for title in titles.values() if labelling.more]
    files = [UserTable(path, headers=[*headers, *singles]) for path in labelling.tables]
    for name in filter(None, [*needed, labelling.key, labelling.person]):
        if not any(column_of(file, name) for file in files):
            raise FairverifyError(
                f"{files[0].path}: no column {name}. Check the names, or start the file with a "
                f"header that has them. {files[0].preview()}"
            )
    naming = {}  # one table may name the people whom another describes
    for file in files if labelling.more else ():
        with suppress(NoKeyError):
            if (table := LabelTable(file, labelling, ids, ways)).person not in (None, table.key):
                naming[file] = table
    ways = {PERSON: _column_of_people(naming.values()), **ways} if naming else ways
    tables = [naming.get(file) or LabelTable(file, labelling, ids, ways) for file in files]
    values, sources, rows = {}, {}, np.max([table.join.rows for table in tables], axis=0)
    for name in titles:
        if columns := {t: t.attributes[name] for t in tables if name in t.attributes}:
            values[name], sources[name] = _agreed(name, columns), _paths(columns)
            if len(columns) > 1:  # they may spell one value in two ways
                named, *others = (table.names.get(name, {}) for table in columns)
                if any(other != named for other in others):
                    raise FairverifyError(
                        f"{sources[name]}: the protocol.json beside each gives other names to the "
                        f"codes of {name}. Use one coding, or write the names in the tables."
                    )
                flag = labelling.flag * (name in labelling.by)
                try:
                    as_classes(name, Column.coded(values[name]), flag, named)
                except FairverifyError as problem:
                    raise FairverifyError(f"{sources[name]}: {problem}") from None
            rows = np.minimum(rows, np.max([table.join.rows for table in columns], axis=0))
    warnings = [warning for table in tables for warning in table.warnings]
    return Labelled(ids, _column_of_people(tables), values, sources, None, warnings, tables, rows)


def _paths(tables: Collection[LabelTable]) -> str:
    return " + ".join(str(table.path) for table in tables)


def person_depth(joined: Labelled, table: LabelTable) -> tuple[int, list[Notice]]:
    """Rows of images do not show it. It is the first folder that varies, and is no attribute."""
    fix = f"Name the column of people with --person, or title it {PERSON}."
    nested = np.flatnonzero(["/" in name for name in joined.ids])
    if not (ids := at_rows(joined.ids, nested)):
        raise FairverifyError(
            f"{table.path} has a row for each image, and no folder shows its person. {fix} The "
            f"columns are {few_quoted(table.file.names)}."
        )
    values = {name: at_rows(cells, nested) for name, cells in joined.values.items()}
    protected = [values[name] for name in table.labelling.by]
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
    by = [table.attributes[name] for name in table.labelling.by if name in table.attributes]
    if table.person != table.key and (
        2 * len(spread) <= table.join.size
        or len({(key, name.removeprefix(folder)) for key, folder, name in keyed}) < len(keyed)
        or any(above.intersection(column.words) - {""} for column in by)
    ):
        fix = f" If they are one person, give both rows the same value in a column {PERSON}"
        fix += "." if table.person else f", or give {advice(table.file, '--person', table.key)}."
        shared = list(dict.fromkeys(folder for key, folder, _ in keyed if key == spread[0]))
        table.refuse_shared(table.keys.index(spread[0]), shared, fix)
    return joined_warnings(spread, f"give {table.path} a row for each, with its path")


def _person_folders(ids: Sequence[str], tables: list[LabelTable]) -> tuple[list[str], list[Notice]]:
    """Each as its row names it, or else from the folder above all the images; and warnings."""
    folders, warnings = folders_at(ids, depth := tables[0].join.way), []
    named = [at_rows(table.keys, table.join.rows) for table in tables]
    for table, keys in zip(tables, named, strict=True):
        chosen = table.join
        rivals = (j for j in table.joins if 2 * j.size > chosen.size and j.contradicts(chosen))
        if others := {join.way for join in (chosen, *rivals)} - {depth, None, PERSON}:
            raise FairverifyError(
                f"{_paths(tables)}: the ids fit the folders at two depths. Give --person-depth "
                f"{depth} or --person-depth {min(others)}."
            )
        warnings += _joined_warnings(ids, folders, keys, table)
    top, keys = top_folder(ids), list(map(max, zip(*named, strict=True)))
    # Where the rows join folders, those with no row are joined alike.
    start = -1 - max(key.count("/") for table in tables for key in table.keys) if warnings else 0
    return [
        key or "/".join(f"{folder}/".removeprefix(top).split("/")[:-1][start:])
        for key, folder in zip(keys, folders, strict=True)
    ], warnings


def no_row_warnings(joined: Labelled, names: Collection[str], unit: str) -> list[Notice]:
    effect = "counted as people" if unit == "folder" else "which are"
    text = f"{_paths(joined.tables)} has no row for {count(len(names), unit)}, {effect} in no group"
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
    joined = join_tables(ids, labelling, {at: folders_at(ids, at) for at in depths})
    for table in joined.tables:
        if "people" in table.protocol.unknown:
            raise FairverifyError(
                f"{table.path} comes from a list that does not say who is in each image, so two "
                "strangers could be one person. Use `fairverify score`, on the listed pairs."
            )
    has_folders, warnings = any(table.join.way in depths for table in joined.tables), list[Notice]()
    if depth and labelling.person and not has_folders:
        raise FairverifyError("--person and --person-depth both say who is in an image. Give one.")
    is_told = joined.people and (has_folders or not depth)
    if not (has_folders or is_told or depth):
        depth, warnings = person_depth(joined, joined.tables[0])
    added = {
        without_suffix(path): table.keys[row]
        for table in joined.tables
        if adds_rows and table.join.by_image
        for row, path in unmatched(ids, table.keys, table.join.rows.tolist()).items()
    }
    if len(paths := [*ids, *added]) > len(ids):
        joined = join_tables(paths, labelling, {at: folders_at(paths, at) for at in depths})
    if of_folders := [table for table in joined.tables if table.join.way in depths]:
        depth, (folders, warnings) = of_folders[0].join.way, _person_folders(paths, of_folders)
    else:
        folders = folders_at(paths, depth or 0)
    ids, unlabelled = [*ids, *added.values()], np.flatnonzero(joined.rows < 0).tolist()
    for image, path in enumerate(paths):  # a row that has only a file's name shows no folder
        is_bare = path in added and path.count("/") < (depth or 0)
        if is_bare or (path in need_rows and joined.rows[image] < 0):
            folders[image] = ""
    if is_told:  # the slash keeps a folder with no row apart from any person of the column
        named = zip(joined.people, folders, strict=True)
        people = [person or (folder and f"{folder}/") for person, folder in named]
    else:
        people, said = _people(folders, joined.values, labelling)
        warnings += said
    if not any(people):
        raise FairverifyError(f"{quote(ids[0], 100)} is in no folder. Leave out --person-depth.")
    if lost := [image for image, person in zip(ids, people, strict=True) if not person]:
        warnings.append(left_out(lost, f"{_paths(joined.tables)} does not show who is in them"))
    shown, unit = (folders, "folder") if of_folders else (ids, "image")
    ungrouped = dict.fromkeys(shown[image] for image in unlabelled if people[image])
    warnings = joined.warnings + warnings + no_row_warnings(joined, ungrouped, unit)
    depth = None if is_told else depth
    return replace(joined, ids=ids, people=people, depth=depth, warnings=warnings)
