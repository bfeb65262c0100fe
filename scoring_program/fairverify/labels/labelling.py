"""Who is in each image, and its attributes: from a table of images or people, or from folders."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np

from ..errors import FairverifyError, count, few_quoted, quote
from ..importing.cells import role_named
from ..io.annotations import stray_warnings, twin_warnings
from ..io.headers import header_key
from ..io.protocol import Protocol
from ..io.tables import open_table
from ..io.text import tidy
from .image_ids import folder_warnings, short_ids, stem
from .namesakes import homes, namesake_warnings, require_people_last
from .tables import PERSON, refuse_counter


@dataclass(frozen=True)
class Labelling:
    """The options that say where the labels are."""

    table: Path | None
    by: Sequence[str]
    given: Sequence[str] = ()
    key: str | None = None
    person: str | None = None

    def __post_init__(self) -> None:
        if not self.by or len(set(map(header_key, self.attributes))) < len(self.attributes):
            raise FairverifyError("Name a column in --by, and each only once, there or in --given.")
        if not self.table and (self.key or self.person):
            raise FairverifyError("--key and --person name columns of --labels. Give that too.")

    @property
    def attributes(self) -> list[str]:
        return [*self.by, *self.given]


class Image(NamedTuple):
    order: str  # the id that it is sorted by
    id: str
    short: str | None  # None: only the labels know of it
    person: str
    values: Sequence[str]


@dataclass
class Labelled:
    images: list[Image] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    names: dict[str, dict[str, str]] = field(default_factory=dict)  # of each attribute's codes


def label_by_folders(ids: Mapping[str, str], labelling: Labelling) -> Labelled:
    """`ids` has each image's id, by its short one."""
    attributes, width = labelling.attributes, len(labelling.by)
    folders = [stem(full).split("/")[:-1][-len(attributes) - 1 :] for full in ids.values()]
    for (short, full), own in zip(ids.items(), folders, strict=True):
        if len(own) <= len(attributes) or short.count("/") > len(own):
            raise FairverifyError(
                f"{quote(full, 100)} is not like {'/'.join(attributes)}/person/image. With no "
                "--labels, --by and then --given name each folder above the person's. Or give a "
                "table with --labels."
            )
    columns, paths = list(zip(*folders, strict=True)), list(map("/".join, folders))
    fix = "make labels with `fairverify import folder --person-depth`"
    require_people_last(f"{'/'.join(attributes)}/person/image", columns, width, fix)
    people = homes(paths, columns[:width], columns[width:-1])
    images = [
        Image(short, full, short, person, own[:-1])
        for (short, full), person, own in zip(ids.items(), people, folders, strict=True)
    ]
    return Labelled(images, namesake_warnings(paths, people, f"a column {PERSON} of --labels"))


class _Reading(NamedTuple):
    """One way in which a column may name the images, or the folders that hold them."""

    by_image: bool
    written: list[str]  # the column's values, as they are compared
    rows: dict[str, int]  # of the table, by each image's short id
    fits: bool  # most of the rows, or most of the images or folders, are matched

    @classmethod
    def of(cls, by_image: bool, spellings: Mapping[str, str], written: list[str]) -> "_Reading":
        row_of = {key: row for row, key in enumerate(written) if key}
        rows = {short: row_of[own] for short, own in spellings.items() if own in row_of}
        fewer = min(len(row_of), len(set(spellings.values())))
        return cls(by_image, written, rows, 2 * len(set(rows.values())) > fewer)


class _Spellings:
    """The names by which a table may know each image, or its folder."""

    def __init__(self, ids: Mapping[str, str]) -> None:
        self.full = {short: stem(name) for short, name in ids.items()}
        self.short = {short: short for short in ids}
        files = {short: short.rpartition("/")[2] for short in ids}
        self.files = files if len(set(files.values())) == len(ids) else {}
        self.folders = [
            {short: path.rpartition("/")[0] for short, path in paths.items()}
            for paths in (self.full, self.short)
        ]
        self.folders.append({s: path.rpartition("/")[2] for s, path in self.folders[0].items()})

    def readings(self, values: list[str]) -> tuple[_Reading, _Reading]:
        """The best as images, and the best as folders."""
        stems = list(map(stem, values))
        ways = [(self.full, stems), (self.short, short_ids(values)), (self.files, stems)]
        paths = [tidy(value).replace("\\", "/").rstrip("/") for value in values]
        images = [_Reading.of(True, *way) for way in ways]
        folders = [_Reading.of(False, own, paths) for own in self.folders]
        by_image, by_folder = (max(own, key=lambda r: len(r.rows)) for own in (images, folders))
        return by_image, by_folder


