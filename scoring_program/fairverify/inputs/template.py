"""The pairs to be scored, with no labels: all that a participant has."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from ..errors import FaultyReferenceError, quote
from ..kit.outputs import PathLike
from ..kit.pair_files import PAIR_COLUMNS
from ..metric.arrays import Array
from .columns import Column, Table
from .ids import IdIndex
from .tables import read_table


@dataclass(frozen=True, eq=False)
class Template:
    """Pairs of images, as positions in `index`."""

    index: IdIndex
    first: Array
    second: Array
    # Where an id stands for several images: rows of `template` (a position), `image`, `media`.
    pooling: pd.DataFrame | None = None
    # Positions of the images whose pairs were taken out. A submission may still have those.
    withdrawn: Array | None = None

    def __len__(self) -> int:
        return len(self.first)

    @property
    def ids(self) -> Sequence[str]:
        return self.index.ids

    @property
    def used(self) -> Array:
        """The positions of the ids that are in a pair."""
        paired = np.zeros(len(self.ids), bool)
        paired[self.first] = paired[self.second] = True
        return np.flatnonzero(paired)

    def only(self, rows: Array) -> "Template":
        return replace(self, first=self.first[rows], second=self.second[rows])

    @classmethod
    def load(cls, path: PathLike) -> "Template":
        return cls.of(read_table(Path(path), PAIR_COLUMNS, error=FaultyReferenceError))

    @classmethod
    def of(cls, table: Table) -> "Template":
        ids = Column.of(*(table.fields[name] for name in PAIR_COLUMNS))
        if "" in ids.words or "+" in "".join(ids.words):
            for name in PAIR_COLUMNS:
                table.ids(name)
        return cls(IdIndex(ids.words), *np.split(ids.codes, 2))

    def describe(self, row: int) -> str:
        return f"{quote(self.ids[self.first[row]])}, {quote(self.ids[self.second[row]])}"
