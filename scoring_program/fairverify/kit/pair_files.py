"""Writing pairs: as a template, as predictions, or as the zip to upload."""

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from .outputs import atomic_file
from .zips import zipped_file

PREDICTIONS, EMBEDDINGS = "predictions.csv", "embeddings.npz"
PAIR_COLUMNS = ("TEMPLATE_ID1", "TEMPLATE_ID2")
SCORE, FOLD = "SCORE", "FOLD"
COLUMNS = (*PAIR_COLUMNS, SCORE)


class Pairs(Protocol):
    """Pairs of images, as positions in `ids`."""

    @property
    def ids(self) -> Sequence[str]: ...
    @property
    def first(self) -> NDArray[Any]: ...
    @property
    def second(self) -> NDArray[Any]: ...


def pair_list(pairs: Pairs, scores: NDArray[Any] | None = None) -> bytes:
    ids = np.array(pairs.ids, object)
    columns = [ids[pairs.first].tolist(), ids[pairs.second].tolist()]
    if scores is not None:
        columns.append(scores.astype(float).tolist())  # the csv module writes floats exactly
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(PAIR_COLUMNS if scores is None else COLUMNS)
    writer.writerows(zip(*columns, strict=True))
    return text.getvalue().encode()


def zipped_pairs(pairs: Pairs, scores: NDArray[Any] | None) -> bytes:
    return zipped_file(PREDICTIONS, pair_list(pairs, scores))


def write_pairs(
    path: Path, pairs: Pairs, scores: NDArray[Any] | None = None, *, force: bool = False
) -> None:
    """Write a CSV or, for a name that ends in .zip, a submission that is ready to upload."""
    encode = zipped_pairs if path.suffix.lower() == ".zip" else pair_list
    with atomic_file(path, force=force) as draft:
        draft.write_bytes(encode(pairs, scores))


def image_list(ids: Iterable[str]) -> bytes:
    """A table of TEMPLATE_ID. It is sorted, since the order of images can follow their people."""
    text = io.StringIO()
    rows = ([name] for name in sorted(ids, key=lambda name: (len(name), name)))
    csv.writer(text, lineterminator="\n").writerows([["TEMPLATE_ID"], *rows])
    return text.getvalue().encode()