class LabelTable:
    def __init__(self, path: Path, labelling: Labelling, ids: Mapping[str, str]) -> None:
        """`ids` has each image's id, by its short one."""
        self.path, self.labelling, self.ids = path, labelling, ids
        named = [name for name in (labelling.key, labelling.person) if name]
        reader = open_table(path, [*labelling.attributes, *named])
        self.table = reader.read([PERSON] if labelling.key else None)
        self.titles = [title for title in reader.header.titles if title]
        usual = (name for name in self.table.fields if header_key(name) == header_key(PERSON))
        self.person = labelling.person or next(usual, None)
        self.key, self.reading = self._find_key()

    def _is_person(self, column: str) -> bool:
        return header_key(column) == header_key(self.person or "")

    def _reading(self, column: str, spellings: _Spellings) -> _Reading:
        by_image, by_folder = spellings.readings(self.table[column].whole_numbers().tolist())
        if by_image.fits and by_folder.fits:  # both are numbered
            return by_image if self.person and not self._is_person(column) else by_folder
        return max(by_image, by_folder, key=lambda own: (own.fits, len(own.rows)))

    def _find_key(self) -> tuple[str, _Reading]:
        given, spellings, table = self.labelling.key, _Spellings(self.ids), self.table
        columns = (
            [given] if given else [n for n in table.fields if n not in self.labelling.attributes]
        )
        readings = {name: self._reading(name, spellings) for name in columns}
        fitting = [name for name, own in readings.items() if own.fits or (given and own.rows)]
        keys = fitting
        if any(readings[name].by_image and not self._is_person(name) for name in fitting):
            # In a table of images, the column of people fits their folders too, but it repeats.
            keys = [
                name
                for name in fitting
                if len(table[name].words) == len(table)
                or (readings[name].by_image and not self._is_person(name))
            ]
        if len(keys) > 1:
            raise FairverifyError(
                f"{self.path}: the columns {few_quoted(keys)} all fit the images or their folders. "
                "Name the right one with --key."
            )
        if not fitting:
            what = f"the column {quote(given)} does not name" if given else "no column names"
            raise FairverifyError(
                f"{self.path}: {what} the images, or the folders that hold them. An image's id "
                f"looks like {quote(next(iter(self.ids.values())), 100)}, and the columns are "
                f"{few_quoted(self.titles)}. Correct the table, or name the column with --key."
            )
        if not given:
            others = [n for n in columns if n != keys[0] and len(table[n].words) == len(table)]
            others = [name for name in others if not self._is_person(name)]
            refuse_counter(table, keys[0], others, role_named(keys[0]) == "counter", keys[0])
        return keys[0], readings[keys[0]]

    def _keys(self) -> list[str]:
        keys = self.table.unique(self.key)
        if len(set(self.reading.written)) < len(keys):
            codes = np.unique(self.reading.written, return_inverse=True)[1]
            twice = np.flatnonzero(np.bincount(codes)[codes] > 1)
            self.table.refuse(twice, self.key, f"{self.key} is spelled two ways", "Keep one row.")
        return keys

    def _people(
        self, columns: Sequence[Sequence[str]], protocol: Protocol, warnings: list[str]
    ) -> list[str]:
        if "people" in protocol.unknown:
            raise FairverifyError(
                f"{self.path} comes from a list that does not say who is in each image, so two "
                "strangers could be one person. Use `fairverify score`, on the listed pairs."
            )
        if not self.person:
            if self.reading.by_image:
                raise FairverifyError(
                    f"{self.path} has a row for each image, but no column {PERSON}. Name the "
                    f"column of people with --person. The columns are {few_quoted(self.titles)}."
                )
            width = len(self.labelling.by)
            found = homes(self.reading.written, columns[:width], columns[width:])
            warnings += namesake_warnings(self.reading.written, found, f"a column {PERSON}")
            return found
        people = self.table.ids(self.person).whole_numbers()
        warnings += stray_warnings(self.table, {self.person: people}, protocol)
        warnings += twin_warnings(self.table, people, self.person)
        return people.tolist()

    def _require_one_folder_each(self) -> None:
        folders: dict[int, str] = {}
        for short, row in self.reading.rows.items():
            if folders.setdefault(row, folder := short.rpartition("/")[0]) != folder:
                raise FairverifyError(
                    f"{self.path}: line {self.table.lines[row]} fits both {quote(folders[row])} "
                    f"and {quote(folder)}. Write a row for each, with its path. If they are one "
                    f"person, give both rows the same value in a column {PERSON}."
                )

    def _add_unlabelled(self, found: Labelled, unembedded: Collection[str]) -> None:
        unknown, strangers = [], dict[str, None]()
        for short in (short for short in self.ids if short not in self.reading.rows):
            folder = short.rpartition("/")[0]
            if self.reading.by_image or not folder or short in unembedded:
                unknown.append(self.ids[short])
                continue
            blank, strangers[folder] = [""] * len(self.labelling.attributes), None
            found.images.append(Image(short, self.ids[short], short, f"{folder}/", blank))
        if unknown:
            found.warnings.append(
                f"{self.path} has no row for {count(len(unknown), 'image')}, left out since the "
                f"person is unknown: {few_quoted(unknown)}."
            )
        if strangers:
            found.warnings.append(
                f"{self.path} has no row for {count(len(strangers), 'folder')}, counted as people "
                f"in no group: {few_quoted(strangers)}."
            )

    def values_near(self, files: Iterable[str]) -> dict[str, list[str]]:
        """The attributes of each file that a row names, by itself or by its folder."""
        row_of = {key: row for row, key in enumerate(self.reading.written)}
        protocol, found = Protocol.beside(self.path), {}
        columns = [self.table.category(n, protocol.names_of(n)).tolist() for n in self.labelling.by]
        for name in files:
            path = PurePosixPath(name)
            parts = (path.parent / path.stem if self.reading.by_image else path.parent).parts
            keys = (name, *("/".join(parts[start:]) for start in range(len(parts))))
            if (row := next((row_of[key] for key in keys if key in row_of), None)) is not None:
                found[name] = [column[row] for column in columns]
        return found

    def label(self, has_all_photos: bool, unembedded: Collection[str]) -> Labelled:
        """An image that only the table lists has failed, unless there is surely no such photo."""
        table, reading, protocol = self.table, self.reading, Protocol.beside(self.path)
        names = {name: protocol.names_of(name) for name in self.labelling.attributes}
        columns = {name: table.category(name, declared) for name, declared in names.items()}
        found, keys = Labelled([], stray_warnings(table, columns, protocol), names), self._keys()
        texts = [column.tolist() for column in columns.values()]
        people, values = (
            self._people(texts, protocol, found.warnings),
            list(zip(*texts, strict=True)),
        )
        for short, row in reading.rows.items():
            order = reading.written[row] if reading.by_image else short
            found.images.append(Image(order, self.ids[short], short, people[row], values[row]))
        if not reading.by_image:
            self._require_one_folder_each()
        else:
            found.warnings += folder_warnings(
                {str(self.path): keys, "the systems": self.ids.values()}
            )
        self._add_unlabelled(found, unembedded)
        unused = sorted(set(range(len(keys))) - set(reading.rows.values()))
        if reading.by_image and not has_all_photos:
            found.images += [
                Image(reading.written[row], keys[row], None, people[row], values[row])
                for row in unused
            ]
        elif unused:
            found.warnings.append(
                f"{self.path}: no image was found for {count(len(unused), 'row')}, left out of "
                f"every figure: {few_quoted([keys[row] for row in unused])}."
            )
        return found
