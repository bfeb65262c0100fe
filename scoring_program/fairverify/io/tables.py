"""The table reader. Text stays text, and numbers are read exactly.

`numpy.loadtxt` reads a regular table. The csv module reads any other, and finds the lines at
fault. pandas' reader would misround scores, pad short rows, and can cut long ones in silence.
"""

import bz2
import csv
import gzip
import io
import lzma
import zlib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from ..errors import SHOWN, FairverifyError, count, first_few
from .columns import SHORT, InputTable
from .headers import HEADER_LINES, find_header, header_key, places_of, split_line
from .text import TEXT_MARK, TextError, decode, unmarked

LINE_BYTES = 512 << 10
FIELD_BYTES = 512
_MOST_PADDING = 8  # fixed-width columns may take this many times the file's size
_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".xz": lzma.open, ".bz2": bz2.open}


def read_bytes(path: Path, error: type[FairverifyError] = FairverifyError, most: int = -1) -> bytes:
    """The user's own file, which may be compressed, with system errors put plainly."""
    try:
        with _OPENERS.get(path.suffix.lower(), open)(path, "rb") as stream:
            return stream.read(most)
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as problem:
        reason = getattr(problem, "strerror", None) or problem
        raise error(f"{path}: cannot be read ({reason}). Check the path and the file.") from None


