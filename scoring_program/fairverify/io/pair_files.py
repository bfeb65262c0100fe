"""Writing pairs: as a template, as predictions, or as the zip to upload."""

import csv
import io
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Protocol

import numpy as np

from ..metrics.arrays import Array
from .outputs import atomic_file
from .zips import zipped_file

PREDICTIONS, EMBEDDINGS = "predictions.csv", "embeddings.npz"
PAIR_COLUMNS = ("TEMPLATE_ID1", "TEMPLATE_ID2")
SCORE, FOLD = "SCORE", "FOLD"
COLUMNS = (*PAIR_COLUMNS, SCORE)
_BLOCK_ROWS = 1 << 18


class IndexedPairs(Protocol):
    """Pairs of images, as positions in `ids`."""

    @property
    def ids(self) -> Sequence[str]: ...
    @property
    def first(self) -> Array: ...
    @property
    def second(self) -> Array: ...


def _pair_lines(
    pairs: IndexedPairs, scores: Array | None, folds: Array | None = None
) -> Iterator[bytes]:
    """In blocks, so that memory does not grow with the pairs."""
    ids = np.array(pairs.ids, object)
    # The csv module writes floats exactly.
    more = {SCORE: None if scores is None else scores.astype(float, copy=False), FOLD: folds}
    given = {name: values for name, values in more.items() if values is not None}
    yield ",".join([*PAIR_COLUMNS, *given]).encode() + b"\n"
    for start in range(0, len(pairs.first), _BLOCK_ROWS):
        rows, text = slice(start, start + _BLOCK_ROWS), io.StringIO()
        columns = [ids[pairs.first[rows]], ids[pairs.second[rows]]]
        columns += [values[rows] for values in given.values()]
        lists = (column.tolist() for column in columns)
        csv.writer(text, lineterminator="\n").writerows(zip(*lists, strict=True))
        yield text.getvalue().encode()


def pair_list(pairs: IndexedPairs, scores: Array | None = None) -> bytes:
    return b"".join(_pair_lines(pairs, scores))


def zipped_pairs(pairs: IndexedPairs, scores: Array | None) -> bytes:
    return zipped_file(PREDICTIONS, pair_list(pairs, scores))


def write_pairs(
    path: Path,
    pairs: IndexedPairs,
    scores: Array | None = None,
    *,
    force: bool = False,
    folds: Array | None = None,
) -> None:
    """Write a CSV or, for a name that ends in .zip, a submission that is ready to upload."""
    is_zip = path.suffix.lower() == ".zip"
    with atomic_file(path, force=force) as draft, draft.open("wb") as stream:
        stream.writelines(
            [zipped_pairs(pairs, scores)] if is_zip else _pair_lines(pairs, scores, folds)
        )
