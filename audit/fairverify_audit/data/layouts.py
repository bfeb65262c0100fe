"""Readers for the published layouts of four face data sets, and for a CSV of your own."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TypeVar

import numpy as np

from fairverify import FairverifyError
from fairverify.errors import Notice, count, few_quoted
from fairverify.io.annotations import MISSING_MARKS
from fairverify.io.columns import Column, InputTable
from fairverify.io.headers import header_key, ids_layout
from fairverify.io.local.user_table import UserTable
from fairverify.io.tables import TableReader, read_bytes, read_table
from fairverify.io.text import TextError, decode, loose_spelling
from fairverify.labels.labelling import label_images
from fairverify.labels.lfwa import read_lfwa
from fairverify.labels.photos import list_photos
from fairverify.labels.table import Labelling, at_rows

Value = TypeVar("Value")
_UTK_NAME = re.compile(r"(\d{1,3})_([01])_([0-4])_\d+")
_UTK_RACES = ("White", "Black", "Asian", "Indian", "Other")
_LFWA_RACES = ("White", "Black", "Asian", "Indian")
# A spreadsheet reads two of FairFace's age bands as dates.
_DATES = (
    (re.compile(r"0?9-(mar|0?3)|(mar|0?3)-0?9|0?3-sep|sep-0?3"), "3-9"),
    (re.compile(r"19-(oct|10)|oct-19"), "10-19"),
)
_FAIRFACE_AGES = ("0-2", "3-9", *(f"{n}0-{n}9" for n in range(1, 7)), "more than 70")
_FAIRFACE_VALUES = {
    "gender": ("female", "male"),
    "race": (
        "White",
        "Black",
        "East Asian",
        "Southeast Asian",
        "Indian",
        "Middle Eastern",
        "Latino_Hispanic",
    ),
}
_IDENTITIES = "identity_celeba.txt"
_YEARS = re.compile(r"\d+(\.\d*)?")
_PERSON = ("person", "personid", "subject", "subjectid", "identity", "identityid")
YOUNG_BELOW = 40


@dataclass
class LabelSet:
    files: list[str]
    columns: dict[str, list[str]]  # a blank is unknown
    # Two-valued forms of the columns, where they differ.
    binary: dict[str, list[str]] = field(default_factory=dict)
    people: list[str] | None = None
    sensitive: str | None = "race"  # the paper's choice for this data set
    warnings: list[Notice] = field(default_factory=list)
    # A faulty column matters only if it is chosen.
    faults: dict[str, FairverifyError] = field(default_factory=dict)


def _near(root: Path, pattern: str) -> list[Path]:
    """The matching files in a folder, or else one level down, whatever their case."""
    for level in ("*", "*/*"):
        if paths := sorted(p for p in root.glob(level) if fnmatchcase(p.name.lower(), pattern)):
            return paths
    return []


def _find(root: Path, *patterns: str) -> list[Path]:
    if root.is_file():
        return [root]
    for pattern in patterns:
        if paths := _near(root, pattern):
            return paths
    raise FairverifyError(
        f"{root}: no {' or '.join(patterns)}. Give the folder that holds the data set's labels."
    )


def _each_column(
    names: Iterable[str], read: Callable[[str], list[Value]]
) -> tuple[dict[str, list[Value]], dict[str, FairverifyError]]:
    columns, faults = {}, {}
    for name in names:
        try:
            columns[name] = read(name)
        except FairverifyError as problem:
            faults[name] = problem
    return columns, faults


def _category(table: InputTable, name: str) -> Column:
    column = table.category(name)
    for word in column.words:
        if word.lower() in MISSING_MARKS:
            fix = "If it means unknown, leave the field blank. If not, spell it out."
            table.refuse(column.rows_of(word), name, f"{name} is unclear", fix)
    if header_key(name) == "age":
        odd = np.array([bool(word) and not _YEARS.fullmatch(word) for word in column.words])
        if 0 < len(rows := np.flatnonzero(odd[column.codes])) < len(table) / 2:
            table.refuse(rows, name, f"{name} is not a number", "Write years, or leave it blank.")
    return column


def _binary_race(race: str) -> str:
    return race and ("White" if race.lower() == "white" else "non-White")


def _binary_age(years: float) -> str:
    return "young" if years < YOUNG_BELOW else "not young"


def _binary(races: list[str], lowest_ages: list[int]) -> dict[str, list[str]]:
    return {"race": list(map(_binary_race, races)), "age": list(map(_binary_age, lowest_ages))}


def utkface(root: Path) -> LabelSet:
    parsed = {name: _UTK_NAME.match(name.rpartition("/")[2]) for name in list_photos(root)}
    good = {name: match for name, match in parsed.items() if match}
    ages, races = [int(m[1]) for m in good.values()], [_UTK_RACES[int(m[3])] for m in good.values()]
    columns = {
        "gender": [("male", "female")[int(m[2])] for m in good.values()],
        "race": races,
        "age": [
            f"{age // 10}0-{age // 10}9".removeprefix("0") if age < 70 else "more than 70"
            for age in ages
        ],
    }
    labels = LabelSet(list(good), columns, _binary(races, ages))
    if odd := [name for name in parsed if name not in good]:
        text = f"Left out {count(len(odd), 'file')} whose name lacks a label: {few_quoted(odd)}."
        labels.warnings.append(Notice("audit-name-lacks-label", text))
    return labels


def fairface(root: Path) -> LabelSet:
    files: list[str] = []
    columns: dict[str, list[str]] = {"gender": [], "race": [], "age": []}
    for path in _find(root, "fairface_label_*.csv"):
        table = read_table(path, ["file", *columns])
        ages = (
            table["age"]
            .map(loose_spelling)
            .map(lambda text: next((band for date, band in _DATES if date.fullmatch(text)), text))
        )
        for word in ages.words:
            if word not in _FAIRFACE_AGES:
                table.refuse(
                    ages.rows_of(word),
                    "age",
                    "age is not a band",
                    "Download the labels again, and do not save them from a spreadsheet.",
                )
        files += table.unique("file")
        for name, known in _FAIRFACE_VALUES.items():
            spellings = {header_key(value): value for value in known} | {"": ""}
            column = table[name].map(header_key)
            for word in set(column.words) - set(spellings):
                fix = f"Use one of: {', '.join(known)}; or leave it blank."
                table.refuse(column.rows_of(word), name, f"{name} is unknown", fix)
            columns[name] += column.map(spellings.__getitem__).tolist()
        columns["age"] += ages.tolist()
    return LabelSet(
        files,
        columns,
        _binary(columns["race"], [int(re.findall(r"\d+", age)[0]) for age in columns["age"]]),
    )


def _celeba_text(path: Path) -> tuple[InputTable, int]:
    """Line 1 is the number of rows, and the header has no title for the file names."""
    try:
        declared, _, rest = decode(read_bytes(path)).partition("\n")
        total = int(declared)
    except (TextError, ValueError):
        raise FairverifyError(
            f"{path}: line 1 must be the number of images. Download the file again."
        ) from None
    data = f"\nimage_id {rest}".encode()  # the blank line keeps the lines' numbers
    return TableReader(data, str(path), ["image_id", "Male", "Young"]).read(None), total


def _yes_no(flags: dict[str, list[bool]]) -> dict[str, list[str]]:
    """Named so that "yes" sorts last, and is the positive class."""
    columns = {
        name: [f"{name}: {'yes' if flag else 'no'}" for flag in values]
        for name, values in flags.items()
    }
    return columns | {"gender": ["male" if flag else "female" for flag in flags["Male"]]}


def celeba(root: Path) -> LabelSet:
    path = _find(root, "list_attr_celeba.txt", "list_attr_celeba.csv")[0]
    table, total = (
        _celeba_text(path)
        if path.suffix.lower() == ".txt"
        else (read_table(path, ["image_id", "Male", "Young"], None), 0)
    )
    flags, faults = _each_column(
        (name for name in table.fields if name != "image_id"),
        lambda name: (table.numbers(name) > 0).tolist(),
    )
    for name in {"Male", "Young"} & set(faults):
        raise faults[name]
    ages = ["young" if young else "not young" for young in flags["Young"]]
    labels = LabelSet(
        table.unique("image_id"), _yes_no(flags) | {"age": ages}, sensitive="age", faults=faults
    )
    if total and total != len(table):
        text = f"{path} says that it has {total:,} rows, but has {len(table):,}."
        labels.warnings.append(Notice("audit-row-count", text))
    if identities := _near(path.parent, _IDENTITIES) or _near(root, _IDENTITIES):
        known = read_table(identities[0], ["file", "person"], layout=ids_layout(["file", "person"]))
        person = dict(zip(known.unique("file"), known["person"].tolist(), strict=True))
        labels.people = [person.get(name, name) for name in labels.files]
        if absent := [name for name in labels.files if name not in person]:
            text = (
                f"{identities[0]} names nobody for {count(len(absent), 'image')}, each of which "
                f"counts as a person: {few_quoted(absent)}."
            )
            labels.warnings.append(Notice("audit-people-unknown", text))
    return labels


def lfwa(root: Path) -> LabelSet:
    path = _find(root, "lfw_att_73.mat", "lfw_att_73.csv")[0]
    files, flags = read_lfwa(path)
    if not {"Male", *_LFWA_RACES} <= set(flags):
        raise FairverifyError(f"{path} has no gender and race columns. Use the 73-attribute file.")
    # The race columns are neither exclusive nor complete.
    races = [[race for race in _LFWA_RACES if flags[race][row]] for row in range(len(files))]
    columns = _yes_no({name: values.tolist() for name, values in flags.items()}) | {
        "race": [r[0] if len(r) == 1 else "" for r in races]
    }
    binary = {"race": ["White" if white else "non-White" for white in flags["White"]]}
    return LabelSet(files, columns, binary, [name.partition("/")[0] for name in files])


def _two_valued(name: str, values: list[str]) -> list[str]:
    """The paper's binarisation, for a column that plainly holds races or ages in years."""
    distinct = set(values) - {""}
    if header_key(name) == "race" and "white" in map(str.lower, distinct):
        return list(map(_binary_race, values))
    if header_key(name) == "age" and all(_YEARS.fullmatch(v) for v in distinct):
        ages = [v and _binary_age(float(v)) for v in values]
        if len(set(ages) - {""}) == 2:  # else they are codes, not years
            return ages
    return values


