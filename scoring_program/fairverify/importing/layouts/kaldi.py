"""Kaldi's scores, and its trials, whose labels are `target` and `nontarget`."""

from ..roles import Roles, has_shape
from ..source import Source
from .tabular import by_columns


def _suits(source: Source, roles: Roles) -> bool:
    """Trials with labels in other words are the layout `pairs`."""
    if not has_shape(source, roles):
        return False
    last = source.sheet.cells(source.sheet.names[-1])
    return bool(roles.scores or source.hints.format) or "target" in "".join(last)


LAYOUT = by_columns(
    "kaldi",
    "Kaldi",
    "two ids, and then a score, a label, or a score and a label",
    Roles(("1", "2"), None, ("3",), width=3),
    Roles(("1", "2"), "4", ("3",), width=4, title="Kaldi with labels"),
    Roles(("1", "2"), "3", (), width=3, title="ids and a label"),
    suits=_suits,
)
