"""A list as columns of cells, before anything is known of what they hold."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property, partial
from itertools import chain, islice
from pathlib import Path

from ..errors import FairverifyError, quote
from ..io.columns import InputTable
from ..io.headers import SEPARATORS, header_key, places_of, split_line
from ..io.tables import TableReader
from .cells import Kind, Role, kind_of, role_named
from .first_rows import find_rows

FEW_VALUES = 12  # whole numbers with no more are likelier to be folds or codes than scores
_SAMPLED = 1000  # rows from the top, and as many again from all over the file


def title_warning(path: object, title: str) -> str:
    return (
        f"{path}: {quote(title)}, above the rows, was taken for a title. If it is a row, repair it."
    )


def _is_name(title: str) -> bool:
    return bool(header_key(title)) and not title.isdecimal()


class Sheet:
    """A column goes by its title or, if that is blank, a number or repeated, as "column 4"."""

    def __init__(
        self,
        path: Path,
        data: bytes,
        headers: Iterable[Sequence[str]] = (),
        separators: str = SEPARATORS,
    ) -> None:
        find = partial(find_rows, headers=headers, separators=separators)
        self.path, self.reader = path, TableReader(data, str(path), [], find=find)
        self.has_header = not self.reader.header.is_guessed
        self.titles = titles = self.reader.header.titles
        times = Counter(map(header_key, titles))
        self.names = [
            title if _is_name(title) and times[header_key(title)] == 1 else f"column {place + 1}"
            for place, title in enumerate(titles)
        ]

    @cached_property
    def sample(self) -> dict[int, list[str]]:
        """Some whole rows, by their lines. A list may be sorted, so its top is not enough."""
        reader, width = self.reader, len(self.names)
        step = reader.lines_below // _SAMPLED
        lines = chain(islice(reader.lines(), _SAMPLED), reader.lines(step) if step else ())
        rows = ((at, split_line(line, reader.header.separator)) for at, line in lines)
        whole = ((at, row[:width]) for at, row in rows if len(row) >= width and any(row))
        return dict(sorted((at, row) for at, row in whole if row != self.titles))

    @property
    def header_line(self) -> str | None:
        return f"line {self.reader.header.lines_above + 1}" if self.has_header else None

    def cells(self, name: str) -> list[str]:
        """Of the sample."""
        place = self.names.index(name)
        return [row[place] for row in self.sample.values()]

    @cached_property
    def kinds(self) -> dict[str, Kind]:
        return {name: kind_of(self.cells(name), list(self.sample)) for name in self.names}

    def named(self, name: str) -> Role | None:
        """What the header says of a column."""
        said = role_named(self.titles[self.names.index(name)]) if self.has_header else None
        # A `prediction` or a `target` with many values is a score or an id.
        is_many = said in ("decision", "label") and len(set(self.cells(name))) > FEW_VALUES
        return None if is_many or (said == "counter" and self.kinds[name] == "text") else said

    def _is_place(self, name: str) -> bool:
        return name.isdecimal() and 1 <= int(name) <= len(self.names)

    def has_title(self, name: str) -> bool:
        return self.has_header and name in self.titles

    def titled(self, title: str) -> str | None:
        if not self.has_header or self._is_place(title):
            return None
        places = (
            places_of(title, self.titles)
            if header_key(title)
            else [at for at, own in enumerate(self.titles) if own and own == title]
        )
        if len(places) > 1:
            self.reader.fail(
                f"the header has {len(places)} columns named {title}. Keep one, or give its "
                "position."
            )
        return self.names[places[0]] if places else None

    def find(self, name: str) -> str | None:
        """By position from 1, or else by title."""
        return self.names[int(name) - 1] if self._is_place(name) else self.titled(name)

    def column(self, name: str) -> str:
        if found := self.find(name) or (name if name in self.names else None):
            return found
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
