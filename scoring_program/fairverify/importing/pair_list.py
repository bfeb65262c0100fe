"""The one form that every layout is read into. Text is held as codes, so that long lists fit."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import permutations
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from ..errors import FairverifyError, Notice, count, first_few, quote
from ..io.columns import Column
from ..metrics.arrays import Array
from .results import ReadAs
from .sheet import title_warning

_PER_PAIR = ("file", "lines", "samples", "label", "fold", "people", "scores", "attributes")


def coded(texts: Sequence[str]) -> Column:
    codes, words = pd.factorize(np.array(texts, object))
    return Column(codes.astype(np.int32), words.tolist())


def _shared(columns: Sequence[Column]) -> tuple[list[Array], list[str]]:
    """Each one's codes, among the words of them all."""
    every = coded([word for column in columns for word in column.words])
    places = np.split(every.codes, np.cumsum([len(column.words) for column in columns]))
    return [codes[c.codes] for codes, c in zip(places, columns, strict=False)], every.words


def sides(first: Column, second: Column) -> Column:
    """A value for both sides of each pair: its codes have two rows."""
    codes, words = _shared([first, second])
    return Column(np.stack(codes), words)


def with_slash(first: Column, second: Column) -> Column:
    size = len(second.words)
    codes, keys = pd.factorize((first.codes.astype(np.int64) * size + second.codes).ravel())
    words = [f"{first.words[key // size]}/{second.words[key % size]}" for key in keys.tolist()]
    return Column(codes.astype(np.int32).reshape(first.codes.shape), words).merged()


def _end_to_end(parts: Sequence[Any]) -> Any:
    """One field of several lists. None if any lacks it."""
    match parts[0]:
        case _ if any(part is None for part in parts):
            return None
        case dict(first):
            return {name: _end_to_end([part[name] for part in parts]) for name in first}
        case Column():
            codes, words = _shared(parts)
            return Column(np.concatenate(codes, axis=-1), words)
    return np.concatenate(parts)


def _only(values: Any, kept: Array) -> Any:
    """One field of a list. The words stay, so that what is known of each sample keeps its place."""
    match values:
        case dict():
            return {name: _only(part, kept) for name, part in values.items()}
        case Column():
            return Column(values.codes[..., kept], values.words)
    return None if values is None else values[kept]


def nameless(prefix: str, numbers: Array) -> Column:
    """For a list that names no samples. Each pair gets two of its own."""
    words = [f"{prefix}/{number}{end}" for end in "ab" for number in numbers.tolist()]
    return Column(np.arange(len(words), dtype=np.int32).reshape(2, -1), words)


def in_file(path: object, pairs: int) -> Column:
    return Column(np.zeros(pairs, np.int8), [str(path)])


