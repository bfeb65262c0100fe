"""A table's columns as ids, categories or numbers, with refusals that cite the lines."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from ..errors import FairverifyError, count, first_few, quote
from ..metrics.arrays import Array
from .numbers import has_lost_digits, integer_spelling, parse_decimal, unclear_comma
from .text import loose_spelling

SHORT = np.dtype("S8")


def lookup_keys(fields: Array) -> Array:
    """Fields of UTF-8 bytes in a form that pandas hashes. It is fastest on 64-bit integers."""
    return fields.view(np.uint64) if fields.dtype == SHORT else fields.astype(object, copy=False)


def _texts(fields: Array) -> list[str]:
    return list(map(str.strip, map(bytes.decode, fields.tolist())))


def require_one_index(**arguments: Any) -> None:
    """Arrays go by place, so nothing shows how pandas objects that disagree should be aligned."""
    for name, value in list(arguments.items()):
        if isinstance(value, Mapping):
            arguments |= {f"{name}[{key!r}]": part for key, part in value.items()}
    indexed = [name for name in arguments if isinstance(arguments[name], pd.Series | pd.DataFrame)]
    for name in indexed[1:]:
        if not arguments[name].index.equals(arguments[first := indexed[0]].index):
            raise FairverifyError(
                f"The indexes of {first} and {name} differ. Put both in the right order, as by "
                f"{name}.loc[{first}.index]. If they are in it, give both .reset_index(drop=True)."
            )


def require_order(ids: list[str], **arguments: Any) -> None:
    """An index of row numbers says nothing, since a table keeps them when it is sorted."""
    for name, value in arguments.items():
        index = list(map(str, value.index)) if isinstance(value, pd.Series | pd.DataFrame) else ids
        if index != ids and set(index) == set(ids) and set(value.index) != set(range(len(ids))):
            raise FairverifyError(
                f"The index of {name} has the ids in another order. Give .loc[ids] or, if its "
                "rows are in the right order, .reset_index(drop=True)."
            )


@dataclass(frozen=True)
class Column:
    """Text values, stored as one code per row and the distinct words."""

    codes: Array
    words: list[str]

    @classmethod
    def of(cls, *parts: Array) -> "Column":
        """From fields of UTF-8 bytes. Several parts are joined end to end."""
        fields = np.concatenate(parts)
        codes, distinct = pd.factorize(lookup_keys(fields))
        words = _texts(distinct.view(SHORT) if fields.dtype == SHORT else distinct)
        return cls(codes.astype(np.int32), words).merged()

    @classmethod
    def coded(cls, values: Sequence[str]) -> "Column":
        return cls(np.arange(len(values)), list(values)).merged().sorted()

    def merged(self) -> "Column":
        if len(set(self.words)) == len(self.words):
            return self
        return self._recoded(list(dict.fromkeys(self.words)))

    def _recoded(self, words: list[str]) -> "Column":
        places = pd.Index(words, dtype=object).get_indexer(pd.Index(self.words, dtype=object))
        return Column(places.astype(np.int32)[self.codes], words)

    def map(self, function: Callable[[str], str]) -> "Column":
        return Column(self.codes, [function(word) for word in self.words]).merged()

    def whole_numbers(self) -> "Column":
        """Undo the `1.0` that pandas writes for integer codes once a column has a blank."""
        if all(not word or integer_spelling(word) for word in self.words):
            return self.map(lambda word: integer_spelling(word) or "")
        return self

    def sorted(self) -> "Column":
        """Numbers by value, then text; codes then do not depend on the file's row order."""
        return self._recoded(
            sorted(self.words, key=lambda w: (0, len(w), w) if w.isdigit() else (1, 0, w))
        )

    def decimals(self) -> Array:
        """Each row as a number, or NaN where it is none."""
        return np.array([parse_decimal(word) for word in self.words])[self.codes]

    def rows_of(self, word: str) -> Array:
        return np.flatnonzero(self.codes == (self.words.index(word) if word in self.words else -1))

    def spelled_twice(
        self, declared: Collection[str] = (), meaning: Callable[[str], str] = loose_spelling
    ) -> tuple[str, str] | None:
        """Two words with one meaning; the rarer comes first."""
        seen: dict[str, str] = {}
        for word in self.words:
            other = seen.setdefault(meaning(word), word)
            if other != word and not (word in declared and other in declared):
                rare, common = sorted((word, other), key=lambda w: len(self.rows_of(w)))
                return rare, common
        return None

    def tolist(self) -> list[str]:
        return np.array(self.words, object)[self.codes].tolist()


