"""The table of labels, with a row for each person or each image."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from ..errors import FairverifyError, quote
from ..io.annotations import PERSON, stray_warnings, twin_warnings
from ..io.headers import header_key
from ..io.local.user_table import UserTable
from ..io.protocol import Protocol
from ..metrics.arrays import Array
from .image_ids import as_path, top_warnings
from .keys import Join, best_join, find_key, join_each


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


def at_rows(cells: Sequence[str], rows: Array) -> list[str]:
    """With a blank for -1."""
    return np.array([*cells, ""], object)[rows].tolist()


class LabelTable:
    """Joined to some images. Each of `ways` names every image's person, as its folder does.

    The `optional` attributes may be absent.
    """

    def __init__(
        self,
        labelling: Labelling,
        ids: Sequence[str],
        ways: Mapping[Any, Sequence[str]],
        optional: Collection[str] = (),
    ) -> None:
        assert labelling.table
        self.path, self.labelling = labelling.table, labelling
        needed = [name for name in labelling.attributes if name not in optional]
        headers = (labelling.attributes, needed, [labelling.key or PERSON])
        self.file = file = UserTable(self.path, headers=headers)
        columns = {name: column for name in labelling.attributes if (column := self._column(name))}
        if absent := [name for name in needed if name not in columns]:
            raise FairverifyError(
                f"{self.path}: no column {', '.join(absent)}. Check the names, or start the file "
                f"with a header that has them. {file.preview()}"
            )
        person = file.column(labelling.person) if labelling.person else file.titled(PERSON)
        others = [name for name in file.names if name not in columns.values()]
        if not (candidates := [file.column(labelling.key)] if labelling.key else others):
            raise FairverifyError(f"{self.path}: no column says whom a row describes. Add one.")
        self.cells = cells = file.read({*candidates, *columns.values(), *filter(None, [person])})
        self.key, self.keys, self.joins = self._joins(candidates, ids, ways)
        # A key that is SUBJECT_ID says no more than the folders do.
        self.person = person if labelling.person or person != self.key else None
        self.join = self._person_or_image()
        self._require_clear(ids)
        self.protocol = protocol = Protocol.beside(self.path)
        self.names = {name: codes for name in columns if (codes := protocol.names_of(name))}
        self.attributes = {n: cells.category(columns[n], self.names.get(n, ())) for n in columns}
        people = {person: cells.ids(person).whole_numbers()} if person else {}
        self.has_people, self.people = bool(person), people.get(self.person or "")
        self.warnings = stray_warnings(self.attributes | people, protocol, cells)
        self.warnings += twin_warnings(people, cells)
        if self.join.by_image:
            self.warnings += top_warnings({str(self.path): self.keys, "the input": ids})

    def _column(self, attribute: str) -> str | None:
        """A number is a position, unless it is a title, and not one of pandas' 0, 1, 2."""
        file = self.file
        if attribute.isdecimal() and file.has_title(attribute) and not file.has_title("0"):
            return file.names[file.titles.index(attribute)]
        return file.find(attribute)

    def _joins(
        self, candidates: list[str], ids: Sequence[str], ways: Mapping[Any, Sequence[str]]
    ) -> tuple[str, list[str], list[Join]]:
        """The key, its cells, and each way in which it may name the images."""
        columns = {name: self.cells[name].whole_numbers().map(as_path) for name in candidates}
        tried = {"person": ways, "image": {}}.get(self.labelling.per or "", {**ways, None: ids})
        joins = [join_each(columns, *way) for way in (tried or {None: ids}).items()]
        best = {name: best_join(by_column[name] for by_column in joins) for name in columns}
        self.cells.unique(key := find_key(self.file, columns, best, ids[0]))
        if len(twice := np.flatnonzero(np.bincount(codes := columns[key].codes)[codes] > 1)):
            self.cells.refuse(twice, key, f"{key} is spelled two ways", "Keep one row.")
        return key, columns[key].tolist(), [by_column[key] for by_column in joins]

    def _person_or_image(self) -> Join:
        """Numbers may fit both. Then the likelier must account for every row and every image."""
        best = best_join(self.joins)
        rivals = [join for join in self.joins if join.by_image != best.by_image and join.fits]
        if not rivals or not best.contradicts(rival := best_join(rivals)):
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

    def values(self, rows: Array) -> dict[str, list[str]]:
        return {name: at_rows(column.tolist(), rows) for name, column in self.attributes.items()}
