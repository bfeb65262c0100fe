"""Looking up ids. Ids are text; only an all-integer set also answers to `123.0` or `1.23e+02`."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from ..metrics.arrays import Array
from .columns import SHORT, Column, lookup_keys
from .numbers import integer_spelling


class IdIndex:
    """Distinct ids, and the position of each."""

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
