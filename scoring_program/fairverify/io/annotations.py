"""`images.csv`: who is in each image, and the image's attributes."""

import re
import shlex
from bisect import bisect
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..errors import SHOWN, FairverifyError, FaultyReferenceError, Notice, quote
from ..metrics.arrays import Array, factorize
from ..metrics.design import Classes
from .columns import Column, InputTable
from .numbers import is_decimal, parse_decimal, unclear_comma
from .outputs import write_csv, write_json
from .paths import PROTOCOL
from .protocol import Protocol
from .tables import read_table
from .text import loose_spelling

PERSON = "SUBJECT_ID"
MISSING_MARKS = {
    *("na", "n/a", "n.a", "#n/a", "<na>", "nan", "null", "nil", "none", "?", "-", "--"),
    *("unknown", "unk", "not known", "not stated", "not given", "not specified", "unspecified"),
    *("not available", "not reported", "not recorded", "not disclosed", "undisclosed"),
    *("missing", "undefined", "undetermined", "unlabelled", "unlabeled", "no data"),
    *("prefer not to say", "prefer not to answer", "declined", "refused", "don't know"),
}
BANDS = re.compile(r"(:-?\d+(\.\d+)?(e[+-]\d+)?)+$|:each$")  # after an attribute's title
_MOST_CODES = 12  # the Monk scale of skin tones has 10
_SYNONYMS = ("female f woman women", "male m man men", "yes y true", "no n false")
_USUAL = {word: line.split()[0] for line in _SYNONYMS for word in line.split()}


