"""Reading a table as pairs, once its columns have their roles."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from ..errors import in_series
from ..io.columns import Column, InputTable
from ..io.numbers import integer_spelling
from ..metrics.arrays import Array
from .cells import label_of, names_a_distance
from .pair_list import Caveat, PairList, nameless, sides, with_runs_as_folds, with_slash
from .results import ReadAs
from .roles import Roles, attribute_columns, may_be_scores
from .sheet import Sheet
from .source import Hints, Source, read_scores


def _labels(table: InputTable, name: str) -> tuple[Array, bool]:
    """And whether they are plain. Some lists give a pair of one person its fold, and others 0."""
    column = table[name]
    labels = list(map(label_of, column.words))
    numbers = list(map(integer_spelling, column.words))
    if None not in labels:
        return np.array(labels)[column.codes], not {"0", "-1"} <= set(numbers)
    if all(numbers):
        return np.array([int(str(number)) > 0 for number in numbers])[column.codes], False
    odd = np.flatnonzero(np.array([own is None for own in labels])[column.codes])
    fix = "Write 1 or 0, target or nontarget, or Yes or No, and remove rows that are neither."
    table.refuse(odd, name, f"{name} is not a label", fix)


def _ids(table: InputTable, ends: Sequence[Sequence[str]]) -> Column:
    def one(parts: Sequence[str]) -> Column:
        texts = (table.ids(part).map(lambda word: word.replace("\\", "/")) for part in parts)
        return reduce(with_slash, texts)

    return sides(*map(one, ends))


def _shown(*names: str) -> str | None:
    return in_series(dict.fromkeys(names), len(set(names))) or None


@dataclass(frozen=True)
class _Columns:
    """`Roles`, under the sheet's own names."""

    samples: list[list[str]]
    people: list[list[str]]
    label: str | None
    fold: str | None
    code: str | None
    attack: str | None
    attributes: dict[str, tuple[str, ...]]
    scores: dict[str, str]  # by the name of each system

    @classmethod
    def of(cls, sheet: Sheet, given: Roles, hints: Hints) -> "_Columns":
        def find(name: str) -> str:
            is_place = given.width and name.isdecimal() and name not in hints.named
            return sheet.names[int(name) - 1] if is_place else sheet.column(name)

        roles, attributes = given.under(hints), {}
        for name in hints.attributes or filter(None, [roles.group]):
            other = roles.aliases.get(name.lower(), name)
            if own := attribute_columns(sheet, name) or attribute_columns(sheet, other):
                attributes[name] = own
        has_label = roles.label and (hints.label or given.width or sheet.titled(roles.label))
        found = cls(
            samples=[list(map(find, name.split("+"))) for name in roles.samples],
            people=[list(map(find, name.split("+"))) for name in roles.people],
            label=find(str(roles.label)) if has_label else None,
            fold=sheet.titled("fold"),
            code=roles.code and find(roles.code),
            attack=roles.attack and sheet.titled(roles.attack),
            attributes=attributes,
            scores={},
        )
        if roles.scores is None:
            taken = {*found.used, *map(sheet.titled, roles.ignored)}
            others = (name for name in sheet.names if name not in taken and name in sheet.titles)
            return replace(found, scores={n: n for n in others if may_be_scores(sheet, n)})
        scores = {name if name.isdecimal() else find(name): find(name) for name in roles.scores}
        if len(scores) == 1 and (
            roles.scores[0].isdecimal() or (given.is_generic and not hints.scores)
        ):
            scores = {"score": find(roles.scores[0])}
        return replace(found, scores=scores)

    @property
    def used(self) -> list[str]:
        lists = (*self.samples, *self.people, *self.attributes.values(), self.scores.values())
        names = (self.label, self.fold, self.code, self.attack, *(n for own in lists for n in own))
        return list(dict.fromkeys(filter(None, names)))

    def require_agreement(self, sheet: Sheet, hints: Hints) -> None:
        """Positions are easily miscounted, and the header would show it."""
        ids = [name for own in (*self.samples, *self.people) for name in own]
        uses = dict.fromkeys(ids, "an id") | dict.fromkeys(self.scores.values(), "the score")
        if twice := {self.label, *ids} & set(self.scores.values()) or {self.label} & set(ids):
            sheet.reader.fail(f"{twice.pop()} is given two roles. {sheet.preview()}")
        by_position = {sheet.find(name) for name in hints.named if not sheet.titled(name)}
        for name, use in (uses | {self.label or "": "the label"}).items():
            said = sheet.named(name) if name in by_position else None
            if said in ("score", "label", "fold") and use != f"the {said}":
                sheet.reader.fail(
                    f"column {sheet.names.index(name) + 1} is given as {use}, but the header calls "
                    f"it {name}. Give the right column or, if that is it, give it by its name. "
                    f"{sheet.preview()}"
                )

    def read_as(self, sheet: Sheet) -> ReadAs:
        return ReadAs(
            header=sheet.header_line,
            samples=_shown(*map("+".join, self.samples)),
            person=_shown(*map("+".join, self.people)),
            score=_shown(*self.scores.values()),
            label=self.label,
            folds=self.fold,
            failure=self.code,
            attributes={name: str(_shown(*own)) for name, own in self.attributes.items()},
            unused=[name for name in sheet.names if name not in self.used],
        )


