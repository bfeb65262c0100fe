"""Vectors and their ids in text: a table, or lines of a path and numbers."""

import re
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from ..errors import FairverifyError, count, quote
from ..io.npz import ARRAY_BYTES
from ..io.numbers import integer_spelling, parse_decimal
from ..io.photos import without_suffix
from ..io.terminal import progress
from ..metrics.arrays import Array
from .cells import is_number_or_nan
from .results import ReadAs
from .sheet import Sheet

_STEM = re.compile(r"(.*?)\d+\W?")  # of columns named 0, e0 or fc7_0
_GAP = re.compile(r"[\s,\[\]]+")
_MIXED = re.compile(rb"[^\n,\"]*[^\s,] \[?-?\d*\.\d+,")  # a space after the path, and then commas
_OUTSIZED = 8  # times the largest of the other columns


@dataclass(frozen=True)
class Vectors:
    values: Array
    ids: list[str] | None
    read_as: ReadAs
    titles: Sequence[str] = ()  # the lines above the rows


def _ask(sheet: Sheet, what: str, option: str, columns: Iterable[str]) -> FairverifyError:
    options = " or ".join(f"{option} {shlex.quote(sheet.option(name))}" for name in columns)
    return FairverifyError(f"{sheet.path}: it is unclear {what}. Give {options}. {sheet.preview()}")


def _listed(cell: str) -> list[str]:
    """The numbers of a cell that holds a list of them, or none."""
    parts = list(filter(None, _GAP.split(cell)))
    return (
        parts
        if cell.startswith("[") or (len(parts) > 2 and all(map(is_number_or_nan, parts)))
        else []
    )


def _id_column(sheet: Sheet, columns: Sequence[str], may_lack: bool = False) -> str | None:
    """The one column whose cells all differ. Whole numbers count only where there is no text."""
    unique = [n for n in columns if len(set(sheet.cells(n))) > 0.9 * len(sheet.sample)]
    texts = [n for n in unique if sheet.kinds[n] == "text" and not _listed(sheet.cells(n)[0])]
    whole = [name for name in unique if sheet.kinds[name] in ("whole", "counter")]
    fitting = texts or [name for name in whole if sheet.has_title(name) and not sheet.named(name)]
    if not may_lack and (len(fitting) > 1 or (whole and not fitting)):
        raise _ask(sheet, "which column has the ids", "--key", fitting or whole)
    return fitting[0] if fitting else None


def _has_columns(sheet: Sheet) -> bool:
    """Or else the spaces or commas lie within the names."""
    texts = [name for name in sheet.names if sheet.kinds[name] == "text"]
    if sheet.has_header or sheet.reader.header.separator != " ":
        top = (line for _, line in islice(sheet.reader.lines(), 50))
        return sheet.has_header or len(texts) < 2 or not all(", " in line for line in top)
    first = sheet.cells(sheet.names[0])
    is_path = bool(first) and all(without_suffix(own) != own for own in first)
    return is_path or (len(texts) == 1 and _id_column(sheet, texts, True) is not None)


def read_id_list(path: Path, data: bytes, key: str | None) -> tuple[list[str], str]:
    if not _has_columns(sheet := Sheet(path, data)) and not key:
        sheet = Sheet(path, data, separators="\t")
    only = sheet.names[0] if len(sheet.names) == 1 else None
    if not (column := sheet.column(key) if key else only or _id_column(sheet, sheet.names)):
        raise FairverifyError(
            f"{path}: no column has an id for each image. Add their paths. {sheet.preview()}"
        )
    return sheet.read([column]).ids(column).tolist(), f"{column} of {path}"


def _inner(values: Array) -> slice:
    """Less the whole numbers at either end. Zeros alone are a dead unit, and change no cosine."""
    values = np.nan_to_num(values)
    is_label = values.any(axis=0) & (values % 1 == 0).all(axis=0)
    inner = np.flatnonzero(~is_label) if (values % 1).any() else [0, len(is_label) - 1]
    return slice(int(inner[0]), int(inner[-1]) + 1)


