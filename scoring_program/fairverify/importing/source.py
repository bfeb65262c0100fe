"""One file or folder that is given as a list, what the user says of it, and what a layout is."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from pathlib import Path

import numpy as np

from ..errors import FairverifyError
from ..io.columns import InputTable
from ..io.failures import Treatment
from ..io.npz import read_array
from ..io.tables import read_bytes
from ..metrics.arrays import Array
from .cells import is_nan, is_no_score
from .pair_list import PairList
from .sheet import Sheet

NPY = b"\x93NUMPY"


@dataclass(frozen=True)
class Hints:
    """What the user says about a list."""

    samples: tuple[str, ...] = ()
    label: str | None = None
    scores: tuple[str, ...] | None = None  # None: whichever the layout has
    people: tuple[str, ...] = ()
    distances: bool | None = None
    format: str | None = None
    failed: Treatment | None = None
    attributes: tuple[str, ...] = ()
    needs_scores: bool = False  # in the list itself

    @property
    def named(self) -> list[str]:
        names = (*self.samples, *self.people, *(self.scores or ()), self.label or "")
        return [part for name in names for part in name.split("+") if part]


@dataclass(frozen=True)
class Source:
    path: Path
    hints: Hints
    headers: Sequence[Sequence[str]] = ()  # those of the known layouts

    @cached_property
    def start(self) -> bytes:
        return b"" if self.path.is_dir() else read_bytes(self.path, most=8)

    @property
    def is_text(self) -> bool:
        return not self.path.is_dir() and not self.start.startswith((NPY, b"\x80"))

    @cached_property
    def sheet(self) -> Sheet:
        titled = [name for name in self.hints.named if not name.isdecimal()]
        return Sheet(self.path, read_bytes(self.path), [*self.headers, *[titled] * bool(titled)])

    def asked_as(self, name: str) -> "Source":
        other = replace(self, hints=replace(self.hints, format=name))
        vars(other).update({key: own for key, own in vars(self).items() if key != "hints"})
        return other

    def preview(self) -> str:
        return self.sheet.preview() if self.is_text else ""


class Fit(IntEnum):
    NO = 0
    COULD = 1  # too little shows it. It is never chosen unasked, and nor is a rival of its shape
    SHAPE = 2  # the cells fit, and the pairs must bear it out
    NAMED = 3  # its header has names in common use
    PROVEN = 4  # by its own header, its file's name, or names that agree with its labels


@dataclass(frozen=True)
class Layout:
    name: str  # for --format
    title: str
    requires: str
    fits: Callable[[Source], Fit]
    read: Callable[[Source], PairList | None]  # None: it lacks what is required
    headers: Sequence[Sequence[str]] = ()
    lists_in: Callable[[Path], list[Path]] | None = None  # its own files, below a folder
    has_columns: bool = False  # that the user may name


def read_scores(table: InputTable, name: str, failed: Treatment | None) -> Array:
    """With NaN for a comparison that failed. A blank may be a slip, so it needs `--failed`."""
    if table.fields[name].dtype == float:
        return table.fields[name]
    column = table[name]
    is_absent = np.array(list(map(is_no_score, column.words)))[column.codes]
    is_blank = is_absent & ~np.array(list(map(is_nan, column.words)))[column.codes]
    if is_blank.any() and not failed:
        fix = "Fill it in or, if those comparisons failed, give --failed reject or --failed drop."
        table.refuse(
            np.flatnonzero(is_blank),
            name,
            f"the score ({name}) is missing" if name != "score" else "the score is missing",
            fix,
        )
    scores = np.full(len(table), np.nan)
    if not is_absent.all():
        scores[~is_absent] = table.only(~is_absent).numbers(name)
    return scores


def read_npy(path: Path, data: bytes) -> Array:
    try:
        return read_array(io.BytesIO(data), str(path), FairverifyError)
    except (ValueError, EOFError):
        raise FairverifyError(f"{path}: it is cut short or damaged. Save it again.") from None


def read_numbers(source: Source) -> tuple[Array, Array]:
    """One number for each pair, from a `.npy` or one to a line; and each one's line."""
    path = source.path
    if source.start.startswith(NPY):
        values = read_npy(path, read_bytes(path)).squeeze()
        if values.ndim != 1 or values.dtype.kind not in "biuf" or np.isinf(values).any():
            raise FairverifyError(f"{path}: it must hold one finite number, or NaN, for each pair.")
        return values.astype(float), np.arange(len(values)) + 1
    sheet = Sheet(path, read_bytes(path), separators="\t")  # a comma is a decimal mark here
    if len(sheet.names) > 1:
        raise FairverifyError(f"{path}: it must have one number to a line. {sheet.preview()}")
    table = sheet.read(sheet.names, numeric=sheet.names)
    return read_scores(table, sheet.names[0], source.hints.failed), table.lines
