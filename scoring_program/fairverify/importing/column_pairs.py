"""Reading a table as pairs, once its columns have their roles."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import reduce

import numpy as np

from ..errors import Notice, in_series
from ..io.columns import Column, InputTable
from ..io.numbers import integer_spelling
from ..metrics.arrays import Array
from .cells import label_of, names_a_distance
from .pair_list import PairList, in_file, nameless, sides, with_runs_as_folds, with_slash
from .results import ReadAs
from .sheet import Sheet
from .source import Source, read_scores

# How the two sides' columns of one thing are named.
_SIDES = ("{}1 {}2", "{}_s1 {}_s2", "{}_x {}_y", "{}_a {}_b", "probe_{} bio_ref_{}")


@dataclass(frozen=True)
class Roles:
    """A layout's columns, by their titles or, with a `width`, by position. `+` joins several."""

    samples: tuple[str, ...] = ()
    label: str | None = None
    scores: tuple[str, ...] = ()
    people: tuple[str, ...] = ()
    width: int = 0
    title: str = ""  # where the layout has several forms
    code: str | None = None  # a column that is 0 unless the comparison failed
    attack: str | None = None  # a column that is blank unless the probe is a spoof
    models: str = ""  # a pattern for the titles of its scores, beyond the usual ones
    are_distances: bool = False
    group: str | None = None  # the attribute that is protected unless the user names others
    aliases: dict[str, str] = field(default_factory=dict)
    shares_ids: bool = True
    is_generic: bool = False  # its one system is named `score`, whatever the column's title


def side_columns(sheet: Sheet, stem: str) -> tuple[str, ...]:
    """A column for each side, or none."""
    ends = ([sheet.titled(end.format(stem)) for end in form.split()] for form in _SIDES)
    return next(((first, second) for first, second in ends if first and second), ())


def attribute_columns(sheet: Sheet, name: str) -> tuple[str, ...]:
    """A column for each side, or the pair's one column twice, or none."""
    return side_columns(sheet, name) or ((column, column) if (column := sheet.find(name)) else ())


def _labels(table: InputTable, name: str) -> tuple[Array, bool]:
    """And whether they are plain. Some lists give a mated pair its fold, and others 0."""
    column = table[name]
    labels = list(map(label_of, column.words))
    numbers = list(map(integer_spelling, column.words))
    if None not in labels:
        return np.array(labels)[column.codes], not {"0", "-1"} <= set(numbers)
    if all(numbers):
        return np.array([int(str(number)) > 0 for number in numbers])[column.codes], False
    odd = np.flatnonzero(np.array([label is None for label in labels])[column.codes])
    fix = "Write 1 or 0, target or nontarget, or Yes or No, and remove rows that are neither."
    table.refuse(odd, name, f"{name} is not a label", fix)


def _ids(table: InputTable, ends: Sequence[Sequence[str]]) -> Column | None:
    def one_side(parts: Sequence[str]) -> Column:
        texts = (table.ids(part).map(lambda word: word.replace("\\", "/")) for part in parts)
        return reduce(with_slash, texts)

    return sides(*map(one_side, ends)) if ends else None


def _shown(*names: str) -> str | None:
    return in_series(dict.fromkeys(names), len(set(names))) or None


