"""Vectors and their ids among the columns of a table, of lines of text, or of named arrays."""

import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from statistics import mode
from typing import TypeAlias

import numpy as np

from ..errors import FairverifyError, count, few_quoted, quote
from ..io.embeddings import id_texts
from ..io.ids import without_suffix
from ..io.npz import ARRAY_BYTES, HOW_TO_SAVE
from ..io.numbers import integer_spelling, parse_decimal
from ..io.terminal import progress
from ..metrics.arrays import Array
from .cells import is_number_or_nan, kind_of, role_named
from .results import ReadAs
from .sheet import Sheet

_STEM = re.compile(r"(.*?)\d+\W?")  # of columns named 0, e0 or fc7_0
_GAP = re.compile(r"[\s,\[\]]+")
_MIXED = re.compile(rb"[^\n,\"]*[^\s,] \[?-?\d*\.\d+,")  # a space after the path, and then commas
_UNREAD = {
    rb"^\x80": "it is a pickle, which is never loaded",
    rb'^\s*(\{|\[\s*[{"])': "it is JSON, which is not read",
    rb'"\[[^\]"]*(\n|\.\.\.)': "its cells hold arrays as numpy prints them, rounded or cut short",
}
DISTINCT = 0.9  # at least, of images' ids. With more repeats, they are people's names.
_OUTSIZED = 8  # times the largest of the other columns
Name: TypeAlias = str | None  # what an option names, if it is given
_Row: TypeAlias = tuple[int, str, Sequence[str]]  # a line's number, its id, and its numbers


@dataclass(frozen=True)
class VectorFile:
    values: Array
    ids: list[str] | None
    read_as: ReadAs
    titles: Sequence[str] = ()  # the lines above the rows
    columns: Sequence[str] = ()  # the title of each number, where there is a header


def _ask(path: Path, what: str, option: str, names: Sequence[str], top: str) -> FairverifyError:
    options = (f"{option} {shlex.quote(name.removeprefix('column '))}" for name in names[:12])
    return FairverifyError(f"{path}: it is unclear {what}. Give {' or '.join(options)}. {top}")


def _listed(cell: str) -> list[str]:
    """The numbers of a cell that holds a list of them, or none."""
    parts = list(filter(None, _GAP.split(cell.replace("None", "nan"))))
    is_list = cell.startswith("[") or (len(parts) > 2 and all(map(is_number_or_nan, parts)))
    return parts if is_list else []


def _id_column(path: Path, cells: dict[str, list[str]], top: str, may_lack: bool) -> Name:
    """The one whose cells all differ, with text before whole numbers; or else the people's."""
    samples = {n: [integer_spelling(cell) or cell for cell in cells[n][:2000]] for n in cells}
    kinds = {n: kind_of(words, range(len(words))) for n, words in samples.items() if any(words)}
    texts = [n for n in kinds if kinds[n] == "text" and not _listed(cells[n][0])]
    plain = texts + [n for n in kinds if kinds[n] in ("whole", "counter")]
    unique = [n for n in plain if len(set(cells[n])) > DISTINCT * len(cells[n])]
    titled = [n for n in unique if not n.startswith("column ") and role_named(n) != "counter"]
    fitting = [n for n in unique if n in texts] or titled
    choices = fitting if fitting or may_lack else [n for n in plain if len(set(cells[n])) > 1]
    if not may_lack and (len(choices) > 1 or (unique and not fitting)):
        raise _ask(path, "which column has the ids", "--key", choices or unique, top)
    return next(iter(choices), None)


def _has_columns(sheet: Sheet) -> bool:
    """Or else the spaces or commas lie within the names."""
    texts = {name: sheet.cells(name) for name in sheet.names if sheet.kinds[name] == "text"}
    if sheet.reader.header.separator != " ":
        top = islice(sheet.reader.lines(), 50)
        return len(texts) < 2 or not all(", " in line for _, line in top)
    first = sheet.cells(sheet.names[0])
    is_path = bool(first) and all(without_suffix(cell) != cell for cell in first)
    return is_path or (len(texts) == 1 and _id_column(sheet.path, texts, "", True) is not None)


def read_id_list(path: Path, data: bytes, key: Name) -> tuple[list[str], str]:
    sheet = Sheet(path, data)
    if not (key or sheet.has_header or _has_columns(sheet)):
        sheet = Sheet(path, data, separators="\t")
    only = sheet.names[0] if len(sheet.names) == 1 else None
    cells, top = {name: sheet.cells(name) for name in sheet.names}, sheet.preview()
    if not (column := sheet.column(key) if key else only or _id_column(path, cells, top, False)):
        sheet.reader.fail(f"no column has an id for each image. Add their paths. {top}")
    return sheet.read([column]).ids(column).tolist(), f"{column} of {path}"


