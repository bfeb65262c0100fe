"""One file or folder that is given as a list, what the user says of it, and its numbers."""

import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np

from ..errors import FairverifyError
from ..io.columns import InputTable
from ..io.failures import Treatment
from ..io.headers import is_no_value
from ..io.npz import read_array
from ..io.tables import read_bytes
from ..metrics.arrays import Array
from .cells import Role, is_nan, is_number_or_nan
from .sheet import Sheet

NPY = b"\x93NUMPY"


@dataclass(frozen=True, kw_only=True)
class ListOptions:
    """Those of `import pairs` and `import trials`. A column goes by its title or its position."""

    scored: bool = False  # `import trials`
    format: str | None = None
    columns: tuple[str, ...] = ()  # the two samples, the score if `scored`, and the label
    score: tuple[str, ...] = ()
    label_column: str | None = None
    people: tuple[str, ...] = ()
    attributes: tuple[str, ...] = ()  # that the list itself may hold
    distances: bool | None = None
    failed: Treatment | None = None
    scores: Sequence[Path] = ()
    labels: Path | None = None
    subjects: Path | None = None
    key: str | None = None
    per: str | None = None
    samples: Path | None = None
    person_depth: int | None = None
    templates: Path | None = None
    images: Path | None = None

    @property
    def score_columns(self) -> tuple[str, ...]:
        return (*self.columns[2:3], *self.score) if self.scored else ()

    @property
    def label(self) -> str | None:
        return next(iter(self.columns[3 if self.scored else 2 :]), self.label_column)

    @property
    def needs_scores(self) -> bool:
        """In the list itself."""
        return self.scored and not self.scores

    @property
    def named(self) -> list[str]:
        names = (*self.columns, *self.people, *self.score, self.label_column or "")
        return [part for name in names for part in name.split("+") if part]


@dataclass(frozen=True)
class Source:
    path: Path
    options: ListOptions
    headers: Sequence[Sequence[str]] = ()  # those of the known layouts

    @cached_property
    def start(self) -> bytes:
        return b"" if self.path.is_dir() else read_bytes(self.path, most=8)

    @property
    def is_text(self) -> bool:
        return not self.path.is_dir() and not self.start.startswith((NPY, b"\x80"))

    @cached_property
    def sheet(self) -> Sheet:
        return Sheet(self.path, headers=[*self.headers, self.options.named])

    @cached_property
    def has_scores_alone(self) -> bool:
        if not self.is_text:
            return self.start.startswith(NPY)
        first, *others = self.sheet.kinds.values()
        is_table = self.sheet.has_header or first == "counter" or "2" in self.options.score
        if others and (is_table or others == ["label"]):  # or else a comma is a decimal mark
            return False
        lines = [line.strip(' \t\n",;') for _, line in islice(self.sheet.reader.lines(), 200)]
        return 2 * sum(map(is_number_or_nan, lines)) > sum(map(bool, lines))

    def may_hold(self, name: str, role: Role | None) -> bool:
        """None stands for ids. The cells can rule a role out, but never show it."""
        sheet, kind = self.sheet, self.sheet.kinds[name]
        is_attribute = name in map(sheet.titled, self.options.attributes)
        if is_attribute or sheet.named(name) not in (None, role):
            return False
        if role:
            return kind in (("decimal", "whole") if role == "score" else (role,))
        return kind != "decimal" and (kind != "label" or bool(self.options.format))

    def option(self, name: str) -> str:
        """A column as the user can paste it into an option."""
        word = self.sheet.option(name)
        return word if re.fullmatch(r"\w[\w./-]*", word) else str(self.sheet.names.index(name) + 1)

    def score_options(self, names: Iterable[str]) -> str:
        possible = (name for name in names if self.may_hold(name, "score"))
        return " or ".join(f"--score {self.option(name)}" for name in possible)

    def refusal(self, problem: str, fix: str) -> FairverifyError:
        preview = self.sheet.preview() if self.is_text else ""
        return FairverifyError(f"{self.path}: {problem}. {fix} {preview}".strip())


def read_scores(table: InputTable, name: str, failed: Treatment | None) -> Array:
    """With NaN for a comparison that failed. A blank may be a slip, so it needs `--failed`."""
    if table.fields[name].dtype == float:
        return table.fields[name]
    column = table[name]
    is_absent = np.array(list(map(is_no_value, column.words)))[column.codes]
    is_blank = is_absent & ~np.array(list(map(is_nan, column.words)))[column.codes]
    if is_blank.any() and not failed:
        problem = "the score is missing" if name == "score" else f"the score ({name}) is missing"
        fix = "Fill it in or, if those comparisons failed, give --failed reject or --failed drop."
        table.refuse(np.flatnonzero(is_blank), name, problem, fix)
    scores = np.full(len(table), np.nan)
    if not is_absent.all():
        scores[~is_absent] = table.only(~is_absent).numbers(name)
    return scores


def read_npy(path: Path, data: bytes) -> Array:
    try:
        return read_array(io.BytesIO(data), str(path), FairverifyError)
    except (ValueError, EOFError):
        raise FairverifyError(f"{path}: it is cut short or damaged. Save it again.") from None


def read_numbers(source: Source, column: str | None = None) -> tuple[Array, Array]:
    """One number for each pair, from a `.npy`, one to a line, or a column; and each one's line."""
    path = source.path
    if source.start.startswith(NPY):
        values = read_npy(path, read_bytes(path)).squeeze()
        if values.ndim != 1 or values.dtype.kind not in "biuf" or np.isinf(values).any():
            raise FairverifyError(f"{path}: it must hold one finite number, or NaN, for each pair.")
        return values.astype(float), np.arange(len(values)) + 1
    # With one number to a line, perhaps after ids, a comma is a decimal mark.
    sheet = source.sheet if column else Sheet(path, separators="\t ")
    column = column or sheet.names[-1]
    table = sheet.read([column], numeric=[column])
    return read_scores(table, column, source.options.failed), table.lines


def score_columns(source: Source, usual: Sequence[str] = ()) -> list[str]:
    """Those of a table of scores that `--score` names, or else its header, or else the `usual`."""
    sheet = source.sheet
    columns = (
        list(map(sheet.column, source.options.score))
        or [name for name in sheet.names if sheet.named(name) == "score"]
        or [name for name in usual if source.may_hold(name, "score")]
    )
    if not columns:
        fix = f"Give {source.score_options(sheet.names) or 'a file that has scores'}."
        raise source.refusal("nothing shows which column has its scores", fix)
    return columns
