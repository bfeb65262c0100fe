"""Which column of a pair list is which: in the field's known layouts, or as the user says."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..errors import FairverifyError, first_few, quote
from ..inputs.columns import Column, Table
from ..inputs.headers import header_key
from ..inputs.numbers import integer_spelling
from ..metric.arrays import Array

_SAME = ("1", "true", "yes", "y", "target", "tgt", "same", "genuine", "match", "mated")
_OTHER = (
    *("0", "-1", "false", "no", "n", "nontarget", "imp", "different", "diff"),
    *("impostor", "imposter", "mismatch", "nonmatch", "nonmated"),
)
_LABELS = dict.fromkeys(_SAME, True) | dict.fromkeys(_OTHER, False)
# How the two sides' columns of one attribute are named.
_SIDES = (
    ("{}1", "{}2"),
    ("{}_s1", "{}_s2"),
    ("{}_x", "{}_y"),
    ("{}_a", "{}_b"),
    ("probe_{}", "bio_ref_{}"),
)


@dataclass(frozen=True)
class Roles:
    """A sample may be named by several columns, which `+` joins."""

    name: str
    samples: tuple[str, ...]
    label: str | None = None
    scores: tuple[str, ...] | None = None  # None: every other column of numbers
    people: tuple[str, ...] = ()
    distances: str | None = None  # a pattern for the names of the scores that are distances
    group: str | None = None  # the attribute that is protected unless the user names others
    aliases: dict[str, str] = field(default_factory=dict)
    ignored: tuple[str, ...] = ()

    @property
    def needed(self) -> list[str]:
        named = (*self.samples, *self.people, *(self.scores or ()))
        return [part for name in named for part in name.split("+")]


_BOB_PEOPLE = ("probe_subject_id", "bio_ref_subject_id")
KNOWN = (
    Roles("bt4vt", ("ref_file", "com_file"), "lab", ("sc",)),
    Roles("bt4vt", ("ref_file", "com_file"), "lab"),
    Roles("fairverify", ("TEMPLATE_ID1", "TEMPLATE_ID2"), "label"),
    Roles(
        "BFW",
        ("p1", "p2"),
        "label",
        people=("id1", "id2"),
        group="att",
        aliases={"group": "att", "subgroup": "att", "gender": "g", "ethnicity": "e"},
        ignored=("a1", "a2", "att1", "att2", "g1", "g2", "e1", "e2"),
    ),
    Roles(
        "RFW",
        ("Class_ID_s1+img_id_s1", "Class_ID_s2+img_id_s2"),
        "issame",
        people=("Class_ID_s1", "Class_ID_s2"),
        distances="dist",
        group="race",
        aliases={"race": "folder"},
    ),
    *(
        Roles("bob", (probe, model), scores=("score",), people=_BOB_PEOPLE)
        for probe in ("probe_template_id", "probe_reference_id", "probe_key")
        for model in ("bio_ref_template_id", "bio_ref_reference_id", "bio_ref_subject_id")
    ),
    Roles("deepface", ("file_x", "file_y"), "decision", distances=""),
)
# Lists with no header, by what each column holds: i(ds), l(abels) or s(cores).
_HEADERLESS = {
    "ii": Roles("two ids", ("1", "2"), None, ()),
    "lii": Roles("VoxCeleb", ("2", "3"), "1", ()),
    "iil": Roles("ids and a label", ("1", "2"), "3", ()),
    "iis": Roles("Kaldi", ("1", "2"), None, ("3",)),
    "sii": Roles("a score and ids", ("2", "3"), None, ("1",)),
    "iils": Roles("SpeechBrain", ("1", "2"), "3", ("4",)),
    "iisl": Roles("Kaldi with labels", ("1", "2"), "4", ("3",)),
    "liis": Roles("VoxCeleb with scores", ("2", "3"), "1", ("4",)),
    "iiis": Roles("bob, four columns", ("3", "1"), None, ("4",), ("2", "1")),
    "iiiis": Roles("bob, five columns", ("4", "2"), None, ("5",), ("3", "1")),
}


def _label_key(word: str) -> str:
    return integer_spelling(word) or header_key(word)


def read_label(table: Table, name: str) -> Array:
    column = table[name].map(_label_key)
    if odd := [word for word in column.words if word not in _LABELS]:
        if np.isfinite(table.decimals(name)[0]).all():
            return table.numbers(name) > 0
        fix = "Write 1 or 0, target or nontarget, or Yes or No."
        table.refuse(column.rows_of(odd[0]), name, f"column {name} is not a label", fix)
    return np.array([_LABELS[word] for word in column.words])[column.codes]


def is_numeric(column: Column) -> bool:
    """Most of it, so that a stray word is refused with its line and not taken for an id."""
    return bool(np.isfinite(column.decimals()).mean() > 0.5)


def _kind(column: Column) -> str:
    is_label = np.array([_label_key(word) in _LABELS for word in column.words])
    if len(column.words) <= 8 and is_label[column.codes].mean() > 0.9:
        return "l"
    is_whole = all(word.isdigit() for word in column.words)
    return "s" if is_numeric(column) and not is_whole else "i"


def guess_headerless(table: Table) -> Roles:
    columns = [table[name] for name in table.fields]
    kinds = "".join(map(_kind, columns))
    if kinds not in _HEADERLESS and kinds.endswith("i") and is_numeric(columns[-1]):
        kinds = kinds[:-1] + "s"  # scores in whole numbers
    ids_and_a_score = "i" * (len(kinds) - 1) + "s"
    could_be_ids = kinds.endswith("s") and kinds.count("l") > 1 and ids_and_a_score in _HEADERLESS
    if kinds not in _HEADERLESS and could_be_ids:
        kinds = kinds.replace("l", "i")  # people numbered 0 and 1
    if kinds not in _HEADERLESS:
        first = first_few((quote(table.text(name, 0)) for name in table.fields), len(columns))
        raise FairverifyError(
            f"{table.name}: its layout is not one that is known; line {table.lines[0]} has "
            f"{first}. Say which columns hold the two samples, the score and the label, by name or "
            "by position, like --columns 1,2,4,3."
        )
    return _HEADERLESS[kinds]


def find_column(name: str, titles: Sequence[str]) -> str | None:
    """By title or else, for a number, by position from 1."""
    found = [title for title in titles if header_key(title) == header_key(name)]
    if not found and name.isdigit() and 1 <= int(name) <= len(titles):
        return titles[int(name) - 1]
    return found[0] if found else None


def attribute_columns(name: str, titles: Sequence[str]) -> list[str] | None:
    """A column for each side, or one for the pair."""
    for patterns in (*_SIDES, ("{}", "{}")):
        found = [find_column(pattern.format(name), titles) for pattern in patterns]
        if all(found):
            return list(map(str, found))
    return None


@dataclass(frozen=True)
class Hints:
    """What the user says about a list."""

    samples: tuple[str, ...] = ()
    label: str | None = None
    scores: tuple[str, ...] | None = None
    people: tuple[str, ...] = ()
    distances: bool | None = None

    @property
    def named(self) -> list[str]:
        names = (*self.samples, *self.people, *(self.scores or ()), self.label or "")
        return [part for name in names for part in name.split("+") if part]

    def over(self, known: Roles) -> Roles:
        is_people = list(map(header_key, self.samples)) == list(map(header_key, known.people))
        return replace(
            known,
            samples=known.samples if is_people or not self.samples else self.samples,
            label=self.label or known.label,
            scores=known.scores if self.scores is None else self.scores,
            people=self.people or known.people,
        )

    def is_distance(self, roles: Roles, score: str) -> bool:
        if self.distances is not None:
            return self.distances
        return roles.distances is not None and bool(re.search(roles.distances, score, re.I))