def _person_column(file: UserTable) -> str | None:
    names = [name for name in file.names if header_key(name) in _PERSON]
    if len(names := [name for name in names if header_key(name) == "person"] or names) > 1:
        raise FairverifyError(
            f"{file.path}: {' and '.join(names)} could each be the person. Rename one to person."
        )
    return names[0] if names else None


def csv(root: Path, photos: Path | None = None, chosen: Sequence[str] = ()) -> LabelSet:
    """Rows of `file` stay as they are, since a run keeps their digest. Any other table is joined
    to the photos as `evaluate` joins it, by the `chosen` attributes."""
    path = _find(root, "labels.csv")[0]
    file = UserTable(path, headers=[["file"], chosen])
    person, warnings = _person_column(file), []
    if key := file.titled("file"):
        table = file.read(file.names)
        files, people = table.unique(key), None
        if person:
            table.filled(person)
            people = _category(table, person).tolist()
        else:
            text = f"{path} has no person column, so one person may be in both train and test."
            warnings.append(Notice("audit-people-unknown", text))
    elif ids := list(list_photos(photos or path.parent)):
        labelled = label_images(ids, Labelling(path, chosen, person=person))
        assert labelled.table
        kept = np.flatnonzero((labelled.rows >= 0) & list(map(bool, labelled.people)))
        table, key = labelled.table.cells.only(labelled.rows[kept]), labelled.table.key
        files, people, warnings = (
            at_rows(ids, kept),
            at_rows(labelled.people, kept),
            labelled.warnings,
        )
    else:
        raise FairverifyError(f"{photos or path.parent} has no image. Unpack the images there.")
    others = (name for name in file.names if name not in (key, person))
    columns, faults = _each_column(others, lambda name: _category(table, name).tolist())
    binary = {name: _two_valued(name, values) for name, values in columns.items()}
    return LabelSet(files, columns, binary, people, None, warnings, faults)


LAYOUTS: dict[str, Callable[[Path], LabelSet]] = {
    "utkface": utkface,
    "fairface": fairface,
    "celeba": celeba,
    "lfwa": lfwa,
    "csv": csv,
}
