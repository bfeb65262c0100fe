"""Readers for the published layouts of four face data sets, and for a CSV of your own."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

import numpy as np

from fairverify import FairverifyError
from fairverify.errors import Notice, count, few_quoted
from fairverify.io.annotations import MISSING_MARKS
from fairverify.io.columns import InputTable
from fairverify.io.headers import header_key, ids_layout
from fairverify.io.local.user_table import UserTable
from fairverify.io.tables import TableReader, read_bytes, read_table
from fairverify.io.text import TextError, decode, loose_spelling
from fairverify.labels.labelling import label_images
from fairverify.labels.lfwa import read_lfwa
from fairverify.labels.photos import list_photos
from fairverify.labels.table import Labelling, at_rows
from fairverify.metrics.arrays import Array

_UTK_NAME = re.compile(r"(\d{1,3})_([01])_([0-4])_\d+")
_UTK_RACES = ("White", "Black", "Asian", "Indian", "Other")
_LFWA_RACES = ("White", "Black", "Asian", "Indian")
# A spreadsheet reads two of FairFace's age bands as dates.
_DATES = (
    (re.compile(r"0?9-(mar|0?3)|(mar|0?3)-0?9|0?3-sep|sep-0?3"), "3-9"),
    (re.compile(r"19-(oct|10)|oct-19"), "10-19"),
)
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
    "age": ("0-2", "3-9", *(f"{n}0-{n}9" for n in range(1, 7)), "more than 70"),
}
_IDENTITIES = "identity_celeba.txt"
_YEARS = re.compile(r"\d+(\.\d*)?")
_PERSON = ("person", "personid", "subject", "subjectid", "identity", "identityid")
YOUNG_BELOW = 40


@dataclass(frozen=True)
class LabelSet:
    files: list[str]
    columns: dict[str, list[str]]  # a blank is unknown
    # Two-valued forms of the columns, where `_two_valued` does not give them.
    binary: dict[str, list[str]] = field(default_factory=dict)
    people: list[str] | None = None
    sensitive: str | None = "race"  # the paper's choice for this data set
    warnings: list[Notice] = field(default_factory=list)
    # More columns. Each is read only if it is chosen, so that a fault in another does not matter.
    unread: Mapping[str, Callable[[], list[str]]] = field(default_factory=dict)

    def column(self, name: str | None, role: str, multi_valued: bool) -> list[str]:
        for title in (titles := {**self.unread, **self.columns}):
            if name and header_key(title) == header_key(name):
                values = self.columns[title] if title in self.columns else self.unread[title]()
                if multi_valued:
                    return values
                return self.binary.get(title) or _two_valued(title, values)
        raise FairverifyError(f"Choose the {role} from: {', '.join(titles)}.")


def left_out(code: str, names: Sequence[str], why: str, unit: str = "row") -> list[Notice]:
    text = f"Left out {count(len(names), unit)} {why}: {few_quoted(names)}."
    return [Notice(code, text)] * bool(names)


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


def _category(table: InputTable, name: str) -> list[str]:
    column = table.category(name)
    for word in column.words:
        if word.lower() in MISSING_MARKS:
            fix = "If it means unknown, leave the field blank. If not, spell it out."
            table.refuse(column.rows_of(word), name, f"{name} is unclear", fix)
    if header_key(name) == "age":
        odd = np.array([bool(word) and not _YEARS.fullmatch(word) for word in column.words])
        if 0 < len(rows := np.flatnonzero(odd[column.codes])) < len(table) / 2:
            table.refuse(rows, name, f"{name} is not a number", "Write years, or leave it blank.")
    return column.tolist()


def _two_valued(name: str, values: list[str]) -> list[str]:
    """The paper's binarisation, for a column that plainly holds races or ages in years."""
    distinct = set(values) - {""}
    if header_key(name) == "race" and "white" in map(str.lower, distinct):
        return [race and ("White" if race.lower() == "white" else "non-White") for race in values]
    if header_key(name) == "age" and all(map(_YEARS.fullmatch, distinct)):
        ages = _binary_ages(values)
        if len(set(ages) - {""}) == 2:  # else they are codes, not years
            return ages
    return values


def _binary_ages(ages: list[str]) -> list[str]:
    """From years, or from the first year of each band."""
    young = {age for age in set(ages) if age and int(re.findall(r"\d+", age)[0]) < YOUNG_BELOW}
    return [age and ("young" if age in young else "not young") for age in ages]