def _require_one_scale(sheet: Sheet, values: Array, first: int) -> None:
    """A label or a quality at one end would outweigh the whole vector. `first` counts from 1."""
    sizes = np.sqrt(np.square(np.nan_to_num(values[:1000], posinf=0, neginf=0)).mean(axis=0))
    low, high = (
        int(len(sizes) > 4 and own > _OUTSIZED * sizes[1:-1].max()) for own in sizes[[0, -1]]
    )
    if low or high:
        last = first + len(sizes) - 1
        raise FairverifyError(
            f"{sheet.path}: column {first if low else last} is far larger than the others. If it "
            f"is no part of the vector, give --vector {first + low}:{last - high}; if it is, "
            f"--vector {first}:{last}."
        )


def _candidates(sheet: Sheet, key: str | None) -> list[list[str]]:
    """Each set of columns that could be the vector: a list in a cell, like titles, or decimals."""
    others = [name for name in sheet.names if name != key]
    found = [[n] for n in others if any(map(_listed, sheet.cells(n)[:20]))]
    by_stem: dict[str, list[str]] = {}
    for name, title in zip(sheet.names, sheet.titles, strict=True):
        is_numeric = name != key and sheet.kinds[name] not in ("text", "counter")
        if is_numeric and (match := _STEM.fullmatch(title)):  # with no header, all have one stem
            by_stem.setdefault(match[1], []).append(name)
    for names in by_stem.values():
        values = np.array([list(map(parse_decimal, sheet.cells(name))) for name in names]).T
        if len(inner := names[_inner(values)]) > 1:
            found.append(inner)
    return found


def _vector_columns(sheet: Sheet, key: str | None, vector: str | None) -> list[str]:
    if vector and ":" in vector and not sheet.titled(vector):
        first, last = (sheet.names.index(sheet.column(own)) for own in vector.split(":", 1))
        found = [sheet.names[first : last + 1]] * (first < last)
    else:
        found = [
            own for own in _candidates(sheet, key) if not vector or sheet.column(vector) in own
        ]
    if len(found) > 1:
        raise _ask(sheet, "which columns hold the vector", "--vector", (own[0] for own in found))
    if not found:
        raise FairverifyError(
            f"{sheet.path}: no columns of numbers are surely a vector. If it has one in each row, "
            f"give its first and last column with --vector FIRST:LAST. {sheet.preview()}"
        )
    return found[0]


def _numbers(path: Path, rows: Iterable[tuple[int, Sequence[str]]], size: int) -> Array:
    """A row that is all blank has no vector."""
    found = []
    for line, cells in progress(rows, "Reading", unit=" rows"):
        if len(cells) != size:
            raise FairverifyError(
                f"{path}: line {line} has {count(len(cells), 'number')}, and the others have "
                f"{size:,}. Save every vector whole, and {size:,} times nan where there is none."
            )
        try:
            found.append(np.array(cells, float))
        except ValueError:
            if any(cells) and (odd := [own for own in cells if not is_number_or_nan(own)]):
                raise FairverifyError(
                    f"{path}: line {line} has {quote(odd[0])} in place of a number. Correct it."
                ) from None
            found.append(np.array(list(map(parse_decimal, cells))))
        if 4 * size * len(found) > ARRAY_BYTES:
            break  # the caller refuses it for its size
    return np.array(found)


def _split_line(text: str) -> tuple[str, list[str]]:
    """The path may have spaces, so the vector starts at the first two numbers in a row."""
    cells = re.sub(r"[\[\]]|(?<=\d),(?= |-?\d*\.)", " ", text).split()
    starts = (n for n in range(1, len(cells)) if all(map(is_number_or_nan, cells[n : n + 2])))
    start = next(starts, len(cells))
    return " ".join(cells[:start]), cells[start:]