class _Columns:
    """A layout's roles, with the user's in their place, under the sheet's names."""

    def __init__(self, source: Source, roles: Roles) -> None:
        sheet, options = source.sheet, source.options
        self.samples, self.people = (
            [list(map(sheet.column, name.split("+"))) for name in names]
            for names in (options.columns[:2] or roles.samples, options.people or roles.people)
        )
        label = options.label or roles.label
        self.label = label and sheet.column(label)
        self.fold = sheet.titled("fold")
        self.code = sheet.column(roles.code) if roles.code else sheet.titled("returnCode")
        self.attack = roles.attack and sheet.titled(roles.attack)
        self.attributes = {}
        for name in options.attributes or filter(None, [roles.group]):
            alias = roles.aliases.get(name.lower(), name)
            if columns := attribute_columns(sheet, name) or attribute_columns(sheet, alias):
                self.attributes[name] = columns
        scores = options.score_columns or (roles.scores if options.scored else ())
        self.scores = {n if n.isdecimal() else sheet.column(n): sheet.column(n) for n in scores}
        if len(self.scores) == 1 and (
            scores[0].isdecimal() or (roles.is_generic and not options.score_columns)
        ):
            self.scores = {"score": sheet.column(scores[0])}
        ids = [name for side in (*self.samples, *self.people) for name in side]
        attributes = [name for columns in self.attributes.values() for name in columns]
        others = [self.label, self.fold, self.code, self.attack, *ids, *attributes]
        self.used = list(dict.fromkeys(filter(None, [*others, *self.scores.values()])))
        if twice := set(others) & set(self.scores.values()) or {self.label} & set(ids):
            raise source.refusal(f"{twice.pop()} is given two roles", "Give it one.")
        uses = dict.fromkeys(ids, "an id") | dict.fromkeys(self.scores.values(), "the score")
        _check_positions(source, uses | {self.label or "": "the label"})

    def read_as(self, sheet: Sheet) -> ReadAs:
        return ReadAs(
            header=sheet.header_line,
            samples=_shown(*map("+".join, self.samples)),
            person=_shown(*map("+".join, self.people)),
            score=_shown(*self.scores.values()),
            label=self.label,
            folds=self.fold,
            failure=self.code,
            attributes={name: str(_shown(*ends)) for name, ends in self.attributes.items()},
            unused=[name for name in sheet.names if name not in self.used],
        )


def _check_positions(source: Source, uses: dict[str, str]) -> None:
    """Positions are easily miscounted, and the header would show it."""
    sheet = source.sheet
    by_position = {sheet.find(name) for name in source.options.named if not sheet.titled(name)}
    for name, use in uses.items():
        said = sheet.named(name) if name in by_position else None
        if said in ("score", "label", "fold") and use != f"the {said}":
            place = sheet.names.index(name) + 1
            raise source.refusal(
                f"column {place} is given as {use}, but the header calls it {name}",
                "Give the right column or, if that is it, give it by its name.",
            )


def read_columns(source: Source, roles: Roles) -> PairList:
    sheet, columns, left_out = source.sheet, _Columns(source, roles), Counter[str]()
    table = sheet.read(columns.used, numeric=columns.scores.values())
    if columns.attack:
        is_attack = ~np.isin(table[columns.attack].tolist(), ("", "None"))
        left_out["presentation attack"] = int(is_attack.sum())
        if is_attack.all():
            sheet.reader.fail("every row is a presentation attack. Give the scores of real probes.")
        table = table.only(~is_attack)
    label, is_plain = _labels(table, columns.label) if columns.label else (None, True)
    scores = {n: read_scores(table, c, source.options.failed) for n, c in columns.scores.items()}
    if columns.code:
        has_failed = table.numbers(columns.code) != 0
        scores = {name: np.where(has_failed, np.nan, values) for name, values in scores.items()}
    pairs = PairList(
        in_file(source.path, len(table)),
        table.lines.astype(np.int32),
        _ids(table, columns.samples) or nameless(source.path.stem, table.lines),
        columns.read_as(sheet),
        label=label,
        fold=table.filled(columns.fold).whole_numbers() if columns.fold else None,
        people=_ids(table, columns.people),
        scores=scores,
        distances={
            n for n, c in columns.scores.items() if roles.are_distances or names_a_distance(c)
        },
        attributes={n: sides(*map(table.category, ends)) for n, ends in columns.attributes.items()},
        layout=roles.title,
        group=roles.group,
        aliases=roles.aliases,
        shares_ids=roles.shares_ids,
        has_ids=bool(columns.samples),
        left_out=+left_out,
    )
    for name, *joined in columns.samples:
        if not joined and sheet.kinds[name] == "counter":
            text = f"{name} only counts the rows, and is read as a sample. Check --columns."
            pairs.warnings.append(Notice("counter-as-sample", text).about(source.path))
    if not is_plain:
        problem = "the labels are not just 1 and 0, and no people are known who bear them out"
        fix = f"In {columns.label}, write 1 for one person and 0 for two, and remove other rows."
        pairs = replace(pairs, if_no_people=source.refusal(problem, fix))
    return with_runs_as_folds(pairs.below(sheet.reader.skipped))
