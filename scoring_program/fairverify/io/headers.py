"""Finding a table's separator and header, and naming the columns of one that has none."""

import csv
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from ..errors import few_quoted
from .numbers import parse_decimal
from .pair_files import COLUMNS, PAIR_COLUMNS, SCORE

HEADER_LINES = 50
SEPARATORS = ",;\t| "
_SEARCHED_CHARACTERS = 100_000  # of a line; the csv module refuses a longer field

# Names the columns from the first row of a file that has no header; None if it is not data.
Layout: TypeAlias = Callable[[list[str]], Sequence[str] | None]


class HeaderError(Exception):
    """No header was found. The caller adds the file's name."""


def header_key(name: str) -> str:
    """Column names match whatever their case, spacing and punctuation."""
    return re.sub(r"[\W_]+", "", name).casefold()


def places_of(name: str, titles: Sequence[object]) -> list[int]:
    return [i for i, title in enumerate(titles) if header_key(str(title)) == header_key(name)]


def split_line(line: str, separator: str) -> list[str]:
    text = line.strip() if separator == " " else line
    rows = csv.reader([text[:_SEARCHED_CHARACTERS]], delimiter=separator, skipinitialspace=True)
    return [field.strip() for field in next(rows, [])]


@dataclass(frozen=True)
class Header:
    titles: list[str]
    separator: str
    lines_above: int
    is_guessed: bool = False  # if so, its line is the first row


def trimmed(fields: list[str]) -> list[str]:
    while fields and not fields[-1]:  # trailing separators
        fields.pop()
    return fields


def find_header(
    lines: Sequence[str], required: Sequence[str], layout: Layout | None, separators: str = ""
) -> Header:
    """The first line that names the required columns, or else the first that `layout` knows."""

    def absent(header: Header) -> list[str]:
        return [name for name in required if not places_of(name, header.titles)]

    candidates = []
    for at, line in enumerate(lines):
        for separator in separators or SEPARATORS:
            if titles := trimmed(split_line(line, separator)):
                candidates.append(Header(titles, separator, at))
                if not absent(candidates[-1]):
                    return candidates[-1]
    if not candidates:
        raise HeaderError(
            f"it is empty. Write a header, {','.join(required)}, and the rows below it."
        )
    for row in candidates:
        if layout and (names := layout(row.titles)):
            return Header(list(names), row.separator, row.lines_above, is_guessed=True)
    nearest = min(candidates, key=lambda header: (len(absent(header)), len(header.titles) == 1))
    raise HeaderError(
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


def predictions_layout(is_id: Callable[[str], bool]) -> Layout:
    """Two ids and a score. A wrong guess gives no wrong score: the pairs must still match."""

    def is_number(field: str) -> bool:
        return not math.isnan(parse_decimal(field))

    def layout(row: list[str]) -> Sequence[str] | None:
        match row:
            case ["0", "1", "2"] if not (is_id("0") and is_id("1")):
                return None  # the header that pandas writes for unnamed columns
            case [index, a, b, _] if (
                index.isdigit()
                and is_id(a)
                and is_id(b)
                and (index in ("0", "1") or not is_id(index))
            ):
                return ["index", *COLUMNS]
            # A whole number in front is more likely the index of a file with no scores at all.
            case [score, a, b] if (
                is_number(score) and not score.isdigit() and is_id(a) and is_id(b)
            ):
                return [SCORE, *PAIR_COLUMNS]
            case [a, b, _, *_] if is_id(a) and is_id(b):
                return COLUMNS
            case [_, _, score] if is_number(score) and not is_id(score):
                return COLUMNS
        return None

    return layout
