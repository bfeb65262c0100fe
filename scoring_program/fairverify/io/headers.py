"""The one search for a table's separator and header."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from ..errors import few_quoted
from .text import TextError

HEADER_LINES = 50
SEPARATORS = ",;\t| "
_SEARCHED_CHARACTERS = 100_000  # of a line; the csv module refuses a longer field
_NO_VALUE = ("", "nan", "na", "none", "null", "fail", "failed", "fta", "fte", "error")

# Names the columns from the first row of a file that has no header; None if it is not data.
Layout: TypeAlias = Callable[[list[str]], Sequence[str] | None]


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


def trimmed(cells: list[str]) -> list[str]:
    """Less the blanks that trailing separators leave."""
    return cells[: max((place for place, cell in enumerate(cells, 1) if cell), default=0)]


def find_header(
    lines: Sequence[str],
    required: Sequence[str] = (),
    known: Iterable[Sequence[str]] = (),
    layout: Layout | None = None,
    separators: str = SEPARATORS,
    otherwise: Callable[[Sequence[str]], Header] | None = None,
) -> Header:
    """The first line that names the `required` columns, or all those of a `known` header.

    Failing that, `otherwise` decides, or the table starts at the first row that `layout` can name.
    """

    def candidates() -> Iterator[Header]:
        for at, line in enumerate(lines):
            for separator in separators:
                if titles := trimmed(split_line(line, separator)):
                    yield Header(titles, separator, at)

    def absent(header: Header, names: Sequence[str] = required) -> list[str]:
        return [name for name in names if not places_of(name, header.titles)]

    top = header_key("".join(lines))  # a quick way to rule a header out
    for names in (required, *known):
        if names and all(header_key(name) in top for name in names):
            for header in candidates():
                if not absent(header, names):
                    return header
    if otherwise:
        return otherwise(lines)
    if not (rows := list(candidates())):
        raise TextError(f"it is empty. Write a header, {','.join(required)}, and rows below it.")
    for row in rows:
        if layout and (titles := layout(row.titles)):
            return Header(list(titles), row.separator, row.lines_above, is_guessed=True)
    nearest = min(rows, key=lambda header: (len(absent(header)), len(header.titles) == 1))
    raise TextError(
        f"no column {', '.join(absent(nearest))}. Line {nearest.lines_above + 1} has "
        f"{few_quoted(nearest.titles)}. "
        f"Check the names, or start the file with a header that names {', '.join(required)}."
    )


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
