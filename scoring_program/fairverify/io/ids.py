"""Matching ids. They are text, with or without a photo's extension.

Only an all-integer set also answers to `123.0` or `1.23e+02`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ..metrics.arrays import Array
from .columns import SHORT, Column, lookup_keys
from .numbers import integer_spelling

HEIF = (".heic", ".heif", ".hif")
SUFFIXES = (
    *(".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".webp", ".avif"),
    *(".tif", ".tiff", ".pgm", ".ppm", ".gif", *HEIF),
)


def is_photo(name: str) -> bool:
    return name.lower().endswith(SUFFIXES)


def without_suffix(name: str) -> str:
    """An image's id: its name, less the extension if that is a photo's."""
    return name.rpartition(".")[0] if is_photo(name) else name


@dataclass(frozen=True, eq=False)
class IdMatch:
    """For each of some distinct ids, the place of a known id that fits it, or -1."""

    rows: Array
    rivals: Array  # the place of a second one that fits, or -1

    @classmethod
    def of(cls, wanted: Sequence[str], known: Sequence[str]) -> "IdMatch":
        def rows(places: range) -> Array:  # of equal ids, the one that comes last
            place_of = {known[place]: place for place in places}
            return np.array([place_of.get(name, -1) for name in wanted], int)

        last = rows(places := range(len(known)))
        first = last if len(set(known)) == len(known) else rows(places[::-1])
        return cls(first, np.where(first == last, -1, last))

    @property
    def size(self) -> int:
        return int((self.rows >= 0).sum())

    @property
    def shared(self) -> Array:
        """Which of the ids have the same place as another."""
        return (self.rows >= 0) & (np.bincount(self.rows + 1)[self.rows + 1] > 1)

    @property
    def is_ambiguous(self) -> bool:
        return bool((self.rivals >= 0).any() or self.shared.any())


def best_match(matches: Iterator[IdMatch]) -> IdMatch:
    """From the strictest on. One spelling serves all the ids, so that no id alone is a guess.

    A looser one must fit more ids. If it is ambiguous, it must fit over twice as many.
    """
    best = next(matches)
    while best.size < len(best.rows) and (looser := next(matches, None)):
        best = looser if looser.size > best.size * (1 + looser.is_ambiguous) else best
    return best


def strict_matches(wanted: Sequence[str], known: Sequence[str]) -> Iterator[IdMatch]:
    """Under each spelling that leaves the folders as they are."""
    yield IdMatch.of(wanted, known)
    yield IdMatch.of(stems := list(map(without_suffix, wanted)), known)
    yield IdMatch.of(wanted, known_stems := list(map(without_suffix, known)))
    yield IdMatch.of(stems, known_stems)
    if all(integer_spelling(name) == name for name in wanted):
        yield IdMatch.of(wanted, [integer_spelling(name) or name for name in known])


class IdIndex:
    """Distinct ids, and the position of each. It looks up the millions of a list of pairs."""

    def __init__(self, ids: Sequence[str]) -> None:
        self.ids = ids

    def __len__(self) -> int:
        return len(self.ids)

    def __contains__(self, text: str) -> bool:
        return self.find_text(text) >= 0

    @cached_property
    def fields(self) -> Array:
        """The ids in UTF-8, padded to a whole number of 64-bit words."""
        fields = np.array(list(map(str.encode, self.ids)), "S")
        return fields.astype(f"S{-(-fields.itemsize // 8) * 8}")

    @cached_property
    def _index(self) -> pd.Index:
        return pd.Index(lookup_keys(self.fields))

    def spells(self, codes: Array, fields: Array) -> bool:
        """Are a table's fields exactly these ids, in this order?"""
        if fields.dtype == self.fields.dtype == SHORT:
            return np.array_equal(lookup_keys(self.fields).take(codes), lookup_keys(fields))
        return np.array_equal(self.fields.take(codes), fields)

    def find(self, fields: Array) -> Array:
        """The position of each of a table's fields, or -1."""
        codes = np.full(len(fields), -1, np.int32)
        if (fields.dtype == SHORT) == (self.fields.dtype == SHORT):
            codes[:] = self._index.get_indexer(lookup_keys(fields))
        if len(missed := np.flatnonzero(codes < 0)):
            column = Column.of(fields[missed])
            codes[missed] = np.array([self.find_text(word) for word in column.words])[column.codes]
        return codes

    def find_text(self, text: str) -> int:
        code = self._by_text.get(text)
        return self._by_integer.get(integer_spelling(text), -1) if code is None else code

    @cached_property
    def _by_text(self) -> dict[str, int]:
        return {text: code for code, text in enumerate(self.ids)}

    @cached_property
    def _by_integer(self) -> dict[str | None, int]:
        table = {integer_spelling(text): code for code, text in enumerate(self.ids)}
        return table if None not in table and len(table) == len(self.ids) else {}
