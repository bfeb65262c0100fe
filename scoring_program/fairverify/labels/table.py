"""The table of labels: which column is its key, and which row that gives each image."""

import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from ..errors import FairverifyError, few_quoted, quote
from ..io.annotations import BANDS, PERSON, as_classes, stray_warnings, twin_warnings
from ..io.columns import Column
from ..io.headers import header_key
from ..io.ids import IdMatch
from ..io.local.user_table import UserTable
from ..io.protocol import Protocol
from ..metrics.arrays import Array
from .image_ids import as_path, below, match_folders, match_images, top_warnings

COUNTER = r"index|idx|unnamed\d+|(index)?level\d|row(id|num|number)?|no|nr|pair(id|no|num|number)"
_DISTINCT = 0.9  # a column with fewer distinct values than this share of the rows is no key
Ways = Mapping[Any, Sequence[str]]  # each names every image's person, as its folder does


@dataclass(frozen=True)
class Labelling:
    """The options that say where the labels are."""

    table: Path | None
    by: Sequence[str]
    given: Sequence[str] = ()
    key: str | None = None
    person: str | None = None
    per: str | None = None  # what a row describes: "person" or "image"
    depth: int | None = None  # of the people's folders
    root: Path | None = None  # the folder that the images' ids start from, where that is known
    more: Sequence[Path] = ()  # tables that add rows or columns to the first
    flag: str = ""  # the option that gave `by`. With none, a group may be a measurement

    def __post_init__(self) -> None:
        if len(set(map(header_key, self.attributes))) < len(self.attributes):
            raise FairverifyError("An attribute is named twice. Name each only once.")
        if not self.table and (self.key or self.person or self.per):
            raise FairverifyError("--key, --person and --per are about --labels. Give that too.")

    @property
    def attributes(self) -> list[str]:
        return [*self.by, *self.given]

    @property
    def tables(self) -> list[Path]:
        return [self.table, *self.more] if self.table else []

    def classes(self, name: str, values: Sequence[str]) -> list[str]:
        return as_classes(name, Column.coded(values), self.flag * (name in self.by), ()).tolist()


class NoKeyError(FairverifyError):
    """No column of the table names the images or their people."""


@dataclass(frozen=True, eq=False)
class Join:
    """What a column gives, if it names the images or, in one way, their people."""

    way: Any  # None: by the images' ids
    rows: Array  # for each image, or -1
    rivals: Array  # a second row that fits as well, or -1
    is_unclear: Array  # it has a rival, or shares a row that is for one image
    size: int  # the rows that are clearly matched
    fits: bool  # those are most of the rows, or match most of the names

    @property
    def by_image(self) -> bool:
        return self.way is None

    def contradicts(self, other: "Join") -> bool:
        return bool(((self.rows != other.rows) & (np.minimum(self.rows, other.rows) >= 0)).any())


def _best(joins: Iterable[Join]) -> Join:
    return max(joins, key=lambda join: (join.fits, join.size, join.is_unclear.any()))


def _last_parts(paths: Iterable[str]) -> set[str]:
    return {as_path(path).rpartition("/")[2].partition(".")[0] for path in paths}


def _join_each(columns: Mapping[str, Column], way: Any, names: Sequence[str]) -> dict[str, Join]:
    """Each column, with a name for each image."""
    codes, distinct = pd.factorize(np.array(names, object))
    names, last_parts, joins = distinct.tolist(), _last_parts(distinct), {}
    for title, keys in columns.items():
        if last_parts.isdisjoint(_last_parts(keys.words)):  # as most columns are
            match = IdMatch(*np.full((2, len(names)), -1))
        elif way is None:
            match = match_images(names, keys.tolist(), any_top=True)
        else:
            match = match_folders(names, keys.tolist())
        is_unclear = (match.rivals >= 0) | (match.shared & (way is None))
        size = len(set(match.rows[~is_unclear].tolist()) - {-1})
        fits = 2 * size > min(len(keys.words), len(names))
        rows, rivals = match.rows[codes], match.rivals[codes]
        joins[title] = Join(way, rows, rivals, is_unclear[codes], size, fits)
    return joins


