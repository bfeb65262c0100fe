"""What the cells of a list mean: labels, missing scores, and the names in a header."""

import re
from collections.abc import Sequence
from typing import Literal, TypeAlias

import numpy as np

from ..io.headers import header_key, is_no_value
from ..io.numbers import integer_spelling, is_decimal
from ..labels.table import COUNTER

Kind: TypeAlias = Literal["label", "counter", "decimal", "whole", "text"]
Role: TypeAlias = Literal["score", "label", "fold", "counter", "decision"]

_SAME = ("1", "true", "yes", "y", "target", "tgt", "same", "genuine", "match", "mated")
_OTHER = (
    *("0", "-1", "false", "no", "n", "nontarget", "imp", "different", "diff"),
    *("impostor", "imposter", "mismatch", "nonmatch", "nonmated"),
)
_LABELS = dict.fromkeys(_SAME, True) | dict.fromkeys(_OTHER, False)
_NAMES: dict[Role, str] = {  # of columns, less their case and punctuation
    "counter": COUNTER,
    "decision": r".*(predict|verified).*|pred.*|ypred|dec|decision|accept(ed)?|returncode|status",
    "fold": "fold",
    "score": r"sc|cos(ine)?|llr|.*(scores?|sim|similarity|dist|distances?)",
    "label": r"lab|(true|gt)?labels?"
    r"|(is)?(same(person|id|identity|subject|speaker)?|target|genuine|match|mated?)"
    r"|y(true)?|gt"
    r"|(ground)?truth|actual|class",
}
_DISTANCE = re.compile(r".*(dist|distances?)|euclidean|l2")
_FEWEST_COUNTED = 5


def label_of(word: str) -> bool | None:
    """Whether it means the same person. None: it is no label."""
    return _LABELS.get(integer_spelling(word) or header_key(word))


def is_nan(word: str) -> bool:
    """As a program writes the score of a comparison that failed."""
    return word.casefold().lstrip("+-") == "nan"


def role_named(title: str) -> Role | None:
    """What a header says that its column holds, if it is a name in common use."""
    key = header_key(title)
    return next((role for role, names in _NAMES.items() if re.fullmatch(names, key)), None)


def names_a_distance(title: str) -> bool:
    return bool(_DISTANCE.fullmatch(header_key(title)))


def is_number_or_nan(word: str) -> bool:
    return is_nan(word) or is_decimal(word)


def kind_of(cells: Sequence[str], lines: Sequence[int]) -> Kind:
    """Of most cells, so that a stray one is refused with its line, and changes nothing else."""
    filled = {line: cell for cell, line in zip(cells, lines, strict=True) if not is_no_value(cell)}
    words = list(filled.values())
    if len(set(words)) <= 8 and 10 * list(map(label_of, words)).count(None) < len(words):
        return "label"
    if 2 * len(numbers := list(filter(is_decimal, words))) <= len(words):
        return "text"
    if not all(map(str.isdigit, numbers)):
        return "decimal"
    steps = np.diff([float(cell) - line for line, cell in filled.items() if cell.isdecimal()])
    return "counter" if len(steps) + 1 >= _FEWEST_COUNTED and (steps == 0).mean() > 0.8 else "whole"
