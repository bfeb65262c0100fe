"""Which column of a table is which, and whether its cells suit that."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from ..io.headers import header_key
from .cells import Role
from .sheet import FEW_VALUES, Sheet
from .source import Hints, Source

# How the two sides' columns of one thing are named.
_SIDES = (
    ("{}1", "{}2"),
    ("{}_s1", "{}_s2"),
    ("{}_x", "{}_y"),
    ("{}_a", "{}_b"),
    ("probe_{}", "bio_ref_{}"),
)


@dataclass(frozen=True)
class Roles:
    """Columns by their titles or, with a `width`, by position. `+` joins several."""

    samples: tuple[str, ...]
    label: str | None = None
    scores: tuple[str, ...] | None = None  # None: every other column that could hold scores
    people: tuple[str, ...] = ()
    width: int = 0
    title: str = ""  # where the layout has several forms
    distances: str | None = None  # a pattern for the names of the scores that are distances
    group: str | None = None  # the attribute that is protected unless the user names others
    aliases: dict[str, str] = field(default_factory=dict)
    ignored: tuple[str, ...] = ()
    code: str | None = None  # a column that is 0 unless the comparison failed
    attack: str | None = None  # a column that is blank unless the probe is a spoof
    shares_ids: bool = True
    is_generic: bool = False  # its one system is named `score`, whatever the column's title

    @property
    def needed(self) -> list[str]:
        named = (*self.samples, *self.people, *(self.scores or ()), self.code or "")
        return [part for name in named for part in name.split("+") if part]

    def under(self, hints: Hints) -> "Roles":
        is_people = list(map(header_key, hints.samples)) == list(map(header_key, self.people))
        return replace(
            self,
            samples=self.samples if is_people or not hints.samples else hints.samples,
            label=hints.label or self.label,
            scores=self.scores if hints.scores is None else hints.scores,
            people=hints.people or self.people,
        )

    def placed(self) -> Iterator[tuple[str, Role | None]]:
        yield from ((name, None) for name in (*self.samples, *self.people))
        yield from ((name, "score") for name in self.scores or ())
        if self.label:
            yield self.label, "label"


def side_columns(sheet: Sheet, stem: str) -> tuple[str, ...]:
    """A column for each side, or none."""
    found = ([sheet.titled(form.format(stem)) for form in forms] for forms in _SIDES)
    return next(((str(a), str(b)) for a, b in found if a and b), ())


def attribute_columns(sheet: Sheet, name: str) -> tuple[str, ...]:
    """A column for each side, or the pair's own twice, or none."""
    return side_columns(sheet, name) or ((own, own) if (own := sheet.find(name)) else ())


def may_be_scores(sheet: Sheet, name: str) -> bool:
    kind, said = sheet.kinds[name], sheet.named(name)
    if said:
        return said == "score"
    return kind == "decimal" or (kind == "whole" and len(set(sheet.cells(name))) > FEW_VALUES)


def holds(source: Source, name: str, role: Role | None) -> bool:
    """Do a column's cells suit this role, and does its title not gainsay it?"""
    sheet, kind = source.sheet, source.sheet.kinds[name]
    if sheet.named(name) not in (None, role) or name in map(sheet.titled, source.hints.attributes):
        return False
    if role == "score":
        return may_be_scores(sheet, name) or kind == "whole"
    return kind == "label" if role else kind in ("text", "whole")


def _overlap(sheet: Sheet, *names: str) -> float:
    first, second = (set(sheet.cells(name)) for name in names)
    return len(first & second) / max(len(first | second), 1)


def has_shape(source: Source, roles: Roles) -> bool:
    sheet = source.sheet
    if len(sheet.names) != roles.width:
        return False
    a, b, *scores = (sheet.names[int(n) - 1] for n in (*roles.samples, *(roles.scores or ())))
    # Whole numbers that are much the same as one side's ids are the other side's.
    if any(
        _overlap(sheet, own, side) > max(_overlap(sheet, a, b), 0.5)
        for own in scores
        for side in (a, b)
    ):
        return False
    return all(holds(source, sheet.names[int(place) - 1], role) for place, role in roles.placed())
