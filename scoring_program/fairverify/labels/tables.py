"""What the importers share: label tables, and writing annotations with their protocol."""

import re
import shlex
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from ..errors import FairverifyError, FaultyReferenceError, few_quoted, quote
from ..importing.results import Census
from ..importing.sheet import Sheet
from ..io.annotations import Annotations, stray_warnings
from ..io.columns import InputTable
from ..io.headers import header_key
from ..io.outputs import write_csv, write_json
from ..io.paths import PROTOCOL
from ..io.protocol import Protocol
from ..io.tables import read_bytes
from ..metrics.arrays import Array

Spellings: TypeAlias = Sequence[Sequence[str]]  # each has a name for every sample


PERSON = "SUBJECT_ID"
_REPEATED = 0.9  # a column with fewer distinct values than this share of the rows is no key


@dataclass(frozen=True)
class LabelTable:
    path: Path
    key: str
    attributes: list[str]
    rows: dict[str, list[str]]
    people: dict[str, str]  # of each row, if a column other than the key names them
    warnings: list[str]


def _is_misnumbered(key: Sequence[str], other: Sequence[str]) -> bool:
    """Does the other column have the key's numbers, as in `p007`, but on other rows?"""
    found = [re.findall(r"0*(\d+)", cell) or [""] for cell in other]
    ends = ([own[0] for own in found], [own[-1] for own in found])
    return any(own != list(key) and 2 * len(set(own) & set(key)) > len(key) for own in ends)


def refuse_counter(
    table: InputTable, key: str, others: Sequence[str], is_named: bool, option: str
) -> None:
    """A column that counts the rows fits any numbered people, though no other column fits."""
    cells = table[key].tolist()
    counts = all(map(str.isdecimal, cells)) and (np.diff(np.array(cells, float)) == 1).all()
    if others and (
        is_named or (counts and any(_is_misnumbered(cells, table[n].tolist()) for n in others))
    ):
        raise FairverifyError(
            f"{table.name}: the column {quote(key)} fits the ids, but may only count the rows. If "
            f"it does name them, give --key {shlex.quote(option)}. If not, write the ids in "
            f"{few_quoted(others)} as the list or the folders have them."
        )


def _keys(table: InputTable, name: str) -> list[str]:
    return table[name].whole_numbers().map(lambda word: word.replace("\\", "/")).tolist()


def _find_key(sheet: Sheet, table: InputTable, columns: list[str], spellings: Spellings) -> str:
    """The one column that fits. Two may, if they give every sample the same row."""

    def rows_by(name: str) -> Array:
        row_of = {key: row for row, key in enumerate(_keys(table, name)) if key}
        ways = (np.array([row_of.get(key, -1) for key in keys]) for keys in spellings)
        return max(ways, key=matched)

    def matched(rows: Array) -> int:
        return len(np.unique(rows[rows >= 0]))

    def is_counter(name: str) -> bool:
        is_unnamed = not sheet.has_title(name) and sheet.kinds[name] != "text"
        return is_unnamed or sheet.named(name) == "counter"

    unique = [name for name in columns if len(table[name].words) > _REPEATED * len(table)]
    rows = {name: rows_by(name) for name in columns}
    fitting = [name for name in columns if matched(rows[name])]
    if not fitting:
        return next((name for name in columns if not is_counter(name)), columns[0])
    fitting = [name for name in fitting if name in unique] or fitting
    most = max(matched(rows[name]) for name in fitting)
    fitting = [name for name in fitting if 2 * matched(rows[name]) > most]
    key, *rivals = [name for name in fitting if not is_counter(name)] or fitting
    if rivals := [
        n for n in rivals if ((rows[n] != rows[key]) & (np.minimum(rows[n], rows[key]) >= 0)).any()
    ]:
        options = " or ".join(f"--key {shlex.quote(sheet.option(name))}" for name in (key, *rivals))
        raise FairverifyError(
            f"{sheet.path}: the columns {few_quoted([key, *rivals])} all fit the ids. Name the "
            f"right one with {options}."
        )
    others = [name for name in unique if name != key and not is_counter(name)]
    refuse_counter(table, key, others, is_counter(key), sheet.option(key))
    return key


