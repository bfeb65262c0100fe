"""The one search for a table's separator and header, and for names where it has none."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from ..errors import few_quoted
from .numbers import is_decimal
from .text import TextError

HEADER_LINES = 50
SEPARATORS = ",;\t| "
_SEARCHED_CHARACTERS = 100_000  # of a line; the csv module refuses a longer field
_FILE = re.compile(r"^[^\s#]*([/\\]\S*\d|\w\.[a-z]{3,4}$)", re.I)
_NO_VALUE = ("", "nan", "na", "none", "null", "fail", "failed", "fta", "fte", "error")

# Names the columns from the first row of a file that has no header; None if it is not data.
Layout: TypeAlias = Callable[[list[str]], Sequence[str] | None]
IsTitle: TypeAlias = Callable[[str], object]  # true of the words that such a header usually has


@dataclass(frozen=True)
class Header:
    titles: list[str]
    separator: str
    lines_above: int
    is_guessed: bool = False  # if so, its line is the first row


def header_key(name: str) -> str:
    """Column names match whatever their case, spacing and punctuation."""
    return re.sub(r"[\W_]+", "", name).casefold()


def places_of(name: str, titles: Sequence[object]) -> list[int]:
    return [i for i, title in enumerate(titles) if header_key(str(title)) == header_key(name)]


def is_no_value(cell: str) -> bool:
    """As programs write a number that they do not have."""
    return header_key(cell) in _NO_VALUE


def split_line(line: str, separator: str) -> list[str]:
    text = line.strip() if separator == " " else line
    rows = csv.reader([text[:_SEARCHED_CHARACTERS]], delimiter=separator, skipinitialspace=True)
    return [field.strip() for field in next(rows, [])]


def _trimmed(cells: list[str]) -> list[str]:
    """Less the blanks that trailing separators leave."""
    return cells[: max((place for place, cell in enumerate(cells, 1) if cell), default=0)]


def find_header(
    lines: Sequence[str],
    required: Sequence[str] = (),
    known: Iterable[Sequence[str]] = (),
    layout: Layout | None = None,
    separators: str = SEPARATORS,
    is_title: IsTitle | None = None,
) -> Header:
    """The first line that names the `required` columns, or all those of a `known` header.

    Failing that, a table that requires columns starts at the first row that `layout` can name,
    and any other at the first line that is like those below it.
    """

    def candidates() -> Iterator[Header]:
        for at, line in enumerate(lines):
            for separator in separators:
                if titles := _trimmed(split_line(line, separator)):
                    yield Header(titles, separator, at)

    def absent(header: Header, names: Sequence[str] = required) -> list[str]:
        return [name for name in names if not places_of(name, header.titles)]

    top = header_key("".join(lines))  # a quick way to rule a header out
    for names in (required, *known):
        if names and all(header_key(name) in top for name in names):
            for header in candidates():
                if not absent(header, names):
                    return header
    if not required:
        return _by_likeness(lines, separators, is_title or (lambda _: False))
    if not (rows := list(candidates())):
        raise TextError(
            f"it is empty. Write a header, {','.join(required)}, and the rows below it."
        )
    for row in rows:
        if layout and (titles := layout(row.titles)):
            return Header(list(titles), row.separator, row.lines_above, is_guessed=True)
    nearest = min(rows, key=lambda header: (len(absent(header)), len(header.titles) == 1))
    raise TextError(
        f"no column {', '.join(absent(nearest))}. Line {nearest.lines_above + 1} has "
        f"{few_quoted(nearest.titles)}. "
        f"Check the names, or start the file with a header that names {', '.join(required)}."
    )


def _by_likeness(lines: Sequence[str], separators: str, is_title: IsTitle) -> Header:
    """The header is the last full line above the rows. With none, the columns are numbered."""
    filled = {at: line for at, line in enumerate(lines) if line.strip(f"{SEPARATORS}\n")}
    if not filled:
        raise TextError("it is empty. Is it the right file?")
    width, separator = _usual_shape(list(filled.values()), separators)
    places, rows = list(filled), [split_line(line, separator) for line in filled.values()]
    # Short lines above a header in usual words are titles, whatever they are like.
    full = next(at for at, cells in enumerate(rows) if len(_trimmed(cells)) >= width)
    cells, *below = rows[full:]
    is_usual = below and any(map(is_title, cells)) and not _is_row(cells, below, is_title)
    header, start = None, full if is_usual else 0
    while start < len(rows) - 1:
        cells, *below = rows[start:]
        cells = cells[1:] if cells[0] == "#" and separator == " " and cells[1:] else cells
        size = len(_trimmed(cells))
        is_count = size == 1 < width - 1 and cells[0].isdigit()
        if not is_count and _is_row(cells, below, is_title):
            break
        if size >= width or (size == width - 1 > 1 and any(map(is_title, cells))):
            header = Header(cells[:size], separator, places[start])
        start += 1
    # Between spaces, a longer line with no usual title is a sentence.
    if header and (
        separator != " " or len(header.titles) <= width or any(map(is_title, header.titles[1:]))
    ):
        return header
    return Header([f"column {n + 1}" for n in range(width)], separator, places[start], True)


def _usual_shape(lines: Sequence[str], separators: str) -> tuple[int, str]:
    """The width and the separator of most lines."""
    votes = Counter(
        (len(_trimmed(split_line(line, mark))), mark) for mark in separators for line in lines
    )

    def merit(shape: tuple[int, str]) -> tuple[bool, bool, bool, int, int]:
        # Decimal commas, or commas in names, give fewer fields than the true separator does.
        is_usual = shape[0] > 1 and 4 * votes[shape] > len(lines)
        return is_usual, shape[1] == "\t", shape[1] != " ", votes[shape], shape[0]

    return max(votes, key=merit)


def _pattern(cell: str) -> str:
    return re.sub(r"\d+", "9", re.sub(r"[^\W\d]+", "a", cell))


def _is_numbering(cells: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """pandas titles the columns that have no name 0, 1 and so on."""
    places = [at for at, cell in enumerate(cells) if is_decimal(cell)]
    under = [row[at] for row in below for at in places if at < len(row)]
    if not under or [cells[at] for at in places] != list(map(str, range(len(places)))):
        return False
    if len(places) < sum(map(bool, cells)):  # 0 and 1 alone may be a score and a label
        return len(places) > 2 and not all(map(str.isdigit, under))
    return not (all(map(str.isdigit, under)) if len(places) > 1 else any(map(is_decimal, under)))


def _is_row(cells: Sequence[str], below: Sequence[Sequence[str]], is_title: IsTitle) -> bool:
    """Or else it is a header or a title. A damaged row is still a row, even on the first line."""
    seen, filled = {cell for row in below for cell in row}, [cell for cell in cells if cell]
    if _is_numbering(cells, below):
        return False
    first = cells[0].replace(" ", "") if len(cells) == len(below[0]) == 1 else cells[0]
    if _FILE.search(first) and any(_FILE.search(row[0]) for row in below):
        return True
    columns = zip(cells, *(row for row in below if len(row) == len(cells)), strict=True)
    if any(len(column) > 1 and all(map(is_decimal, column)) for column in columns):
        return True
    has_title = any(is_title(cell) and cell not in seen for cell in filled)
    if has_title and not any(map(is_decimal, filled)):
        return False
    # Each in its own column: titles such as e0 and e1 are like the people p0 and p1.
    patterns = {(at, _pattern(cell)) for row in below for at, cell in enumerate(row)}
    alike = sum(
        (_pattern(cell) != "a" and (at, _pattern(cell)) in patterns)
        or cell in seen
        or is_decimal(cell)
        or is_no_value(cell)
        for at, cell in enumerate(cells)
        if cell
    )
    return 2 * alike >= len(filled)


def ids_layout(
    names: Sequence[str],
    is_id: Callable[[str], bool] = bool,
    *,
    others: bool = False,
    others_before: int = 0,
) -> Layout:
    """Rows of ids, which get these names. Any other columns, if allowed, are numbered."""
    places = range(others_before, others_before + len(names))

    def layout(row: list[str]) -> list[str] | None:
        fits = len(row) >= places.stop if others else len(row) == len(names)
        if not fits or not all(is_id(row[place]) for place in places):
            return None
        titles = dict(zip(places, names, strict=True))
        return [titles.get(place, f"number {place + 1}") for place in range(len(row))]

    return layout