class TableReader:
    """A table whose header holds the `required` columns."""

    def __init__(
        self,
        data: bytes,
        name: str,
        required: Sequence[str],
        *,
        error: type[FairverifyError] = FairverifyError,
        max_lines: int | None = None,
        **search: Any,
    ) -> None:
        """`search` holds the other arguments of `find_header`."""
        self.name, self.required, self._error = name, required, error
        try:
            self._data = decode(data).encode()
            line_ends = np.count_nonzero(np.frombuffer(self._data, np.uint8) == ord("\n"))
            self._lines = int(line_ends) + (not self._data.endswith(b"\n"))
            self._check_size(max_lines)
            head = [line.decode() for line in islice(io.BytesIO(self._data), 2 * HEADER_LINES)]
            header = find_header(head[:HEADER_LINES], required, **search)
        except TextError as problem:
            raise error(f"{name}: {problem}") from None
        self.header, self._has_marks = header, TEXT_MARK.encode() in self._data
        self.skipped = [
            line.strip() for line in head[: header.lines_above] if line.strip(" \t\n,;|")
        ]
        self._above_rows = header.lines_above + (0 if header.is_guessed else 1)
        self.head = head[: self._above_rows]
        self._start = len("".join(self.head).encode())
        self._sample = [split_line(line, header.separator) for line in head[self._above_rows :]]

    def fail(self, message: str) -> NoReturn:
        raise self._error(f"{self.name}: {message}")

    def _check_size(self, max_lines: int | None) -> None:
        if max_lines is not None and self._lines > max_lines:
            self.fail(f"it has over {max_lines:,} lines. Write one row per template pair.")
        start = 0
        while len(self._data) - start > LINE_BYTES:
            if (end := self._data.rfind(b"\n", start, start + LINE_BYTES + 1)) < 0:
                line = self._data.count(b"\n", 0, start) + 1
                self.fail(f"line {line} is over {LINE_BYTES:,} bytes long. Write one row per line.")
            start = end + 1

    def read(
        self,
        optional: Sequence[str] | None = (),
        *,
        numeric: Collection[str] = (),
        max_rows: int | None = None,
    ) -> InputTable:
        """The required columns, and the optional ones that exist (None: every named column)."""
        if optional is None:
            taken = {"", *map(header_key, self.required)}
            optional = [title for title in self.header.titles if header_key(title) not in taken]
        places = {}
        for name in (*self.required, *optional):
            if len(matches := places_of(name, self.header.titles)) > 1:
                self.fail(f"the header has {len(matches)} columns named {name}. Keep one.")
            if matches:
                places[name] = matches[0]
        return self.read_places(places, numeric, max_rows)

    def read_places(
        self, places: Mapping[str, int], numeric: Collection[str] = (), max_rows: int | None = None
    ) -> InputTable:
        """Columns by position, under the names given. `numeric` ones are only read faster."""
        return self._regular(places, numeric) or self._irregular(places, max_rows)

    def lines(self, step: int = 1) -> Iterator[tuple[int, str]]:
        """Every `step`th line below the header, with its number."""
        numbered = islice(enumerate(self._body(), self._above_rows + 1), 0, None, step)
        return ((number, line.decode()) for number, line in numbered)

    @property
    def lines_below(self) -> int:
        return self._lines - self._above_rows

    def _body(self) -> io.BytesIO:
        stream = io.BytesIO(self._data)
        stream.seek(self._start)
        return stream

    def _text_width(self, place: int) -> int:
        """Room for a column's values, with some to spare, to judge by its first rows."""
        fields = (row[place] for row in self._sample if place < len(row))
        longest = max((len(field.encode()) for field in fields), default=0)
        return SHORT.itemsize if longest < SHORT.itemsize else min(2 * longest + 16, FIELD_BYTES)

    def _regular(self, places: Mapping[str, int], numeric: Collection[str]) -> InputTable | None:
        """None unless every line is one plain row, with no infinity, and values that fit."""
        kinds = ["S1"] * len(self.header.titles)
        for name, place in places.items():
            kinds[place] = "f8" if name in numeric else f"S{self._text_width(place)}"
        record = np.dtype([(str(place), kind) for place, kind in enumerate(kinds)])
        end = self._data[-LINE_BYTES:]
        rows = self.lines_below - max(len(end) - len(end.rstrip(b"\n")) - 1, 0)  # less blank ones
        if self._has_marks or rows <= 0 or rows * record.itemsize > _MOST_PADDING * len(self._data):
            return None
        try:
            records = np.loadtxt(
                self._body(),
                record,
                comments=None,
                delimiter=self.header.separator,
                quotechar='"',
                encoding="latin-1",  # which leaves the bytes of UTF-8 as they are
                ndmin=1,
            )
        except ValueError:
            return None
        # Blank lines above the end, or a value that runs over several, would shift line numbers.
        if len(records) != rows:
            return None
        fields = {name: np.ascontiguousarray(records[str(at)]) for name, at in places.items()}
        for name, column in fields.items():
            if name in numeric:
                is_plain = not np.isinf(column).any()
            else:
                letters = column.view(np.uint8).reshape(rows, -1)
                may_be_cut, has_quotes = letters[:, -1].any(), (letters == ord('"')).any()
                is_plain = not may_be_cut and not has_quotes
                if places[name] == min(places.values()):
                    may_be_blank = (letters[:, 0] <= ord(" ")).any()
                    may_be_header = (column == self.header.titles[places[name]].encode()).any()
                    is_plain = is_plain and not may_be_blank and not may_be_header
            if not is_plain:
                return None
        return InputTable(self.name, np.arange(rows) + self._above_rows + 1, fields, self._error)

    def _irregular(self, places: Mapping[str, int], max_rows: int | None) -> InputTable:
        lines: list[int] = []
        columns: dict[str, list[bytes]] = {name: [] for name in places}
        for line, row in islice(self.rows(), max_rows):
            lines.append(line)
            for name, place in places.items():
                columns[name].append(row[place].encode())
        if not lines:
            self.fail("it has a header but no rows. Add them below the header.")
        for values in columns.values():
            if len(longest := max(values, key=len)) > FIELD_BYTES:
                self.fail(
                    f"line {lines[values.index(longest)]} has a value of over {FIELD_BYTES} "
                    "bytes. Shorten it, or close its quote."
                )
        fields = {name: np.array(values, object) for name, values in columns.items()}
        return InputTable(self.name, np.array(lines), fields, self._error)

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Each row with its line. Rows of the wrong length are refused at the end."""
        titles, separator = self.header.titles, self.header.separator
        lines = (line.decode() for line in self._body())
        if separator == " ":
            lines = (" ".join(line.split()) + "\n" for line in lines)
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        width, following = len(titles), self._above_rows + 1
        ragged, examples = 0, list[str]()
        try:
            for row in reader:
                line, following = following, self._above_rows + 1 + reader.line_num
                if not "".join(row).strip():
                    continue
                # An unclosed quote in the last column would swallow the rows below unnoticed.
                if "\n" in row[-1] and any(
                    below.count(separator) == width - 1 for below in row[-1].split("\n")[1:]
                ):
                    self.fail(
                        f"the quote on line {line} runs on over the rows below. Close or remove it."
                    )
                while len(row) > width and not row[-1].strip():
                    row.pop()
                if len(row) != width:
                    ragged += 1
                    if len(examples) < SHOWN:
                        examples.append(f"line {line} ({count(len(row), 'field')})")
                elif row != titles:  # joined files repeat their header
                    yield line, list(map(unmarked, row)) if self._has_marks else row
        except csv.Error:
            self.fail(f"line {following} has an unclosed quote or a huge field. Repair that line.")
        if ragged:
            self.fail(
                f"{count(ragged, 'row')} without the expected {width} fields: "
                f"{first_few(examples, ragged)}. Give each row one value per column. In a "
                "comma-separated file, write decimals with a point and put quotes around text "
                "that holds a comma."
            )


def open_table(
    path: Path,
    required: Sequence[str],
    *,
    error: type[FairverifyError] = FairverifyError,
    **search: Any,
) -> TableReader:
    return TableReader(read_bytes(path, error), str(path), required, error=error, **search)


def read_table(
    path: Path, required: Sequence[str], optional: Sequence[str] | None = (), **options: Any
) -> InputTable:
    """`options` are those of `open_table`."""
    return open_table(path, required, **options).read(optional)
