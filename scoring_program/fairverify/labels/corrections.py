"""A person's rulings on labels: the table that `amend` and `evaluate` read."""

from collections.abc import Iterable
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import NoReturn

from ..errors import FairverifyError, Notice, count, quote
from ..io.outputs import write_csv
from ..io.tables import read_table

_COLUMNS = ("ACTION", "TEMPLATE_ID", "SUBJECT_ID", "ATTRIBUTE", "VALUE", "REASON")
_NEEDS = {  # the columns that are filled in, in their order
    "withdraw": [["TEMPLATE_ID"]],
    "move": [["TEMPLATE_ID", "VALUE"]],
    "merge": [["SUBJECT_ID", "VALUE"]],
    "set": [["TEMPLATE_ID", "ATTRIBUTE", "VALUE"], ["SUBJECT_ID", "ATTRIBUTE", "VALUE"]],
    "keep": [["TEMPLATE_ID"], ["SUBJECT_ID", "VALUE"], ["SUBJECT_ID", "ATTRIBUTE", "VALUE"]],
}


@dataclass(frozen=True)
class LabelCorrection:
    where: str
    action: str
    image: str
    person: str = ""
    attribute: str = ""
    value: str = ""
    reason: str = ""

    @classmethod
    def of_photo(cls, image: str, person: str, rival: str = "") -> "LabelCorrection":
        reason = f"May not be {person}{rival and f', but {rival}'}. Write withdraw, move or keep."
        return cls("", "withdraw", image, reason=reason)

    @classmethod
    def of_names(cls, person: str, other: str) -> "LabelCorrection":
        return cls("", "merge", "", person, "", other, "May be one person. Write merge or keep.")

    @classmethod
    def of_copy(cls, original: str, image: str) -> "LabelCorrection":
        reason = f"May be a copy of {original}. Write withdraw or keep."
        return cls("", "withdraw", image, reason=reason)

    def refuse(self, problem: str) -> NoReturn:
        raise FairverifyError(f"{self.where}: {problem} Nothing was changed.")


def read_corrections(path: Path) -> tuple[list[LabelCorrection], list[Notice]]:
    """The rows that have an ACTION, and a warning if some have none."""
    table, corrections = read_table(path, ["ACTION"], _COLUMNS[1:]), []
    for row, line in enumerate(table.lines):
        cells = {name: table.text(name, row) if name in table else "" for name in _COLUMNS}
        if not (action := cells["ACTION"].lower()):
            continue
        correction = LabelCorrection(f"{path}, line {line}", action, *list(cells.values())[1:])
        if action not in _NEEDS:
            correction.refuse(f"ACTION is {quote(action)}. Write {', '.join(_NEEDS)}, or nothing.")
        filled = [name for name in _COLUMNS[1:-1] if cells[name]]
        if filled not in _NEEDS[action]:
            forms = ", or ".join(map(" and ".join, _NEEDS[action]))
            correction.refuse(f"for {action}, fill in {forms}, and leave the others blank.")
        corrections.append(correction)
    if not corrections:
        raise FairverifyError(f"{path}: no row has an ACTION. Write {', '.join(_NEEDS)} in one.")
    skipped = len(table) - len(corrections)
    text = f"{count(skipped, 'row')} without an ACTION: skipped."
    return corrections, [Notice("no-action", text)] if skipped else []


def write_corrections(path: Path, rows: Iterable[LabelCorrection], force: bool = False) -> None:
    """A row that no person gave has a blank ACTION, so nothing changes until one has judged it."""
    cells = ((row.action * bool(row.where), *astuple(row)[2:]) for row in rows)
    write_csv(path, _COLUMNS, cells, force=force)