@dataclass(frozen=True)
class InputTable:
    name: str
    lines: Array
    fields: dict[str, Array]  # UTF-8 bytes, or floats where the reader expected numbers
    error: type[FairverifyError]
    unit: str = "line"

    def __len__(self) -> int:
        return len(self.lines)

    def __contains__(self, name: str) -> bool:
        return name in self.fields

    def __getitem__(self, name: str) -> Column:
        return Column.of(self.fields[name])

    def only(self, rows: Array) -> "InputTable":
        fields = {name: values[rows] for name, values in self.fields.items()}
        return replace(self, lines=self.lines[rows], fields=fields)

    def text(self, name: str, row: int) -> str:
        value = self.fields[name][row]
        return value.decode().strip() if isinstance(value, bytes) else str(value)

    def show(self, row: int, *names: str) -> str:
        return ", ".join(quote(self.text(name, row)) for name in names)

    def cite(self, rows: Array, *names: str) -> str:
        """The first few of these rows, with their values in the named columns."""
        examples = (f"{self.unit} {self.lines[row]} ({self.show(row, *names)})" for row in rows)
        return first_few(examples, len(rows))

    def refuse(self, rows: Array, name: str, problem: str, fix: str) -> NoReturn:
        raise self.error(
            f"{self.name}: {problem} on {count(len(rows), 'row')}: {self.cite(rows, name)}. {fix}"
        )

    def filled(self, name: str) -> Column:
        column = self[name]
        if len(blank := column.rows_of("")):
            self.refuse(blank, name, f"{name} is blank", "Fill it in, or remove the row.")
        return column

    def refuse_rounded(self, name: str, words: Sequence[str]) -> None:
        """Rounded ids merge people or images, and nothing else would show it."""
        if "+" in "".join(words) and (lost := {w for w in words if has_lost_digits(w)}):
            rows = np.flatnonzero([word in lost for word in self[name].tolist()])
            fix = (
                "A spreadsheet rounds long numbers like this. Go back to the original file, and "
                "open that column as text."
            )
            self.refuse(rows, name, f"{name} has ids that have lost digits", fix)

    def ids(self, name: str) -> Column:
        column = self.filled(name)
        self.refuse_rounded(name, column.words)
        return column

    def category(
        self, name: str, declared: Collection[str] = (), fix: str = "Use one spelling."
    ) -> Column:
        """Codes, in which `1.0` is `1`, and `F` beside `f` is refused unless both are declared."""
        column = self[name].map(lambda word: integer_spelling(word) or word).sorted()
        if twins := column.spelled_twice(declared):
            rare, common = twins
            problem = f"{name} has another spelling of {quote(common)}"
            self.refuse(column.rows_of(rare), name, problem, fix)
        return column

    def unique(self, name: str) -> list[str]:
        values = _texts(self.fields[name])
        self.refuse_rounded(name, values)
        if len({"", *values}) <= len(values):
            codes = self.filled(name).codes
            repeated = np.flatnonzero(np.bincount(codes)[codes] > 1)
            repeated = repeated[np.argsort(codes[repeated], kind="stable")]
            self.refuse(repeated, name, f"{name} is repeated", "Keep one row for each.")
        return values

    def decimals(self, name: str) -> tuple[Array, list[str]]:
        """A column's numbers (NaN for other text), and what is wrong with them."""
        column = None if self.fields[name].dtype == float else self[name]
        values = column.decimals() if column else self.fields[name]
        if len(bad := np.flatnonzero(~np.isfinite(values))):
            return values, [
                f"{count(len(bad), 'row')} without a finite number as {name}: "
                f"{self.cite(bad, name)}. Write a plain number such as 0.5 on every row; for a "
                "tensor or an array, write float(x)."
            ]
        if column and (comma := unclear_comma(column.words)):
            return values, [
                f"The comma on {self.cite(column.rows_of(comma)[:1], name)} could be a decimal "
                "mark or a thousands separator. Use decimal points throughout, and no separators."
            ]
        return values, []

    def numbers(self, name: str) -> Array:
        values, problems = self.decimals(name)
        if problems:
            raise self.error(f"{self.name}: {problems[0]}")
        return values
