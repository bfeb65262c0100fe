"""The table of labels: which column is its key, and which row describes each image."""

import re
import shlex
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from ..errors import FairverifyError, few_quoted, quote
from ..io.annotations import PERSON, stray_warnings, twin_warnings
from ..io.columns import Column
from ..io.headers import header_key
from ..io.ids import IdMatch
from ..io.protocol import Protocol
from ..io.user_table import UserTable
from ..metrics.arrays import Array
from .image_ids import as_path, match_folders, match_images, top_warnings

COUNTER = r"index|idx|unnamed\d+|level0|row(id|num|number)?|no|nr|pair(id|no|num|number)"
_DISTINCT = 0.9  # a column with fewer distinct values than this share of the rows is no key


class NoKeyError(FairverifyError):
    """No column of the table names the images or their people."""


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

    def __post_init__(self) -> None:
        if len(set(map(header_key, self.attributes))) < len(self.attributes):
            raise FairverifyError("An attribute is named twice. Name each only once.")
        if not self.table and (self.key or self.person):
            raise FairverifyError("--key and --person name columns of --labels. Give that too.")

    @property
    def attributes(self) -> list[str]:
        return [*self.by, *self.given]


def _last_parts(paths: Iterable[str]) -> set[str]:
    return {path.rpartition("/")[2].partition(".")[0] for path in paths}


class _Naming:
    """One way in which a table may know each image: by its id, or by a name of its person."""

    def __init__(self, names: Sequence[str], way: int | None) -> None:
        self.codes, distinct = pd.factorize(np.array(names, object))
        self.names, self.way = list(map(as_path, distinct)), way
        self._last_parts = _last_parts(self.names)

    def join(self, keys: Column) -> "Join":
        if self._last_parts.isdisjoint(_last_parts(keys.words)):  # as most columns are
            match = IdMatch(*np.full((2, len(self.names)), -1))
        elif self.way is None:
            match = match_images(self.names, keys.words, any_top=True)
        else:
            match = match_folders(self.names, keys.words)
        is_unclear = (match.rivals >= 0) | (match.shared & (self.way is None))
        size = len(set(match.rows[~is_unclear].tolist()) - {-1})
        row_of = np.append(np.unique(keys.codes, return_index=True)[1], -1)
        by_row = IdMatch(row_of[match.rows], row_of[match.rivals])
        fits = 2 * size > min(len(keys.words), len(self.names))
        return Join(self.way, self.names, by_row, by_row.rows[self.codes], size, fits)


@dataclass(frozen=True, eq=False)
class Join:
    way: int | None  # which way of naming the people it is. None: by the images' ids
    names: list[str]  # the distinct ones
    match: IdMatch  # of those
    rows: Array  # for each image, or -1
    size: int  # the rows that are clearly matched
    fits: bool  # those are most of the rows, or match most of the names

    @property
    def by_image(self) -> bool:
        return self.way is None

    @property
    def is_ambiguous(self) -> bool:
        return self.by_image and self.match.is_ambiguous

    def contradicts(self, other: "Join") -> bool:
        return bool(((self.rows != other.rows) & (np.minimum(self.rows, other.rows) >= 0)).any())


def _best(joins: Iterable[Join]) -> Join:
    return max(joins, key=lambda join: (join.fits, join.size, join.is_ambiguous))


def _is_misnumbered(key: Sequence[str], other: Sequence[str]) -> bool:
    """Does the other column have the key's numbers, as in `p007`, but on other rows?"""
    numbers = [re.findall(r"0*(\d+)", cell) or [""] for cell in other]
    columns = ([cell[end] for cell in numbers] for end in (0, -1))
    return any(cells != key and 2 * len(set(cells) & set(key)) > len(key) for cells in columns)


