"""The pairs to be scored, with no labels: read from a template, and written with scores or none."""

import csv
import io
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from ..errors import FaultyReferenceError, quote
from ..metrics.arrays import Array
from .columns import Column, InputTable
from .folders import walk
from .headers import places_of
from .ids import IdIndex, without_suffix
from .outputs import PathLike, atomic_file
from .paths import PREDICTIONS
from .tables import open_table
from .text import spreadsheet_text
from .zips import zipped_file

PAIR_COLUMNS = ("TEMPLATE_ID1", "TEMPLATE_ID2")
SCORE, FOLD = "SCORE", "FOLD"
COLUMNS = (*PAIR_COLUMNS, SCORE)
_BLOCK_ROWS = 1 << 18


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
    # A challenge on embeddings publishes no pairs. Each of its images is paired with itself here.
    images_only: bool = field(default=False, kw_only=True)
    pools_raw: bool = field(default=False, kw_only=True)  # vectors keep their own lengths

    def __len__(self) -> int:
        return len(self.first)

    @property
    def ids(self) -> Sequence[str]:
        return self.index.ids

    @cached_property
    def used(self) -> Array:
        """The positions of the ids that are in a pair."""
        paired = np.zeros(len(self.ids), bool)
        paired[self.first] = paired[self.second] = True
        return np.flatnonzero(paired)

    @property
    def images(self) -> list[str]:
        """The ids that need a vector."""
        if self.pooling is None:
            return [self.ids[code] for code in self.used]
        return self.pooling.image[self.pooling.template.isin(self.used)].unique().tolist()

    def touching(self, images: Array | list[int]) -> Array:
        """Which pairs hold any of these images."""
        return np.isin(self.first, images) | np.isin(self.second, images)

    def only(self, rows: Array) -> "Template":
        return replace(self, first=self.first[rows], second=self.second[rows])

    @classmethod
    def load(cls, path: PathLike) -> "Template":
        """A table of pairs; or of images, as a column TEMPLATE_ID or a folder of photos."""
        if os.path.isdir(path):
            photos = (name for kind, name, _ in walk(Path(path)) if kind == "photo")
            if not (ids := sorted(set(map(without_suffix, photos)))):  # as `embed` names them
                raise FaultyReferenceError(f"{path} has no photos. Give the phase's template.")
        else:
            reader = open_table(
                Path(path), PAIR_COLUMNS, error=FaultyReferenceError, known=[["TEMPLATE_ID"]]
            )
            first, second = (places_of(name, reader.header.titles) for name in PAIR_COLUMNS)
            if second and not first:
                reader.fail(f"no column {PAIR_COLUMNS[0]}. Check the names in its header.")
            if second:
                return cls.of(reader.read())
            ids = reader.read(["TEMPLATE_ID"]).unique("TEMPLATE_ID")
        return cls(IdIndex(ids), np.arange(len(ids)), np.arange(len(ids)), images_only=True)

    def withdrawing(self, ids: Sequence[str]) -> "Template":
        """The same pairs, for a submission that may also have pairs with these other images."""
        index = IdIndex([*self.ids, *(name for name in ids if name not in self.index)])
        return replace(self, index=index, withdrawn=np.array(list(map(index.find_text, ids)), int))

    @classmethod
    def of(cls, table: InputTable) -> "Template":
        ids = Column.of(*(table.fields[name] for name in PAIR_COLUMNS))
        if "" in ids.words or "+" in "".join(ids.words):
            for name in PAIR_COLUMNS:
                table.ids(name)
        return cls(IdIndex(ids.words), *np.split(ids.codes, 2))

    def describe(self, row: int) -> str:
        return f"{quote(self.ids[self.first[row]])}, {quote(self.ids[self.second[row]])}"


def _pair_lines(pairs: Template, scores: Array | None, folds: Array | None) -> Iterator[bytes]:
    """In blocks, so that memory does not grow with the pairs."""
    ids = np.array(list(map(spreadsheet_text, pairs.ids)), object)
    folds = None if folds is None else np.array(list(map(spreadsheet_text, folds)), object)
    # The csv module writes floats exactly.
    more = {SCORE: None if scores is None else scores.astype(float, copy=False), FOLD: folds}
    given = {name: values for name, values in more.items() if values is not None}
    yield ",".join([*PAIR_COLUMNS, *given]).encode() + b"\n"
    for start in range(0, len(pairs), _BLOCK_ROWS):
        rows, text = slice(start, start + _BLOCK_ROWS), io.StringIO()
        columns = [ids[pairs.first[rows]], ids[pairs.second[rows]]]
        columns += [values[rows] for values in given.values()]
        lists = (column.tolist() for column in columns)
        csv.writer(text, lineterminator="\n").writerows(zip(*lists, strict=True))
        yield text.getvalue().encode()


def pair_list(pairs: Template, scores: Array | None = None) -> bytes:
    return b"".join(_pair_lines(pairs, scores, None))


def zipped_pairs(pairs: Template, scores: Array | None) -> bytes:
    return zipped_file(PREDICTIONS, pair_list(pairs, scores))


def write_pairs(
    path: Path,
    pairs: Template,
    scores: Array | None = None,
    *,
    force: bool = False,
    folds: Array | None = None,
) -> None:
    """Write a CSV or, for a name that ends in .zip, a submission that is ready to upload."""
    with atomic_file(path, force=force) as draft, draft.open("wb") as stream:
        if path.suffix.lower() == ".zip":
            stream.write(zipped_pairs(pairs, scores))
        else:
            stream.writelines(_pair_lines(pairs, scores, folds))