def _is_misnumbered(key: list[str], other: Sequence[str]) -> bool:
    """Does the key count up, and another column have its numbers, as in `p007`, on other rows?"""
    if not all(map(str.isdecimal, key)) or (np.diff(np.array(key, float)) != 1).any():
        return False
    numbers = [re.findall(r"0*(\d+)", cell) or [""] for cell in other]
    columns = ([cell[end] for cell in numbers] for end in (0, -1))
    return any(cells != key and 2 * len(set(cells) & set(key)) > len(key) for cells in columns)


def _find_key(
    file: UserTable, columns: Mapping[str, Column], joins: Mapping[str, Join], example: str
) -> str:
    """The one column that fits. Two may, if they give every image the same row."""

    def is_counter(name: str) -> bool:
        may_count = not file.has_title(name) or re.fullmatch(COUNTER, header_key(name))
        return bool(may_count) and all(map(str.isdecimal, columns[name].words))

    # In a table of images, the column of people fits their folders too, but it repeats.
    distinct = [n for n, keys in columns.items() if len(keys.words) > _DISTINCT * len(keys.codes)]
    fitting = (
        [name for name in distinct if joins[name].fits]
        or [name for name in distinct if joins[name].is_unclear.any()]  # to be refused as that
        or [name for name, join in joins.items() if join.fits]
        or [name for name, join in joins.items() if len(joins) == 1 and join.rows.max() >= 0]
    )
    if not fitting:
        nearest = max(columns, key=lambda name: (joins[name].size, not is_counter(name)))
        option = advice(file, "--key", nearest) if joins[nearest].size else "--key"
        raise NoKeyError(
            f"{file.path}: the column {quote(nearest)} does not name most of the images, or their "
            f"people. It has {few_quoted(columns[nearest].words)}, and an id looks like "
            f"{quote(example, 100)}. Write the same ids there, or name the column with {option}."
        )
    most = max(joins[name].size for name in fitting)
    fitting = [name for name in fitting if 2 * joins[name].size > most or not most]
    key, *rivals = [name for name in fitting if not is_counter(name)] or fitting
    if rivals := [name for name in rivals if joins[name].contradicts(joins[key])]:
        options = " or ".join(advice(file, "--key", name) for name in (key, *rivals))
        raise FairverifyError(
            f"{file.path}: the columns {few_quoted([key, *rivals])} all fit the ids. Name the "
            f"right one with {options}."
        )
    # A column that counts the rows fits any numbered people, though no other column fits.
    others, keys = [n for n in distinct if n != key and not is_counter(n)], columns[key].tolist()
    if any(is_counter(key) or _is_misnumbered(keys, columns[name].tolist()) for name in others):
        raise FairverifyError(
            f"{file.path}: the column {quote(key)} fits the ids, but may only count the rows. If "
            f"it does name them, give {advice(file, '--key', key)}. If not, write the ids in "
            f"{few_quoted(others)} as the list or the folders have them."
        )
    return key


def advice(file: UserTable, flag: str, column: str) -> str:
    return f"{flag} {shlex.quote(file.option(column))}"


def at_rows(cells: Sequence[str], rows: Array) -> list[str]:
    """With a blank for -1."""
    return np.array([*cells, ""], object)[rows].tolist()


def column_of(file: UserTable, attribute: str) -> str | None:
    """A number is a position, unless it is a title, and not one of pandas' 0, 1, 2."""
    title = attribute if file.has_title(attribute) else BANDS.sub("", attribute)
    if title.isdecimal() and file.has_title(title) and not file.has_title("0"):
        return file.names[file.titles.index(title)]
    return file.find(title)