@dataclass
class PairList:
    file: Column
    lines: Array
    samples: Column  # see `sides`, as for the people and the attributes
    read_as: ReadAs
    label: Array | None = None
    fold: Column | None = None
    people: Column | None = None
    scores: dict[str, Array] = field(default_factory=dict)  # NaN: the comparison failed
    attributes: dict[str, Column] = field(default_factory=dict)
    layout: str = ""
    group: str | None = None  # the attribute that is protected unless the user names others
    aliases: dict[str, str] = field(default_factory=dict)
    distances: set[str] = field(default_factory=set)  # the scores that a header says are
    shares_ids: bool = True  # False: the two sides are numbered apart, so no pair is a self pair
    has_ids: bool = True  # False: the samples' names are ours, and show nothing
    photos: dict[str, bytes] = field(default_factory=dict)  # that the list itself holds
    if_no_people: FairverifyError | None = None  # where only they could show the labels
    warnings: list[Notice] = field(default_factory=list)
    rows_per_pair: int = 1
    extra_rows: int = 0  # that are used, beyond those: a histogram has fewer than its pairs
    left_out: Counter[str] = field(default_factory=Counter)

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def name(self) -> str:
        return self.file.words[0]

    def below(self, titles: Sequence[str]) -> "PairList":
        """With the lines above its rows counted."""
        warnings = [title_warning(self.name, title) for title in titles[:1]]
        left_out = self.left_out + Counter({"title above the rows": len(titles)})
        return replace(self, left_out=left_out, warnings=self.warnings + warnings)

    def in_folds(self, numbers: Array, how: str) -> "PairList":
        """Each pair's fold is given from 0."""
        fold = Column(numbers.astype(np.int32), [str(n + 1) for n in range(numbers.max() + 1)])
        return replace(self, fold=fold, read_as=replace(self.read_as, folds=how))

    def leave_out(self, lost: Array, reason: str) -> "PairList":
        if not lost.any():
            return self
        if lost.all():
            raise FairverifyError(f"{self.name}: every row is left out ({reason}). Give another.")
        kept, rows = ~lost, int(lost.sum()) * self.rows_per_pair
        return replace(
            self,
            **{name: _only(getattr(self, name), kept) for name in _PER_PAIR},
            left_out=self.left_out + Counter({reason: rows}),
        )

    def same(self, people: Sequence[str]) -> Array:
        """Which pairs are of one person, given each sample's."""
        first, second = coded(people).codes[self.samples.codes]
        return first == second

    def _last(self, values: Column) -> Array:
        """Each sample's code, on the last row that has the sample."""
        codes = np.empty(len(self.samples.words), np.int32)
        codes[self.samples.codes] = values.codes
        return codes

    def by_sample(self, values: Column) -> list[str]:
        return Column(self._last(values), values.words).tolist()

    def differing(self, values: Column) -> Array:
        """The rows on which a sample has another value than `by_sample` gives."""
        return np.flatnonzero((self._last(values)[self.samples.codes] != values.codes).any(axis=0))

    def refuse(self, places: Array, problem: str, fix: str) -> NoReturn:
        file = self.file.codes[places[0]]
        places, names = places[self.file.codes[places] == file], self.samples.words
        cited = (
            f"line {self.lines[at]} "
            f"({', '.join(quote(names[n]) for n in self.samples.codes[:, at])})"
            for at in places
        )
        raise FairverifyError(
            f"{self.file.words[file]}: {problem} on {count(len(places), 'row')}: "
            f"{first_few(cited, len(places))}. {fix}"
        )

    def _contents(self) -> list[str]:
        has = {
            f"the layout {self.read_as.format}": self.read_as.format,
            "labels": self.label is not None,
            "columns of people": self.people,
            "distances": self.distances,
        }
        columns = (f"the column {quote(name)}" for name in (*self.scores, *self.attributes))
        return [*filter(has.get, has), *columns]

    @staticmethod
    def join(lists: Sequence["PairList"]) -> "PairList":
        first, *others = lists
        for has, lacks in (both for other in others for both in permutations((first, other))):
            if odd := [part for part in has._contents() if part not in lacks._contents()]:
                raise FairverifyError(
                    f"{has.name} has {odd[0]}, and {lacks.name} has not. Import them apart, or say "
                    "what both have with --columns or --score."
                )
        if not others:
            return first
        joined = {name: _end_to_end([getattr(part, name) for part in lists]) for name in _PER_PAIR}
        return replace(
            first,
            **joined,
            read_as=replace(first.read_as, folds=joined["fold"] and first.read_as.folds),
            photos={name: data for part in lists for name, data in part.photos.items()},
            if_no_people=next(filter(None, (part.if_no_people for part in lists)), None),
            warnings=list(dict.fromkeys(text for part in lists for text in part.warnings)),
            extra_rows=sum(part.extra_rows for part in lists),
            left_out=sum((part.left_out for part in lists), Counter()),
        )


def with_runs_as_folds(pairs: PairList) -> PairList:
    """LFW's order: each fold is a run of same-person pairs, and then an equal run of others."""
    if (label := pairs.label) is None or pairs.fold:
        return pairs
    starts = np.flatnonzero(np.append(True, label[1:] != label[:-1]))
    size = len(label) // len(starts)
    are_equal = np.array_equal(starts, np.arange(0, len(label), size))
    if not label[0] or not are_equal or len(starts) < 4 or len(label) % (2 * size) or size < 10:
        return pairs
    how = f"the order of the rows, which is {size:,} of one person and {size:,} of two, in turn"
    return pairs.in_folds(np.arange(len(label)) // (2 * size), how)
