"""Where a list's rows begin: what above them is a header, and what is a title."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress

from ..io.headers import (
    SEPARATORS,
    Header,
    HeaderError,
    find_header,
    header_key,
    split_line,
    trimmed,
)
from .cells import is_no_score, is_number, role_named

_FILE = re.compile(r"^[^\s#]*([/\\]\S*\d|\w\.[a-z]{3,4}$)", re.I)


def _shape(cell: str) -> str:
    return re.sub(r"\d+", "9", re.sub(r"[^\W\d]+", "a", cell))


def _is_numbering(cells: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """pandas titles the columns that have no name 0, 1 and so on."""
    places = [at for at, cell in enumerate(cells) if is_number(cell)]
    under = [row[at] for row in below for at in places if at < len(row)]
    if not under or [cells[at] for at in places] != list(map(str, range(len(places)))):
        return False
    if len(places) < sum(map(bool, cells)):  # 0 and 1 alone may be a score and a label
        return len(places) > 2 and not all(map(str.isdigit, under))
    return not (all(map(str.isdigit, under)) if len(places) > 1 else any(map(is_number, under)))


def _is_row(cells: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Or else it is a header or a title. A damaged row is still a row, even on the first line."""
    seen, filled = {cell for row in below for cell in row}, [cell for cell in cells if cell]
    if _is_numbering(cells, below):
        return False
    first = cells[0].replace(" ", "") if len(cells) == len(below[0]) == 1 else cells[0]
    if _FILE.search(first) and any(_FILE.search(row[0]) for row in below):
        return True
    columns = zip(cells, *(row for row in below if len(row) == len(cells)), strict=True)
    if any(len(own) > 1 and all(map(is_number, own)) for own in columns):
        return True
    has_title = any(role_named(own) and own not in seen for own in filled)
    if has_title and not any(map(is_number, filled)):
        return False
    shapes = set(map(_shape, seen)) - {"a"}
    like = [
        own in seen or _shape(own) in shapes or is_number(own) or is_no_score(own) for own in filled
    ]
    return 2 * sum(like) >= len(like)


def _usual_shape(lines: Sequence[str], separators: str) -> tuple[int, str]:
    """The width and the separator of most lines."""
    votes = Counter(
        (len(trimmed(split_line(line, own))), own) for own in separators for line in lines
    )

    def merit(shape: tuple[int, str]) -> tuple[bool, bool, bool, int, int]:
        # Decimal commas, or commas in names, give fewer fields than the true separator does.
        is_usual = shape[0] > 1 and 4 * votes[shape] > len(lines)
        return is_usual, shape[1] == "\t", shape[1] != " ", votes[shape], shape[0]

    return max(votes, key=merit)


def _titles(rows: Sequence[list[str]], width: int) -> int:
    """How many short lines lie above a header in usual words. They are titles, come what may."""
    at = next(at for at, cells in enumerate(rows) if len(trimmed(cells[:])) >= width)
    cells, *below = rows[at:]
    return at if below and any(map(role_named, cells)) and not _is_row(cells, below) else 0


def find_rows(lines: Sequence[str], headers: Iterable[Sequence[str]], separators: str) -> Header:
    """Under one of the `headers` that are looked for, or else as most lines are."""
    top = header_key("".join(lines))
    for names in headers:
        if all(header_key(name) in top for name in names):
            with suppress(HeaderError):
                return find_header(lines, names, None, separators)
    filled = {at: line for at, line in enumerate(lines) if line.strip(f"{SEPARATORS}\n")}
    if not filled:
        raise HeaderError("it is empty. Is it the right file?")
    width, separator = _usual_shape(list(filled.values()), separators)
    places, rows = list(filled), [split_line(line, separator) for line in filled.values()]
    header, start = None, _titles(rows, width)
    while start < len(rows) - 1:
        cells, *below = rows[start:]
        cells = cells[1:] if cells[0] == "#" and separator == " " and cells[1:] else cells
        size = len(trimmed(cells[:]))
        is_count = size == 1 < width - 1 and cells[0].isdigit()
        if not is_count and _is_row(cells, below):
            break
        if size >= width or (size == width - 1 > 1 and any(map(role_named, cells))):
            header = Header(trimmed(cells), separator, places[start])
        start += 1
    # Between spaces, a longer line with no usual title is a sentence.
    if header and (
        separator != " " or len(header.titles) <= width or any(map(role_named, header.titles[1:]))
    ):
        return header
    return Header([f"column {n + 1}" for n in range(width)], separator, places[start], True)