class LabelTable:
    """Joined to some images."""

    def __init__(self, file: UserTable, labelling: Labelling, ids: Sequence[str], ways: Ways):
        self.file, self.path, self.labelling = file, file.path, labelling
        columns = {name: title for name in labelling.attributes if (title := column_of(file, name))}
        person = file.find(labelling.person) if labelling.person else file.titled(PERSON)
        others = [name for name in file.names if name not in columns.values()]
        if not (candidates := [key] if (key := file.find(labelling.key or "")) else others):
            raise FairverifyError(f"{self.path}: no column says whom a row describes. Add one.")
        self.cells = cells = file.read({*candidates, *columns.values(), *filter(None, [person])})
        self.key, self.keys, self.joins = self._joins(candidates, ids, ways)
        # A key that is SUBJECT_ID says no more than the folders do.
        self.person = person if labelling.person or person != self.key else None
        self.join = self._person_or_image()
        self._require_clear(ids)
        self.protocol = protocol = Protocol.beside(self.path)
        self.names = {name: names for name in columns if (names := protocol.names_of(name))}
        self.attributes = {}
        for name, title in columns.items():
            flag, known = labelling.flag * (name in labelling.by), protocol.names_of(name)
            codes, is_title = cells.category(title, known), file.has_title(name)
            self.attributes[name] = as_classes(name, codes, flag, known, cells, is_title)
        people = {person: cells.ids(person).whole_numbers()} if person else {}
        if labelling.more and not (
            self.person or any(any(c.words) for c in self.attributes.values())
        ):
            wanted = few_quoted(labelling.attributes)
            raise FairverifyError(f"{self.path} gives none of {wanted}. Check it, or leave it out.")
        self.has_people, self.people = bool(person), people.get(self.person or "")
        self.warnings = stray_warnings(self.attributes | people, protocol, cells)
        self.warnings += twin_warnings(people, cells)
        if self.join.by_image:
            paths = below(labelling.root, ids) if labelling.root else ids
            self.warnings += top_warnings({str(self.path): self.keys, "the input": paths})

    def _joins(
        self, candidates: list[str], ids: Sequence[str], ways: Ways
    ) -> tuple[str, list[str], list[Join]]:
        """The key, its cells, and each way in which it may name the images."""
        columns = {name: self.cells[name].whole_numbers().map(as_path) for name in candidates}
        per = self.labelling.per
        joins = [_join_each(columns, way, ways[way]) for way in ways if per != "image"]
        if per != "person":
            joins.append(_join_each(columns, None, ids))
        elif not joins:
            raise NoKeyError(
                f"--per person: nothing shows who is in {quote(ids[0])}. Leave it out."
            )
        best = {name: _best(by_column[name] for by_column in joins) for name in columns}
        self.cells.unique(key := _find_key(self.file, columns, best, ids[0]))
        if len(twice := np.flatnonzero(np.bincount(codes := columns[key].codes)[codes] > 1)):
            self.cells.refuse(twice, key, f"{key} is spelled two ways", "Keep one row.")
        return key, columns[key].tolist(), [by_column[key] for by_column in joins]

    def _person_or_image(self) -> Join:
        """Numbers may fit both. Then the likelier must account for every row and every image."""
        best = _best(self.joins)
        rivals = [join for join in self.joins if join.by_image != best.by_image and join.fits]
        if not rivals or not best.contradicts(rival := _best(rivals)):
            return best
        likelier = best if best.by_image == bool(self.person) else rival
        if likelier.size < len(self.keys) or (likelier.rows < 0).any():
            raise FairverifyError(
                f"{self.path}: its ids fit both people and images. Say what a row describes, with "
                "--per person or --per image."
            )
        return likelier

    def _require_clear(self, ids: Sequence[str]) -> None:
        join = self.join
        for image in np.flatnonzero(join.is_unclear).tolist():
            if (rows := np.sort([join.rows[image], join.rivals[image]]))[0] >= 0:
                self.cells.refuse(rows, self.key, f"{quote(ids[image])} is named", "Keep one row.")
            self.refuse_shared(rows[1], at_rows(ids, np.flatnonzero(join.rows == rows[1])))

    def refuse_shared(self, row: int, names: Sequence[str], fix: str = "") -> NoReturn:
        raise FairverifyError(
            f"{self.path}: line {self.cells.lines[row]} fits both {quote(names[0])} and "
            f"{quote(names[1])}. Write a row for each, with its path.{fix}"
        )

    @property
    def unused(self) -> Array:
        """The rows that describe none of the images."""
        return np.setdiff1d(np.arange(len(self.keys)), self.join.rows)