def read_labels(
    path: Path,
    key: str | None,
    protocol: Protocol,
    spellings: Spellings,
    optional: Collection[str] = (),
    person: str | None = None,
    has_people: bool = False,
) -> LabelTable:
    """Each row's attributes, by its key. A row may name a sample in any of the `spellings`."""
    names = list(map(header_key, protocol.attributes))
    if len(set(names)) < len(names):
        raise FairverifyError("An attribute is named twice. Make each one protected or legitimate.")
    needed = [name for name in protocol.attributes if name not in optional]
    wanted = (protocol.attributes, needed, [key] if key else [])
    sheet = Sheet(path, read_bytes(path), filter(None, wanted))
    if absent := [name for name in needed if not sheet.titled(name)]:
        raise FairverifyError(
            f"{path}: no column {', '.join(absent)}. Check the names, or start the file with a "
            f"header that has them. {sheet.preview()}"
        )
    attributes = {name: own for name in protocol.attributes if (own := sheet.titled(name))}
    given, people = (
        key and sheet.column(key),
        sheet.column(person) if person else sheet.titled(PERSON),
    )
    others = [given] if given else [n for n in sheet.names if n not in attributes.values()]
    if not others:
        raise FairverifyError(f"{path}: no column says whom a row describes. Add one.")
    table = sheet.read({*others, *attributes.values(), *filter(None, [people])})
    key = given or _find_key(sheet, table, others, spellings)
    table.unique(key)
    keys, columns = _keys(table, key), {own: table.category(own) for own in attributes.values()}
    rows = {
        name: own for name, *own in zip(keys, *(c.tolist() for c in columns.values()), strict=True)
    }
    if len(rows) < len(keys):
        twice = np.flatnonzero(pd.Index(keys).duplicated(keep=False))
        table.refuse(twice, key, f"{key} is spelled two ways", "Keep one row.")
    owners = {}
    if has_people and people and people != key:
        owners = dict(zip(keys, table.ids(people).whole_numbers().tolist(), strict=True))
    return LabelTable(
        path, key, list(attributes), rows, owners, stray_warnings(table, columns, protocol)
    )


def write_annotations(
    path: Path,
    rows: Sequence[Sequence[str]],
    protocol: Protocol,
    quiet: LabelTable | None = None,
    more: Sequence[str] = (),
) -> tuple[Census, list[str]]:
    """Write the table and its protocol, read them back as `build` will, and describe them.

    The attributes of `quiet` were checked in the user's own table, which a warning can name.
    `more` are further columns, which the protocol does not use.
    """
    write_csv(path, ["TEMPLATE_ID", PERSON, *protocol.attributes, *more], rows)
    write_json(path.with_name(PROTOCOL), protocol.to_dict())
    try:
        images = Annotations.load(path, protocol)
    except FaultyReferenceError as problem:  # this file is a draft, and is about to go
        source = quiet.path if quiet else "The imported labels"
        reason = re.sub(r": line \d+ .*\. (?=[A-Z])", ". ", str(problem).removeprefix(f"{path}: "))
        raise FairverifyError(
            f"{source}: {reason.replace(', or take it out of protocol.json', '')}"
        ) from None
    groups = images.classes(protocol.protected)
    people = {
        name: len(set(images.subjects.codes[groups.codes == code].tolist()))
        for code, name in [*enumerate(groups.labels), (-1, "no group")]
    }
    checked = tuple(f"{path}: {name} " for name in (quiet.attributes if quiet else ()))
    warnings = [
        re.sub(r" \((first on )?line \d+\)", "", text.removeprefix(f"{path}: ")).replace(
            "leave the field blank", "give a table in which it is blank"
        )
        for text in images.warnings
        if not text.startswith(checked)
    ]
    by_group = {name: size for name, size in people.items() if size}
    return Census(len(rows), len(images.subjects.words), by_group), warnings