def _from_lines(sheet: Sheet) -> Vectors:
    top = (
        len(_split_line(text)[1]) for _, text in islice(sheet.reader.lines(), 50) if text.strip()
    )
    size, ids = Counter(top).most_common(1)[0][0], []

    def rows() -> Iterator[tuple[int, list[str]]]:
        for line, text in sheet.reader.lines():
            if text.strip():
                name, cells = _split_line(text)
                ids.append(name)
                yield line, cells

    if size < 2:
        sheet.reader.fail(
            f"its lines have no vectors. Write a path and its numbers on each. {sheet.preview()}"
        )
    values = _numbers(sheet.path, rows(), size)
    inner = _inner(values)
    _require_one_scale(sheet, values[:, inner], inner.start + 2)
    unused = [f"column {at + 2}" for at in (*range(inner.start), *range(inner.stop, size))]
    read_as = ReadAs(key="the start of each line", vector="the numbers after it", unused=unused)
    return Vectors(values[:, inner], ids, read_as, sheet.reader.skipped)


def _from_table(sheet: Sheet, key: str | None, vector: str | None, may_lack_ids: bool) -> Vectors:
    if not sheet.sample:
        sheet.read(sheet.names[:1])  # it names the rows at fault
    key = key and sheet.column(key)
    columns = _vector_columns(sheet, key, vector)
    others = [name for name in sheet.names if name not in columns]
    key = key or _id_column(sheet, others, may_lack_ids)
    places, ids, size = [sheet.names.index(name) for name in columns], [], len(columns)

    if size == 1:
        size = Counter(len(_listed(own)) for own in sheet.cells(columns[0]) if own).most_common(1)[
            0
        ][0]

    def rows() -> Iterator[tuple[int, list[str]]]:
        at = sheet.names.index(key) if key else None
        for line, row in sheet.reader.rows():
            if at is not None:
                ids.append(row[at].strip())
                if not ids[-1]:
                    sheet.reader.fail(
                        f"{key} is blank on line {line}. Fill it in, or remove the row."
                    )
            cells = [row[place] for place in places]
            yield line, cells if len(cells) > 1 else _listed(cells[0]) or [cells[0]] * size

    values = _numbers(sheet.path, rows(), size)
    if len(places) > 1 and ":" not in (vector or ""):
        _require_one_scale(sheet, values, places[0] + 1)
    if all(map(integer_spelling, ids)):
        ids = [str(integer_spelling(name)) for name in ids]
    read_as = ReadAs(
        header=sheet.header_line,
        key=key,
        vector=f"columns {places[0] + 1} to {places[-1] + 1}" if len(places) > 1 else columns[0],
        unused=[name for name in others if name != key],
    )
    return Vectors(values, ids if key else None, read_as, sheet.reader.skipped)


def read_vector_text(
    path: Path, data: bytes, key: str | None, vector: str | None, may_lack_ids: bool
) -> Vectors:
    if re.match(rb'\s*(\{|\[\s*[{"])', data):
        raise FairverifyError(
            f"{path} is JSON, which is not read. Save it with numpy.savez(path, ids=..., "
            "embeddings=...)."
        )
    if re.search(rb'"\[[^\]"]*(\n|\.\.\.)', data[: 1 << 16]):
        raise FairverifyError(
            f"{path}: its cells hold arrays as numpy prints them, rounded and over several lines. "
            "Save each with .tolist(), or all of them with numpy.save."
        )
    if _MIXED.match(data):
        return _from_lines(Sheet(path, data, separators=" "))
    sheet = Sheet(path, data)
    is_spaced = sheet.reader.header.separator == " " and not sheet.has_header
    if is_spaced and not key and not vector and sheet.kinds[sheet.names[0]] == "text":
        return _from_lines(sheet)
    return _from_table(sheet, key, vector, may_lack_ids)
