"""A table in the user's own layout, with a header or without. Options name its columns."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TypeAlias

from ...errors import FairverifyError, quote
from ..columns import InputTable
from ..headers import SEPARATORS, Header, header_key, is_no_value, places_of, split_line, trimmed
from ..numbers import is_decimal
from ..tables import TableReader, read_bytes
from ..text import TextError

_FILE = re.compile(r"^[^\s#]*([/\\]\S*\d|\w\.[a-z]{3,4}$)", re.I)
IsTitle: TypeAlias = Callable[[str], object]  # true of the words that such a header usually has


def _by_likeness(lines: Sequence[str], separators: str, is_title: IsTitle) -> Header:
    """The header is the last full line above the rows. With none, the columns are numbered."""
    filled = {at: line for at, line in enumerate(lines) if line.strip(f"{SEPARATORS}\n")}
    if not filled:
        raise TextError("it is empty. Is it the right file?")
    width, separator = _usual_shape(list(filled.values()), separators)
    places, rows = list(filled), [split_line(line, separator) for line in filled.values()]
    # Short lines above a header in usual words are titles, whatever they are like.
    full = next(at for at, cells in enumerate(rows) if len(trimmed(cells)) >= width)
    cells, *below = rows[full:]
    is_usual = below and any(map(is_title, cells)) and not _is_row(cells, below, is_title)
    header, start = None, full if is_usual else 0
    while start < len(rows) - 1:
        cells, *below = rows[start:]
        cells = cells[1:] if cells[0] == "#" and separator == " " and cells[1:] else cells
        size = len(trimmed(cells))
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
        (len(trimmed(split_line(line, mark))), mark) for mark in separators for line in lines
    )

    def merit(shape: tuple[int, str]) -> tuple[int, ...]:
        # Decimal commas, or commas in names, split lines too, so a rarer mark outranks them.
        width, mark = shape
        is_usual = width > 1 and 4 * votes[shape] > len(lines)
        return is_usual, mark == "\t", mark != " ", votes[shape], mark == ";", width

    return max(votes, key=merit)


def _pattern(cell: str) -> str:
    return re.sub(r"\d+", "9", re.sub(r"[^\W\d]+", "a", cell))


def _is_numbering(cells: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """pandas titles the columns that have no name 0, 1 and so on."""
    places = [at for at, cell in enumerate(cells) if is_decimal(cell)]
    under = [row[at] for row in below for at in places if at < len(row)]
    if not under or {cells[at] for at in places} != set(map(str, range(len(places)))):
        return False
    if len(places) < sum(map(bool, cells)):  # 0 and 1 alone may be a score and a label
        return len(places) > 2 and not all(map(str.isdigit, under))
    return not (all(map(str.isdigit, under)) if places != [0] else any(map(is_decimal, under)))


def _is_row(cells: Sequence[str], below: Sequence[Sequence[str]], is_title: IsTitle) -> bool:
    """Or else it is a header or a title. A damaged row is still a row, even on the first line."""
    seen, filled = {cell for row in below for cell in row}, [cell for cell in cells if cell]
    if _is_numbering(cells, below):
        return False
    first = cells[0].replace(" ", "") if len(cells) == len(below[0]) == 1 else cells[0]
    if _FILE.search(first) and any(_FILE.search(row[0]) for row in below):
        return True
    columns = list(zip(cells, *(row for row in below if len(row) == len(cells)), strict=True))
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
    recurs = cells not in below and any(top and top in under for top, *under in columns)
    return recurs or 2 * alike >= len(filled)


class UserTable:
    """A column goes by its title or, if that is blank, a number or repeated, as "column 4".

    `headers` are sets of names to look for first, the likeliest first. A name that is a number is
    a position, and is not looked for.
    """

    is_title: IsTitle = staticmethod(lambda _: False)

    def __init__(
        self,
        path: Path,
        data: bytes | None = None,
        headers: Iterable[Sequence[str]] = (),
        separators: str = SEPARATORS,
    ) -> None:
        known = [[name for name in names if not name.isdecimal()] for names in headers]
        data = read_bytes(path) if data is None else data
        self.path = path
        search = partial(_by_likeness, separators=separators, is_title=self.is_title)
        self.reader = TableReader(
            data, str(path), (), known=known, separators=separators, otherwise=search
        )
        self.titles, self.has_header = self.reader.header.titles, not self.reader.header.is_guessed
        times = Counter(map(header_key, self.titles))
        self.names = [
            title
            if header_key(title) and not title.isdecimal() and times[header_key(title)] == 1
            else f"column {number}"
            for number, title in enumerate(self.titles, 1)
        ]

    @property
    def header_line(self) -> str | None:
        return f"line {self.reader.header.lines_above + 1}" if self.has_header else None

    def _is_place(self, name: str) -> bool:
        return name.isdecimal() and 1 <= int(name) <= len(self.names)

    def has_title(self, name: str) -> bool:
        return self.has_header and name in self.titles

    def titled(self, title: str) -> str | None:
        """The column with this title."""
        if not self.has_header or self._is_place(title):
            return None
        places = places_of(title, self.titles)
        if not header_key(title):  # such as "#"
            places = [at for at in places if title and self.titles[at] == title]
        if len(places) > 1:
            self.reader.fail(
                f"the header has {len(places)} columns named {title}. Keep one, or give its "
                "position."
            )
        return self.names[places[0]] if places else None

    def find(self, name: str) -> str | None:
        """The column that an option names: by position from 1, or else by title."""
        return self.names[int(name) - 1] if self._is_place(name) else self.titled(name)

    def column(self, name: str) -> str:
        """As `find`, for a column that must exist."""
        if column := self.find(name) or (name if name in self.names else None):
            return column
        raise FairverifyError(f"{self.path}: no column {name}. {self.preview()}")

    def option(self, name: str) -> str:
        """How an option names this column."""
        return name if self.has_title(name) else str(self.names.index(name) + 1)

    def read(self, names: Iterable[str], numeric: Collection[str] = ()) -> InputTable:
        return self.reader.read_places({name: self.names.index(name) for name in names}, numeric)

    def preview(self) -> str:
        """The first rows, with the columns numbered."""
        reader = self.reader
        rows = [(reader.header.lines_above + 1, self.titles)] * self.has_header
        lines = islice(((at, line) for at, line in reader.lines() if line.strip()), 3)
        rows += [(at, split_line(line, reader.header.separator)) for at, line in lines]
        shown = (
            f"\n  line {at}: "
            + "  ".join(f"({n}) {quote(cell)}" for n, cell in enumerate(cells[:12], 1))
            + f"  and {len(cells) - 12:,} more" * (len(cells) > 12)
            for at, cells in rows
        )
        return "It starts:" + "".join(shown)