def utkface(root: Path) -> LabelSet:
    parsed = {name: _UTK_NAME.match(name.rpartition("/")[2]) for name in list_photos(root)}
    good = {name: match for name, match in parsed.items() if match}
    decades = [int(match[1]) // 10 for match in good.values()]
    columns = {
        "gender": [("male", "female")[int(match[2])] for match in good.values()],
        "race": [_UTK_RACES[int(match[3])] for match in good.values()],
        "age": [f"{n}0-{n}9".removeprefix("0") if n < 7 else "more than 70" for n in decades],
    }
    odd = [name for name in parsed if name not in good]
    warnings = left_out("audit-name-lacks-label", odd, "whose name lacks a label", "file")
    return LabelSet(list(good), columns, {"age": _binary_ages(columns["age"])}, warnings=warnings)


def _age_band(word: str) -> str:
    text = loose_spelling(word)
    return next((band for date, band in _DATES if date.fullmatch(text)), text)


def fairface(root: Path) -> LabelSet:
    files, columns = list[str](), {name: list[str]() for name in _FAIRFACE_VALUES}
    for path in _find(root, "fairface_label_*.csv"):
        table = read_table(path, ["file", *columns])
        files += table.unique("file")
        for name, known in _FAIRFACE_VALUES.items():
            plain = _age_band if name == "age" else header_key
            spellings = {plain(value): value for value in ("", *known)}
            column = table[name].map(plain)
            for word in set(column.words) - set(spellings):
                fix = f"Download the labels again, or use one of: {', '.join(known)}; or a blank."
                table.refuse(column.rows_of(word), name, f"{name} is unknown", fix)
            columns[name] += column.map(spellings.__getitem__).tolist()
    return LabelSet(files, columns, {"age": _binary_ages(columns["age"])})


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


def _yes_no(name: str, flags: Array) -> list[str]:
    """Named so that "yes" sorts last, and is the positive class."""
    return np.where(flags, f"{name}: yes", f"{name}: no").tolist()


def celeba(root: Path) -> LabelSet:
    path = _find(root, "list_attr_celeba.txt", "list_attr_celeba.csv")[0]
    table, total = (
        _celeba_text(path)
        if path.suffix.lower() == ".txt"
        else (read_table(path, ["image_id", "Male", "Young"], None), 0)
    )

    def read(name: str) -> list[str]:
        return _yes_no(name, table.numbers(name) > 0)

    columns = {
        "gender": np.where(table.numbers("Male") > 0, "male", "female").tolist(),
        "age": np.where(table.numbers("Young") > 0, "young", "not young").tolist(),
    }
    unread = {name: partial(read, name) for name in table.fields if name != "image_id"}
    files, people, warnings = table.unique("image_id"), None, []
    if total and total != len(table):
        text = f"{path} says that it has {total:,} rows, but has {len(table):,}."
        warnings.append(Notice("audit-row-count", text))
    if identities := _near(path.parent, _IDENTITIES) or _near(root, _IDENTITIES):
        known = read_table(identities[0], ["file", "person"], layout=ids_layout(["file", "person"]))
        person = dict(zip(known.unique("file"), known["person"].tolist(), strict=True))
        people = [person.get(name, name) for name in files]
        if absent := [name for name in files if name not in person]:
            text = (
                f"{identities[0]} names nobody for {count(len(absent), 'image')}, each of which "
                f"counts as a person: {few_quoted(absent)}."
            )
            warnings.append(Notice("audit-people-unknown", text))
    return LabelSet(files, columns, {}, people, "age", warnings, unread)


def lfwa(root: Path) -> LabelSet:
    path = _find(root, "lfw_att_73.mat", "lfw_att_73.csv")[0]
    files, flags = read_lfwa(path)
    if not {"Male", *_LFWA_RACES} <= set(flags):
        raise FairverifyError(f"{path} has no gender and race columns. Use the 73-attribute file.")
    # The race columns are neither exclusive nor complete.
    races = [[race for race in _LFWA_RACES if flags[race][row]] for row in range(len(files))]
    columns = {name: _yes_no(name, values) for name, values in flags.items()}
    columns["gender"] = np.where(flags["Male"], "male", "female").tolist()
    columns["race"] = [named[0] if len(named) == 1 else "" for named in races]
    binary = {"race": np.where(flags["White"], "White", "non-White").tolist()}
    return LabelSet(files, columns, binary, [name.partition("/")[0] for name in files])


def _person_column(file: UserTable) -> str | None:
    names = [name for name in file.names if header_key(name) in _PERSON]
    if len(names := [name for name in names if header_key(name) == "person"] or names) > 1:
        raise FairverifyError(
            f"{file.path}: {' and '.join(names)} could each be the person. Rename one to person."
        )
    return names[0] if names else None


def csv(
    root: Path, photos: Path | None = None, target: str = "", sensitive: str | None = None
) -> LabelSet:
    """Rows of `file` stay as they are, since a run keeps their digest. Any other table is joined
    to the photos as `evaluate` joins it, with the target as a condition: a person's may vary."""
    path = _find(root, "labels.csv")[0]
    by, given, photos = [sensitive] if sensitive else [], [target], photos or path.parent
    file = UserTable(path, headers=[["file"], by + given])
    person, people, warnings = _person_column(file), None, []
    if key := file.titled("file"):
        table = file.read(file.names)
        files = table.unique(key)
        if person:
            table.filled(person)
            people = _category(table, person)
        else:
            text = f"{path} has no person column, so one person may be in both train and test."
            warnings.append(Notice("audit-people-unknown", text))
    elif ids := list(list_photos(photos)):
        try:
            labelled = label_images(ids, Labelling(path, by, given, person=person, root=photos))
        except FairverifyError as problem:
            fix = " `audit` has no such option: title the images `file`, and the people `person`."
            raise FairverifyError(f"{problem}{fix * (' --' in str(problem))}") from None
        assert labelled.table
        kept = np.flatnonzero((labelled.rows >= 0) & list(map(bool, labelled.people)))
        table, key = labelled.table.cells.only(labelled.rows[kept]), labelled.table.key
        files, people = at_rows(ids, kept), at_rows(labelled.people, kept)
        warnings = labelled.warnings
    else:
        raise FairverifyError(f"{photos} has no image. Unpack the images there.")
    unread = {n: partial(_category, table, n) for n in file.names if n not in (key, person)}
    return LabelSet(files, {}, {}, people, None, warnings, unread)


LAYOUTS: dict[str, Callable[[Path], LabelSet]] = {
    "utkface": utkface,
    "fairface": fairface,
    "celeba": celeba,
    "lfwa": lfwa,
    "csv": csv,
}
