"""One split's labels, and what each kind of correction does to them."""

from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

import numpy as np
import pandas as pd

from fairverify import FairverifyError
from fairverify.errors import Notice, count, few_quoted, quote
from fairverify.io.annotations import Annotations
from fairverify.io.headers import header_key, places_of
from fairverify.io.numbers import integer_spelling
from fairverify.io.outputs import write_csv
from fairverify.io.tables import read_table
from fairverify.io.text import loose_spelling
from fairverify.labels.corrections import ACTIONS, COLUMNS
from fairverify.metrics.arrays import Array

_NEEDS = {  # the columns that are filled in, in their order
    "withdraw": [["TEMPLATE_ID"]],
    "move": [["TEMPLATE_ID", "VALUE"]],
    "merge": [["SUBJECT_ID", "VALUE"]],
    "set": [["TEMPLATE_ID", "ATTRIBUTE", "VALUE"], ["SUBJECT_ID", "ATTRIBUTE", "VALUE"]],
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

    def refuse(self, problem: str) -> NoReturn:
        raise FairverifyError(f"{self.where}: {problem} Nothing was changed.")


def read_corrections(path: Path) -> tuple[list[LabelCorrection], list[Notice]]:
    """The rows that have an ACTION, and a warning if some have none."""
    table, corrections = read_table(path, ["ACTION"], COLUMNS[1:]), []
    for row, line in enumerate(table.lines):
        cells = {name: table.text(name, row) if name in table else "" for name in COLUMNS}
        if not (action := cells["ACTION"].lower()):
            continue
        correction = LabelCorrection(f"{path}, line {line}", action, *list(cells.values())[1:])
        if action not in ACTIONS:
            correction.refuse(f"ACTION is {quote(action)}. Write {', '.join(ACTIONS)}, or nothing.")
        filled = [name for name in COLUMNS[1:-1] if cells[name]]
        if filled not in _NEEDS[action]:
            forms = " or ".join(map(", ".join, _NEEDS[action]))
            correction.refuse(f"for {action}, fill in {forms}, and leave the others blank.")
        corrections.append(correction)
    if not corrections:
        raise FairverifyError(f"{path}: no row has an ACTION. Write {', '.join(ACTIONS)} in one.")
    skipped = len(table) - len(corrections)
    text = f"{count(skipped, 'row')} without an ACTION: skipped."
    return corrections, [Notice("no-action", text)] if skipped else []


def _spellings(text: str) -> tuple[str, str]:
    """A spreadsheet may have turned 12 into 12.0."""
    return text, integer_spelling(text) or text


class SplitLabels:
    """Every column of the file is kept, also those that the protocol does not use."""

    def __init__(self, split: str, path: Path, known: Annotations, withdrawn: list[str]) -> None:
        table = read_table(path, ["TEMPLATE_ID"], None)
        checked = {"SUBJECT_ID": known.subjects, **known.attributes}
        taken = ["TEMPLATE_ID", *checked]
        others = {name: table[name] for name in table.fields if not places_of(name, taken)}
        columns = {name: column.tolist() for name, column in (checked | others).items()}
        self.frame = pd.DataFrame(columns, known.ids, dtype=object)  # by TEMPLATE_ID
        self.split, self.protocol, self.withdrawn = split, known.protocol, withdrawn
        self.applied: list[LabelCorrection] = []
        self.warnings: list[Notice] = []
        self._merged: dict[str, str] = {}

    def write(self, path: Path) -> None:
        write_csv(path, ["TEMPLATE_ID", *self.frame], self.frame.itertuples(name=None), force=True)

    def image(self, text: str) -> str | None:
        return next((name for name in _spellings(text) if name in self.frame.index), None)

    def person(self, text: str) -> str | None:
        for name in _spellings(text):
            while name in self._merged:
                name = self._merged[name]
            if (name == self.frame.SUBJECT_ID).any():
                return name
        return None

    def _attribute(self, correction: LabelCorrection) -> tuple[str, str]:
        """A value that nobody has would make a new group or stratum, and is most often a slip."""
        names = {header_key(name): name for name in self.protocol.attributes}
        if not (name := names.get(header_key(correction.attribute))):
            correction.refuse(f"ATTRIBUTE must be one of {', '.join(names.values())}.")
        codes = dict.fromkeys(self.frame[name], "") | self.protocol.names_of(name)
        spellings = {"unknown": ""}
        spellings |= {loose_spelling(label): code for code, label in codes.items() if label}
        spellings |= {loose_spelling(code): code for code in codes if code}
        for text in _spellings(correction.value):
            if text in codes:
                return name, text
            if loose_spelling(text) in spellings:
                return name, spellings[loose_spelling(text)]
        values = few_quoted(sorted(filter(None, codes)))
        correction.refuse(
            f"{name} has no value {quote(correction.value)}. Write {values}, or unknown."
        )

    def _give(self, correction: LabelCorrection, rows: Array, new_person: str) -> bool:
        is_new = correction.action == "move" and correction.value.lower() == "new"
        person = new_person if is_new else self.person(correction.value)
        if person is None:
            correction.refuse(
                f"{self.split} has no person {quote(correction.value)}. Give a SUBJECT_ID of the "
                "same split, or for a move, new. If the person is in another split, withdraw the "
                "images."
            )
        (old,) = set(self.frame.SUBJECT_ID[rows])
        if old == person or (is_new and (old == self.frame.SUBJECT_ID).sum() == 1):
            return False
        self.frame.loc[rows, "SUBJECT_ID"] = person
        if correction.action == "merge":
            self._merged[old] = person
        return True

    def apply(self, correction: LabelCorrection, new_person: str) -> None:
        frame, image = self.frame, self.image(correction.image)
        column = frame.index if image else frame.SUBJECT_ID
        rows = np.asarray(column == (image or self.person(correction.person)))
        if correction.action == "withdraw":
            if changes := image not in self.withdrawn:
                self.withdrawn.append(str(image))
        elif correction.action == "set":
            name, value = self._attribute(correction)
            changes = bool((frame.loc[rows, name] != value).any())
            frame.loc[rows, name] = value
        else:
            changes = self._give(correction, rows, new_person)
        if changes:
            self.applied.append(correction)
        else:
            text = f"{correction.where} changes nothing: that is so already."
            self.warnings.append(Notice("already-so", text))

    def check_people(self) -> None:
        """An image keeps its attributes when it goes to another person."""
        kept = self.frame.drop(self.withdrawn)
        for correction in self.applied:
            if correction.action in ("move", "merge") and (person := self.person(correction.value)):
                for name in self.protocol.protected:
                    if len(set(kept[name][person == kept.SUBJECT_ID]) - {""}) > 1:
                        text = (
                            f"{correction.where}: the images of {quote(person)} now differ in "
                            f"{name}. If that is wrong, set it."
                        )
                        self.warnings.append(Notice("person-in-two-groups", text))
