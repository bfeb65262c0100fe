"""Some images' labels, and what each kind of correction does to them."""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..errors import Notice, few_quoted, quote
from ..io.annotations import PERSON, Annotations
from ..io.columns import Column
from ..io.headers import header_key
from ..io.numbers import integer_spelling
from ..io.terminal import progress
from ..io.text import loose_spelling
from ..metrics.arrays import Array
from .corrections import LabelCorrection, read_corrections

_BAND = re.compile(r"\d(y?[\W_]+| ?to ?(under )?)\d|\d\+$")  # as in 20-29, (35, 55] or 65+
_NEW = re.compile(r"new(\s*:\s*|$)", re.IGNORECASE)


def _spellings(text: str) -> tuple[str, str]:
    """A spreadsheet may have turned 12 into 12.0, or new:bo into New:Bo."""
    if new := _NEW.match(text):
        return text, f"new:{loose_spelling(text[new.end() :])}"
    return text, integer_spelling(text) or text


class Relabelling:
    def __init__(self, name: str, images: Annotations, withdrawn: Iterable[str] = ()) -> None:
        columns = {PERSON: images.subjects, **images.attributes}
        coded = {key: pd.Categorical.from_codes(c.codes, c.words) for key, c in columns.items()}
        self.frame = pd.DataFrame(coded, pd.Index(images.ids, object))
        self._given = self.frame.copy()
        self.name, self.images, self.withdrawn = name, images, dict.fromkeys(withdrawn)
        self.rulings: list[LabelCorrection] = []
        self.applied: list[LabelCorrection] = []
        self.warnings: list[Notice] = []
        self._merged: dict[str, str] = {}
        self._unclear: dict[tuple[str, str], LabelCorrection] = {}  # by image and attribute

    def image(self, text: str) -> str | None:
        return next((name for name in _spellings(text) if name in self.frame.index), None)

    def person(self, text: str) -> str | None:
        for name in _spellings(text):
            while self._merged.get(name, name) != name:
                name = self._merged[name]
            if name in self.frame.SUBJECT_ID.cat.categories:  # even if their images were moved
                return name
        return None

    def _attribute(self, correction: LabelCorrection) -> tuple[str, str]:
        """A value that nobody has would make a new group or stratum, and is most often a slip."""
        names = {header_key(name): name for name in self.images.attributes}
        if not (name := names.get(header_key(correction.attribute))):
            correction.refuse(f"ATTRIBUTE must be one of {', '.join(names.values())}.")
        codes = dict.fromkeys(self.frame[name].cat.categories, "") | self.images.protocol.names_of(
            name
        )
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

    def assign(self, rows: Array, name: str, value: str) -> bool:
        """Was any of them not so already?"""
        if value not in self.frame[name].cat.categories:
            self.frame[name] = self.frame[name].cat.add_categories([value])
        changes = bool((self.frame.loc[rows, name] != value).any())
        self.frame.loc[rows, name] = value
        for image in self.frame.index[rows]:
            self._unclear.pop((image, name), None)
        return changes

    def _host(self, correction: LabelCorrection) -> str:
        return self.person(correction.value) or correction.refuse(
            f"{self.name} has no person {quote(correction.value)}. Give a SUBJECT_ID that it has, "
            "or for a move, new or new:NAME. In a kit, it must be of the same split."
        )

    def _give(self, correction: LabelCorrection, rows: Array, new_person: str) -> bool:
        word, _, tag = (value := _spellings(correction.value)[1]).partition(":")
        is_known = tag and self.person(correction.value)
        is_new = correction.action == "move" and word == "new" and not is_known
        person = new_person if is_new else self._host(correction)
        old = (
            self.frame.SUBJECT_ID[rows].iloc[0]
            if correction.image
            else self.person(correction.person)
        )
        if old == person or (is_new and not tag and (old == self.frame.SUBJECT_ID).sum() == 1):
            return False
        self.assign(rows, PERSON, person)
        if correction.action == "merge" or (is_new and tag):
            self._merged[value if is_new else str(old)] = person
        return True

    def rows(self, correction: LabelCorrection) -> Array:
        if correction.image:
            place = self.frame.index.get_indexer([self.image(correction.image)])
            return np.arange(len(self.frame)) == place
        return np.asarray(self.person(correction.person) == self.frame.SUBJECT_ID)

    def subject(self, ruling: LabelCorrection) -> frozenset[str | None]:
        """What it is about, as things stand: an image, two people, or someone's attribute."""
        if ruling.image:
            return frozenset([self.image(ruling.image)])
        other = self._attribute(ruling)[0] if ruling.attribute else self._host(ruling)
        return frozenset([self.person(ruling.person), other])

    def apply(self, correction: LabelCorrection, new_person: str) -> None:
        if correction.action == "keep":
            if len(self.subject(correction)) == 1 and not correction.image:
                correction.refuse("those two names are merged. Take out this row or the merge.")
            return
        if correction.action == "withdraw":
            changes = (image := str(self.image(correction.image))) not in self.withdrawn
            self.withdrawn[image] = None
        elif not (rows := self.rows(correction)).any():
            correction.refuse(f"{quote(correction.person)} has no image left. Remove the row.")
        elif correction.action == "set":
            changes = self.assign(rows, *self._attribute(correction))
        else:
            changes = self._give(correction, rows, new_person)
        if changes:
            self.applied.append(correction)
        else:
            text = f"{correction.where} changes nothing: that is so already."
            self.warnings.append(Notice("already-so", text))

    def personal(self) -> dict[str, Any]:
        """Each protected attribute's known values by person, unless it is the photo's own.

        It is if most people's images differ in it, or if it is in bands, as age is.
        """
        columns = {}
        for name in self.images.protocol.protected:
            by_person = self.frame[self.frame[name] != ""].groupby(PERSON, observed=True)[name]
            is_banded = any(map(_BAND.search, self.images.attributes[name].words))
            if (
                not is_banded
                and 2 * (by_person.nunique() > 1).sum() <= (by_person.size() > 1).sum()
            ):
                columns[name] = by_person
        return columns

    def _join(self, ruling: LabelCorrection, host: str, name: str, stays: Array) -> None:
        """Give its images the value of those that stay with their host."""
        given, rows = self._given[name], self.rows(ruling)
        is_hosts = np.asarray(host == self._given[PERSON])
        for value in given[is_hosts & stays].loc[lambda cells: cells != ""].mode()[:1]:
            self.assign(rows, name, value)
        # If none stays, their value may have been the host's, or as wrong as their name.
        former = set() if (is_hosts & stays).any() else set(given[is_hosts]) - {""}
        if former and former != set(given[rows]) and ruling.where:
            self.assign(rows, name, "")
            self._unclear |= {(image, name): ruling for image in self.frame.index[rows]}

    def _require_clear(self) -> None:
        unclear = {cell: r for cell, r in self._unclear.items() if cell[0] not in self.withdrawn}
        for (_, name), ruling in unclear.items():
            people = self.frame.SUBJECT_ID[[image for image, other in unclear if other == name]]
            listed = ", ".join(quote(person, 100) for person in sorted(set(people)))
            ruling.refuse(
                f"all of a person's images go, and those that come differ from them in {name}. "
                f"Add a row that sets {name} for each such person: {listed}."
            )

    @classmethod
    def of(
        cls, images: Annotations, rulings: list[LabelCorrection], copies: Iterable[str] = ()
    ) -> "Relabelling":
        """An image that goes to another person joins that person's group, unless it is set."""
        labels = cls("this set", images)
        labels.rulings, personal = rulings, list(labels.personal())
        leaving = [labels.image(r.image) for r in rulings if r.action in ("move", "withdraw")]
        stays = ~labels.frame.index.isin([*leaving, *copies])
        in_order = sorted(rulings, key=lambda ruling: ruling.action in ("set", "keep"))
        for ruling in progress(in_order, "Relabelling"):
            name = ruling.image or ruling.person
            if not (labels.image if ruling.image else labels.person)(name):
                ruling.refuse(f"this set has no {quote(name, 100)}. Correct or remove the row.")
            if ruling.action in ("move", "merge") and (host := labels.person(ruling.value)):
                for attribute in personal:
                    labels._join(ruling, host, attribute, stays)
            is_named = ruling.value.partition(":")[2]
            labels.apply(ruling, ruling.value if is_named else f"new for {name}")
        labels._require_clear()
        return labels

    @classmethod
    def read(cls, images: Annotations, path: Path | None) -> "Relabelling":
        rulings, warnings = read_corrections(path) if path else ([], [])
        labels = cls.of(images, rulings)
        images.warnings.extend(warnings + labels.warnings)
        return labels

    def without_copies(self, fingerprints: list[Array]) -> tuple["Relabelling", list[str]]:
        """Those that repeat an earlier image and its labels, before the rulings or after them."""
        prints = pd.DataFrame(np.transpose(fingerprints), self.frame.index)
        is_ruled = prints.index.isin([self.image(ruling.image) for ruling in self.rulings])
        was_copy = self._given.join(prints).duplicated() & ~is_ruled
        repeats = list(prints.index[was_copy])  # they must have no say in anyone's group
        labels = self.of(self.images, self.rulings, repeats) if repeats else self
        is_copy = labels.frame.join(prints)[~was_copy].drop(list(labels.withdrawn)).duplicated()
        copies = list(prints.index[was_copy | prints.index.isin(is_copy.index[is_copy])])
        labels.withdrawn |= dict.fromkeys(copies)
        return labels, copies

    def result(self) -> tuple[Annotations, Array]:
        """The images that are left, and their rows. Everyone keeps their number."""
        rows = np.flatnonzero(~self.frame.index.isin(self.withdrawn))
        columns = {
            name: Column(cells.cat.codes.to_numpy(np.int32)[rows], list(cells.cat.categories))
            for name, cells in self.frame.items()
        }
        ids, people = list(self.frame.index[rows]), columns.pop(PERSON)
        return replace(self.images, ids=ids, subjects=people, attributes=columns), rows
