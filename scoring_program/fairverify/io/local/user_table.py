"""A table in the user's own layout, with a header or without. Options name its columns."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import islice
from pathlib import Path

from ...errors import FairverifyError, quote
from ..columns import InputTable
from ..headers import SEPARATORS, IsTitle, header_key, places_of, split_line
from ..tables import TableReader, read_bytes


class UserTable:
    """A column goes by its title or, if that is blank, a number or repeated, as "column 4".

    `headers` are sets of names to look for first, the likeliest first. A name that is a number is
    a position, and is not looked for.
    """

    is_title: IsTitle | None = None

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
        self.reader = TableReader(
            data, str(path), (), known=known, separators=separators, is_title=self.is_title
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