def _doubt(source: Source, roles: Roles, columns: _Columns, name: str, is_plain: bool) -> Caveat:
    sheet, hints = source.sheet, source.hints
    is_unasked = bool(roles.width) and not hints.format
    scores = [
        system
        for system, own in columns.scores.items()
        if is_unasked and hints.scores is None and not sheet.named(own)
        if sheet.has_header or sheet.kinds[own] != "decimal"
    ]
    label = columns.label
    # Words such as `nontarget` say what they are.
    is_unnamed = (
        label
        and sheet.has_header
        and not sheet.named(label)
        and "target" not in "".join(sheet.cells(label))
    )
    fix = f"If it is that, give --format {name}. If not, say which column is which with --columns."
    if not is_plain:
        fix = f"In {columns.label}, write 1 for one person and 0 for two, and remove other rows."
    opening = (
        f"it could be {name}, but"
        if is_unasked and is_plain
        else "the labels are not just 1 and 0, and"
    )
    return Caveat(
        f"{source.path}: {opening}",
        fix,
        sheet.preview(),
        columns.label if not is_plain or (is_unasked and is_unnamed and not hints.label) else None,
        tuple(scores),
        is_unasked,
    )


def read_columns(source: Source, given: Roles, name: str = "") -> PairList:
    sheet, hints = source.sheet, source.hints
    columns = _Columns.of(sheet, given, hints)
    columns.require_agreement(sheet, hints)
    left_out = Counter[str]()
    table = sheet.read(columns.used, numeric=columns.scores.values())
    if columns.attack:
        is_attack = ~np.isin(table[columns.attack].tolist(), ("", "None"))
        left_out["presentation attack"] = int(is_attack.sum())
        if is_attack.all():
            sheet.reader.fail("every row is a presentation attack. Give the scores of real probes.")
        table = table.only(~is_attack)
    label, is_plain = _labels(table, columns.label) if columns.label else (None, True)
    scores = {n: read_scores(table, own, hints.failed) for n, own in columns.scores.items()}
    if columns.code:
        has_failed = table.numbers(columns.code) != 0
        scores = {system: np.where(has_failed, np.nan, own) for system, own in scores.items()}
    distances = {
        system: given.distances is not None
        for system, own in columns.scores.items()
        if (
            names_a_distance(own)
            if given.distances is None
            else re.search(given.distances, own, re.I)
        )
    }
    pairs = PairList(
        PairList.in_file(source.path, len(table)),
        table.lines.astype(np.int32),
        _ids(table, columns.samples)
        if columns.samples
        else nameless(source.path.stem, table.lines),
        columns.read_as(sheet),
        label,
        table.filled(columns.fold).whole_numbers() if columns.fold else None,
        _ids(table, columns.people) if columns.people else None,
        scores,
        {n: sides(*map(table.category, own)) for n, own in columns.attributes.items()},
        given.title,
        given.group,
        given.aliases,
        distances,
        given.shares_ids,
        bool(columns.samples),
        doubts=[_doubt(source, given, columns, name, is_plain)],
        left_out=+left_out,
    )
    pairs.warnings += [
        f"{source.path}: {own} only counts the rows, and is read as a sample. Check --columns."
        for own, *others in columns.samples
        if not others and sheet.kinds[own] == "counter"
    ]
    return with_runs_as_folds(pairs.below(sheet.reader.skipped))