class LabelTable:
    """A table with a row for each image or each person, joined to some images.

    Each of `ways` names every image's person, as by its folder at some depth. The `optional`
    attributes may be absent.
    """

    def __init__(
        self,
        labelling: Labelling,
        ids: Sequence[str],
        ways: Sequence[Sequence[str]],
        optional: Collection[str] = (),
    ) -> None:
        assert labelling.table
        self.path, self.labelling = labelling.table, labelling
        needed = [name for name in labelling.attributes if name not in optional]
        headers = (labelling.attributes, needed, [labelling.key or PERSON])
        self.file = file = UserTable(self.path, headers=headers)
        columns = {name: column for name in labelling.attributes if (column := self._titled(name))}
        if absent := [name for name in needed if name not in columns]:
            raise FairverifyError(
                f"{self.path}: no column {', '.join(absent)}. Check the names, or start the file "
                f"with a header that has them. {file.preview()}"
            )
        person = file.column(labelling.person) if labelling.person else file.titled(PERSON)
        others = [name for name in file.names if name not in columns.values()]
        if not (candidates := [file.column(labelling.key)] if labelling.key else others):
            raise FairverifyError(f"{self.path}: no column says whom a row describes. Add one.")
        self.cells = file.read({*candidates, *columns.values(), *filter(None, [person])})
        keys = {name: self.cells[name].whole_numbers().map(as_path) for name in candidates}
        namings = [_Naming(ways[way], way) for way in range(len(ways)) if labelling.per != "image"]
        if labelling.per != "person" or not namings:
            namings.append(_Naming(ids, None))
        joins = {name: [naming.join(keys[name]) for naming in namings] for name in keys}
        self.key = self._find_key(keys, {name: _best(joins[name]) for name in keys}, ids[0])
        self.keys, self.joins = self._unique(keys[self.key]), joins[self.key]
        # A key that is SUBJECT_ID says no more than the folders do.
        self.person = person if labelling.person or person != self.key else None
        self.join = self._person_or_image()
        self._require_clear()
        self.protocol = protocol = Protocol.beside(self.path)
        self.names = {name: codes for name in columns if (codes := protocol.names_of(name))}
        self.attributes = {
            name: self.cells.category(column, self.names.get(name, ()))
            for name, column in columns.items()
        }
        people = {person: self.cells.ids(person).whole_numbers()} if person else {}
        self.has_people, self.people = bool(person), people.get(self.person or "")
        self.warnings = stray_warnings(self.attributes | people, protocol, self.cells)
        self.warnings += twin_warnings(people, self.cells)
        if self.join.by_image:
            self.warnings += top_warnings({str(self.path): self.keys, "the systems": ids})

    def _titled(self, name: str) -> str | None:
        """An attribute's column. A number is its position, unless it is its title."""
        if self.file.has_title(name) and name.isdecimal() and not self.file.has_title("0"):
            return self.file.names[self.file.titles.index(name)]
        return self.file.find(name)

    def _find_key(self, keys: dict[str, Column], joins: dict[str, Join], example: str) -> str:
        """The one column that fits. Two may, if they give every image the same row."""

        def is_counter(name: str) -> bool:
            is_titled = not self.file.has_title(name) or re.fullmatch(COUNTER, header_key(name))
            return bool(is_titled) and all(map(str.isdecimal, keys[name].words))

        # In a table of images, the column of people fits their folders too, but it repeats.
        distinct = [name for name in keys if len(keys[name].words) > _DISTINCT * len(self.cells)]
        fitting = (
            [name for name in distinct if joins[name].fits]
            or [name for name in distinct if joins[name].is_ambiguous]  # to be refused as that
            or [name for name in keys if joins[name].fits or (len(keys) == 1 and joins[name].size)]
        )
        if not fitting:
            nearest = max(keys, key=lambda name: (joins[name].size, not is_counter(name)))
            what = f"the column {quote(nearest)} does not name"
            raise NoKeyError(
                f"{self.path}: {'no column names' if len(keys) > 1 else what} the images, or their "
                f"people. An id looks like {quote(example, 100)}, and {quote(nearest)} has "
                f"{few_quoted(keys[nearest].words)}. Write the same ids there, or name the column "
                "with --key."
            )
        most = max(joins[name].size for name in fitting)
        fitting = [name for name in fitting if 2 * joins[name].size > most or not most]
        key, *rivals = [name for name in fitting if not is_counter(name)] or fitting
        if rivals := [name for name in rivals if joins[name].contradicts(joins[key])]:
            options = " or ".join(self.option("--key", name) for name in (key, *rivals))
            raise FairverifyError(
                f"{self.path}: the columns {few_quoted([key, *rivals])} all fit the ids. Name the "
                f"right one with {options}."
            )
        # A column that counts the rows fits any numbered people, though no other column fits.
        others, cells = [n for n in distinct if n != key and not is_counter(n)], keys[key].tolist()
        counts = all(map(str.isdecimal, cells)) and (np.diff(np.array(cells, float)) == 1).all()
        if any(
            is_counter(key) or (counts and _is_misnumbered(cells, keys[name].tolist()))
            for name in others
        ):
            raise FairverifyError(
                f"{self.path}: the column {quote(key)} fits the ids, but may only count the rows. "
                f"If it does name them, give {self.option('--key', key)}. If not, write the ids in "
                f"{few_quoted(others)} as the list or the folders have them."
            )
        return key

    def _unique(self, keys: Column) -> list[str]:
        self.cells.unique(self.key)
        if len(twice := np.flatnonzero(np.bincount(keys.codes)[keys.codes] > 1)):
            self.cells.refuse(twice, self.key, f"{self.key} is spelled two ways", "Keep one row.")
        return keys.tolist()

    def _person_or_image(self) -> Join:
        """Numbers may fit both. Then the likelier must account for every row and every image."""
        best = _best(self.joins)
        rivals = [j for j in self.joins if j.by_image != best.by_image and j.fits]
        if not rivals or not best.contradicts(rival := _best(rivals)):
            return best
        likelier = best if best.by_image == bool(self.person) else rival
        if likelier.size < len(self.keys) or (likelier.rows < 0).any():
            raise FairverifyError(
                f"{self.path}: its ids fit both people and images. Say what a row describes, with "
                "--per person or --per image."
            )
        return likelier

    def _require_clear(self) -> None:
        match, names = self.join.match, self.join.names
        for place in np.flatnonzero(match.rivals >= 0):
            rows, problem = [match.rows[place], match.rivals[place]], f"{quote(names[place])} is"
            self.cells.refuse(np.sort(rows), self.key, f"{problem} described", "Keep one row.")
        for row in match.rows[match.shared & self.join.by_image]:
            raise self.shared_row(row, [names[at] for at in np.flatnonzero(match.rows == row)])

    def shared_row(self, row: int, names: Sequence[str], fix: str = "") -> FairverifyError:
        return FairverifyError(
            f"{self.path}: line {self.cells.lines[row]} fits both {quote(names[0])} and "
            f"{quote(names[1])}. Write a row for each, with its path.{fix}"
        )

    def option(self, flag: str, column: str) -> str:
        return f"{flag} {shlex.quote(self.file.option(column))}"

    @property
    def unused(self) -> Array:
        """The rows that describe none of the images."""
        return np.setdiff1d(np.arange(len(self.keys)), self.join.rows)

    def values(self, rows: Array) -> dict[str, list[str]]:
        """Each attribute in these rows. It is blank for -1."""
        return {name: at_rows(column.tolist(), rows) for name, column in self.attributes.items()}


def at_rows(cells: Sequence[str], rows: Array) -> list[str]:
    return np.array([*cells, ""], object)[rows].tolist()