def _inner(values: Array) -> slice:
    """Less the whole numbers at either end. Zeros alone are a dead unit, and change no cosine."""
    sample = np.nan_to_num(values[:: len(values) // 1000 + 1])
    decimals = np.count_nonzero(sample % 1, axis=0)  # a row of means has one in every column
    is_label = (
        (np.count_nonzero(sample, axis=0) > 2 * decimals) & (decimals <= 1) & (len(sample) > 1)
    )
    inner = np.flatnonzero(~is_label) if decimals[~is_label].any() else [0, len(is_label) - 1]
    return slice(int(inner[0]), int(inner[-1]) + 1)


def _require_one_scale(path: Path, values: Array, first: int) -> None:
    """A label or a quality at one end would outweigh the whole vector. `first` counts from 1."""
    sizes = np.linalg.norm(np.nan_to_num(values[:1000].astype(float), posinf=0, neginf=0), axis=0)
    if len(sizes) > 4 and (is_outsized := sizes[[0, -1]] > _OUTSIZED * sizes[1:-1].max()).any():
        (low, high), last = is_outsized, first + len(sizes) - 1
        raise FairverifyError(
            f"{path}: column {first if low else last} is far larger than the others. If it is no "
            f"part of the vector, give --vector {first + low}:{last - high}; if it is, "
            f"--vector {first}:{last}."
        )


def from_arrays(
    path: Path, arrays: dict[str, Array], key: Name, vector: Name, has_ids: bool, first: int = 1
) -> VectorFile:
    """`vector` is NAME, FIRST:LAST or NAME:FIRST:LAST."""
    name, low, high = re.findall(r"^(.*?):?(?:(\d+):(\d+))?$", vector or "", re.S)[0]
    held = f"It holds {few_quoted([f'{n}: {a.dtype} {a.shape}' for n, a in arrays.items()])}."
    tables = [n for n, a in arrays.items() if a.ndim == 2 and a.dtype.kind in "fiu"]
    if len(tables := [n for n in tables if name in ("", n) and arrays[n][:, 1:].size]) > 1:
        choices = [f"{n}:{low}:{high}" if low else n for n in tables]
        raise _ask(path, "which array has the vectors", "--vector", choices, held)
    if not tables or "offsets" in arrays:
        raise FairverifyError(f"{path}: no {name or 'plain vectors'} to read. {held} {HOW_TO_SAVE}")
    places = range(first, first + (table := arrays.pop(tables[0])).shape[1])
    kept = range(int(low), int(high) + 1) if low else places[_inner(table)]
    if not (len(kept) > bool(low) and kept[0] in places and kept[-1] in places):
        raise FairverifyError(f"{path}: give --vector within {first}:{places[-1]}.")
    values = table[:, kept.start - first : kept.stop - first]
    if not low:
        _require_one_scale(path, values, kept[0])
    arrays |= {f"column {at}": table[:, at - first] for at in places if at not in kept}
    lists = {n: a.ravel() for n, a in arrays.items() if a.ndim and a.size == len(values)}
    cells = {n: id_texts(array) or list(map(str, array)) for n, array in lists.items()}
    if key and (key := f"column {key}" if f"column {key}" in cells else key) not in cells:
        raise FairverifyError(f"{path}: no array {quote(key)} with an id for each vector. {held}")
    key = key or _id_column(path, cells, held, has_ids)
    where = f"columns {kept[0]} to {kept[-1]} of " * (kept != places) + tables[0]
    read_as = ReadAs(key=key, vector=where, unused=[n for n in arrays if n != key])
    return VectorFile(values, cells.get(key or ""), read_as)


def _candidates(sheet: Sheet, key: Name) -> Iterator[list[str]]:
    """Each set of columns that could be the vector: a list in a cell, like titles, or decimals."""
    by_stem: dict[str, list[str]] = {}
    for name, title in zip(sheet.names, sheet.titles, strict=True):
        if name != key and any(map(_listed, sheet.cells(name)[:20])):
            yield [name]
        is_numeric = name != key and sheet.kinds[name] not in ("text", "counter")
        if is_numeric and (match := _STEM.fullmatch(title)):  # with no header, all have one stem
            by_stem.setdefault(match[1], []).append(name)
    for names in by_stem.values():
        values = np.array([list(map(parse_decimal, sheet.cells(name))) for name in names]).T
        if len(inner := names[_inner(values)]) > 1:
            yield inner


def _vector_columns(sheet: Sheet, key: Name, vector: Name) -> list[str]:
    if vector and ":" in vector and not sheet.titled(vector):
        first, last = (sheet.names.index(sheet.column(end)) for end in vector.split(":", 1))
        runs = [sheet.names[first : last + 1]] * (first < last)
    else:
        runs = [run for run in _candidates(sheet, key) if not vector or sheet.column(vector) in run]
    if len(runs) > 1:
        starts = [run[0] for run in runs]
        raise _ask(sheet.path, "which columns hold the vector", "--vector", starts, sheet.preview())
    if not runs:
        sheet.reader.fail(
            "no columns of numbers are surely a vector. If it has one in each row, give its first "
            f"and last column with --vector FIRST:LAST. {sheet.preview()}"
        )
    return runs[0]


def _parsed(sheet: Sheet, rows: Iterable[_Row], size: int) -> tuple[list[str], Array]:
    """The ids and the vectors. A row that is all blank has no vector."""
    ids, vectors = [], []
    for line, name, cells in progress(rows, "Reading", unit=" rows"):
        if len(cells) != size:
            sheet.reader.fail(
                f"line {line} has {count(len(cells), 'number')}, and the others have {size:,}. "
                f"Save every vector whole, and {size:,} times nan where there is none."
            )
        try:
            vectors.append(np.array(cells, float))
        except ValueError:
            if any(cells) and (odd := [cell for cell in cells if not is_number_or_nan(cell)]):
                sheet.reader.fail(f"line {line} has {quote(odd[0])} for a number. Correct it.")
            vectors.append(np.array(list(map(parse_decimal, cells))))
        ids.append(name)
        if 4 * size * len(ids) > ARRAY_BYTES:
            break  # the caller refuses it for its size
    return ids, np.array(vectors)


def _line_rows(sheet: Sheet) -> Iterator[_Row]:
    """The path may have spaces, so the vector starts at the first two numbers in a row."""
    for line, text in sheet.reader.lines():
        cells = re.sub(r"[\[\]]|(?<=\d),(?= |-?\d*\.)", " ", text).split()
        starts = (n for n in range(1, len(cells)) if all(map(is_number_or_nan, cells[n : n + 2])))
        start = next(starts, len(cells))
        if text.strip():
            yield line, " ".join(cells[:start]), cells[start:]


def _from_lines(sheet: Sheet, key: Name, vector: Name) -> VectorFile:
    if (size := mode(len(cells) for _, _, cells in islice(_line_rows(sheet), 50))) < 2:
        sheet.reader.fail(
            f"its lines have no vectors. Write a path and its numbers on each. {sheet.preview()}"
        )
    ids, values = _parsed(sheet, _line_rows(sheet), size)
    arrays = {"the start of each line": np.array(ids), "the numbers after it": values}
    part = from_arrays(sheet.path, arrays, key, vector, has_ids=True, first=2)
    return replace(part, titles=sheet.reader.skipped)


def _from_table(sheet: Sheet, key: Name, vector: Name, has_ids: bool) -> VectorFile:
    if not sheet.sample:
        sheet.read(sheet.names[:1])  # it names the rows at fault
    key = key and sheet.column(key)
    columns = _vector_columns(sheet, key, vector)
    others = {name: sheet.cells(name) for name in sheet.names if name not in columns}
    key = key or _id_column(sheet.path, others, sheet.preview(), may_lack=has_ids)
    places, size = [sheet.names.index(name) for name in columns], len(columns)
    if size == 1:
        size = mode(len(_listed(cell)) for cell in sheet.cells(columns[0]) if cell)

    def rows() -> Iterator[_Row]:
        at = sheet.names.index(key or columns[0])
        for line, row in sheet.reader.rows():
            name, cells = row[at].strip() if key else "", [row[place] for place in places]
            if key and not name:
                sheet.reader.fail(f"{key} is blank on line {line}. Fill it in, or remove the row.")
            yield line, name, cells if len(cells) > 1 else _listed(cells[0]) or cells * size

    ids, values = _parsed(sheet, rows(), size)
    where = f"columns {places[0] + 1} to {places[-1] + 1}" if len(places) > 1 else columns[0]
    unused = [name for name in others if name != key]
    if len(places) == 1:
        values = values[:, _inner(values)]
        unused += [f"whole numbers at an end of {where}"] * (values.shape[1] < size)
    elif ":" not in (vector or ""):
        _require_one_scale(sheet.path, values, places[0] + 1)
    read_as = ReadAs(header=sheet.header_line, key=key, vector=where, unused=unused)
    titles = [sheet.titles[at] for at in places] if sheet.has_header and len(places) > 1 else []
    return VectorFile(values, ids if key else None, read_as, sheet.reader.skipped, titles)


def from_text(path: Path, data: bytes, key: Name, vector: Name, has_ids: bool) -> VectorFile:
    """`has_ids`: another file lists them, so this one need not."""
    for sign, problem in _UNREAD.items():
        if re.search(sign, data[: 1 << 16]):
            raise FairverifyError(f"{path}: {problem}. {HOW_TO_SAVE}")
    if _MIXED.match(data):
        return _from_lines(Sheet(path, data, separators=" "), key, vector)
    sheet = Sheet(path, data)
    is_spaced = sheet.reader.header.separator == " " and not sheet.has_header
    if is_spaced and not key and not vector and sheet.kinds[sheet.names[0]] == "text":
        return _from_lines(sheet, key, vector)
    return _from_table(sheet, key, vector, has_ids)