@dataclass(frozen=True)
class Annotations:
    ids: list[str]
    subjects: Column
    attributes: dict[str, Column]
    protocol: Protocol
    warnings: list[Notice]

    @classmethod
    def load(cls, path: Path, protocol: Protocol | None = None) -> "Annotations":
        """By default, under the protocol beside the file."""
        protocol = protocol or Protocol.beside(path)
        required = ["TEMPLATE_ID", PERSON]
        table = read_table(path, required, protocol.attributes, error=FaultyReferenceError)
        if absent := [name for name in protocol.attributes if name not in table]:
            raise FaultyReferenceError(
                f"{path}: no column {', '.join(absent)}. Add it, or list the columns you have "
                'under "protected" and "legitimate" in a protocol.json beside this file.'
            )
        ids = table.unique("TEMPLATE_ID")
        subjects = table.ids(PERSON).whole_numbers().sorted()
        attributes = {name: _attribute(table, name, protocol) for name in protocol.attributes}
        warnings = stray_warnings({PERSON: subjects, **attributes}, protocol, table)
        warnings += twin_warnings({PERSON: subjects}, table)
        return cls(ids, subjects, attributes, protocol, warnings)

    def write(self, path: Path, rows: Array) -> None:
        """These rows as a table, with the protocol beside it."""
        columns = [
            Column(column.codes[rows], column.words).tolist()
            for column in (self.subjects, *self.attributes.values())
        ]
        header = ["TEMPLATE_ID", PERSON, *self.attributes]
        write_csv(path, header, zip([self.ids[row] for row in rows], *columns, strict=True))
        write_json(path.with_name(PROTOCOL), self.protocol.to_dict(), force=True)

    def classes(self, names: Sequence[str]) -> Classes:
        """Number the combinations of the named attributes. No names give one class."""
        codes = np.zeros(len(self.ids), np.int64)
        known = np.ones(len(self.ids), bool)
        for name in names:
            known[self.attributes[name].rows_of("")] = False
        codes = codes[known]
        tuples: list[tuple[str, ...]] = [()]
        for name in names:
            column = self.attributes[name]
            size = len(column.words)
            keys, codes = factorize(codes.astype(np.int64) * size + column.codes[known])
            words = self._labels(name)
            tuples = [(*tuples[key // size], words[key % size]) for key in keys.tolist()]
        full = np.full(len(self.ids), -1, np.int32)
        full[known] = codes
        return Classes(full, [", ".join(values) or "all" for values in tuples])

    def group_names(self) -> list[str]:
        """Each image's, or a blank."""
        groups = self.classes(self.protocol.protected)
        return Column(groups.codes, [*groups.labels, ""]).tolist()

    def _labels(self, name: str) -> list[str]:
        words = self.attributes[name].words
        labels = [self.protocol.label(name, word) for word in words]
        if len(set(labels)) < len(labels):  # two codes with one name are still two values
            return [f"{label} ({word})" for label, word in zip(labels, words, strict=True)]
        return labels


def stray_warnings(
    columns: Mapping[str, Column],
    protocol: Protocol,
    table: InputTable | None = None,
    fix: str = "leave the field blank",
) -> list[Notice]:
    effect = f"which counts as a value of its own. If it means unknown, {fix}."
    return [
        Notice("stray-value", f"{_cited(table, name, column, word)}, {effect}")
        for name, column in columns.items()
        for word in _strays(column)
        if word not in protocol.names_of(name)
    ]


def twin_warnings(columns: Mapping[str, Column], table: InputTable | None = None) -> list[Notice]:
    """Generated ids can differ in case alone, so this is no error."""
    effect = "which count as two values. If they are one, use one spelling."
    return [
        Notice("spelled-twice", f"{_cited(table, name, column, *twins)}, {effect}")
        for name, column in columns.items()
        if (twins := column.spelled_twice())
    ]


def _meanings(column: Column) -> dict[str, str]:
    """An initial may stand for its word, and a code of 0 or 1 for any of several words."""
    spelt = {w: re.sub(r"(?<=[a-z])[ _-](?=[a-z])", "", loose_spelling(w)) for w in column.words}
    words = [spelt[w] for w in spelt if spelt[w].isalpha() and not _is_missing(w)]
    full = {word[0]: word for word in words if len(word) > 3}  # not I for III, or A for AB
    if len(words) > 1 or _USUAL.keys() & words:
        full["0" if "0" in spelt else "1"] = words[0]
    return {word: _USUAL.get(meant := full.get(s, s), meant) for word, s in spelt.items()}


def as_classes(
    name: str,
    column: Column,
    flag: str,
    named: Collection[str],
    table: InputTable | None = None,
    is_title: bool = False,
) -> Column:
    """In the bands that its name asks for. `flag` is the option that makes groups of it, if any."""
    numbers = {w: parse_decimal(w) for w in column.words if is_decimal(w)}
    if name.endswith(":each"):
        return column
    # A table's own title, such as "ratio 16:9", asks for no bands unless its numbers need them.
    if (asked := BANDS.search(name)) and (not is_title or len(numbers) > _MOST_CODES):
        numbers.pop(unclear_comma(list(numbers)) or "", None)  # 1,200 may be 1.2
        cuts = sorted(asked[0].split(":")[1:], key=float)
        bands = [f"under {cuts[0]}", *map("{} to under {}".format, cuts, cuts[1:]), f"{cuts[-1]}+"]
        band_of = {word: bands[bisect(cuts, value, key=float)] for word, value in numbers.items()}
        if odd := set(column.words) - {"", *numbers, *bands}:  # an import has written the bands
            fix = "Write a plain number, or leave it blank."
            raise FairverifyError(f"{_cited(table, name, column, min(odd))}. {fix}")
        return column.map(lambda word: band_of.get(word, word))
    if flag and len(ranked := sorted(numbers[w] for w in numbers if w not in named)) > _MOST_CODES:
        option, third = f"{flag} {shlex.quote(name)}", len(ranked) // 3
        raise FairverifyError(
            f"{_cited(table, name, column, min(numbers))} among {len(numbers):,} numbers, and each "
            f"would be a group. Make bands, as with {option}:{ranked[third]:g}:{ranked[-third]:g} "
            f"or, in Python, pandas.cut. If they are codes, give {option}:each."
        )
    if twins := column.spelled_twice(named, _meanings(column).__getitem__):
        fix = "which may mean the same. Use one spelling or, if they differ, names that show it."
        raise FairverifyError(f"{_cited(table, name, column, *twins)}, {fix}")
    return column


def _cited(table: InputTable | None, name: str, column: Column, word: str, twin: str = "") -> str:
    line = f" (first on line {table.lines[column.rows_of(word)[0]]})" if table else ""
    text = f"{name} has the value {quote(word)}{line}" + f" and {quote(twin)}" * bool(twin)
    return f"{table.name}: {text}" if table else text


def _is_missing(word: str) -> bool:
    return loose_spelling(word.replace("_", " ")) in MISSING_MARKS


def _strays(column: Column) -> list[str]:
    """Marks for a missing value, and the odd word in a column of numeric codes."""
    is_code = np.array([word.isascii() and word.isdigit() for word in column.words])
    odd = np.array(column.words, object)[~is_code].tolist()
    is_coded = is_code[column.codes].mean() > 0.9
    return [word for word in odd if _is_missing(word) or (is_coded and word)][:SHOWN]


def _attribute(table: InputTable, name: str, protocol: Protocol) -> Column:
    fix = 'Use one spelling or, for two values, list both under "names" in protocol.json.'
    column = table.category(name, protocol.names_of(name), fix)
    if column.words == [""]:
        fix = "Fill it in, or take it out of protocol.json."
        table.refuse(column.rows_of(""), name, f"{name} is blank", fix)
    return column
