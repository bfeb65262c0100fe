"""What a result shows, listed once. `text`, `page` and `paper` render it.

A result is a frozen dataclass that inherits `result.Reported` and gives `document()`:

    def document(self) -> Document:
        return Document("Final ranking", [
            Wording(False, "First: Ada.", "Bo is close behind."),
            Table(header, rows, "The standings.", name="ranking"),
            Warnings(self.warnings),
            Section("How firm is this order?", [Chart(caption, draw, name="ranges")], FULL),
            only(TEXT, Paragraph(f"Next: {command}", wrap=False)),
            Rows("ranking", rows_with_all_digits),
        ])

Its command then ends in `cli.common.present(result, as_json, ...)`.

- A block is shown in every medium that can show it, unless a `Section` around it names fewer.
- The text has paragraphs, findings and tables, with a blank line between them. It has no titles.
- The page has everything but `Rows`. All text is escaped.
- The paper has a file for each table, chart and `Rows` with a `name`, and `warnings.csv`.
- None, "", a table with no rows and a section with nothing to show are left out.
- A document is built for every medium, so do slow work, and import matplotlib, only inside a
  chart's `draw` or a picture's `load`. `drawing` has the shared look, and is cheap to import.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Flag, auto
from typing import Any, Literal, TypeAlias

from ..errors import Notice


class Medium(Flag):
    SCREEN = auto()  # the text without --details
    DETAILS = auto()
    PAGE = auto()
    NOTEBOOK = auto()
    PAPER = auto()


SCREEN, DETAILS, PAGE, NOTEBOOK, PAPER = Medium
TEXT = SCREEN | DETAILS
HTML = PAGE | NOTEBOOK
FULL = DETAILS | PAGE | PAPER  # wherever there is room for more than one screen
EVERYWHERE = TEXT | HTML | PAPER
NOWHERE = Medium(0)


@dataclass(frozen=True)
class Paragraph:
    """A bare `str` is a plain one."""

    text: str
    style: Literal["", "small", "warning"] = ""  # on a page
    wrap: bool = True  # False keeps the lines as they are, as a command or a list needs


@dataclass(frozen=True)
class Wording:
    """A finding. A page sets it in a box, which is coloured if there is a `gap`."""

    gap: bool
    headline: str
    detail: str = ""

    @classmethod
    def of(cls, gap: bool, sentences: Iterable[str]) -> "Wording":
        headline, *others = filter(None, sentences)
        return cls(gap, headline, " ".join(others))

    def __str__(self) -> str:
        return f"{self.headline} {self.detail}".strip()


@dataclass(frozen=True)
class Warnings:
    """The text leaves them out, since they go to stderr."""

    notices: Sequence[Notice]


@dataclass(frozen=True)
class Noted:
    """A cell with its interval or its counts: in brackets in text, and below it on a page."""

    value: str
    note: str = ""
    shade: float | None = None  # of its background on a page, from 0 to 1

    def __str__(self) -> str:
        return f"{self.value} ({self.note})" if self.note else self.value


Cell: TypeAlias = str | Noted
Row: TypeAlias = dict[str, str | float | None]  # of a CSV or a DataFrame, with all its digits


@dataclass(frozen=True)
class Table:
    header: Sequence[Cell]
    rows: Sequence[Sequence[Cell]]  # a row of one cell is a subheading
    caption: str = ""
    labels: int = 1  # how many columns on the left hold names
    name: str = ""  # of its file in a paper
    strong: Collection[int] = ()  # the rows that a page sets in bold


@dataclass(frozen=True)
class Chart:
    caption: str
    draw: Callable[[Any], None]  # on a matplotlib figure
    size: tuple[float, float] = (4.4, 4.4)  # in inches. Over 6 wide, it takes a page's width
    alt: str = ""
    name: str = ""  # of its file in a paper


@dataclass(frozen=True)
class Picture:
    caption: str
    load: Callable[[], bytes | str]  # a JPEG, or why there is none
    alt: str
    style: Literal["", "wide", "suspect"] = ""


@dataclass(frozen=True)
class Card:
    """A headline figure, on a page."""

    title: str
    value: str
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Rows:
    """A paper's CSV."""

    name: str
    rows: Sequence[Row]


@dataclass(frozen=True)
class Section:
    """The `layout` is a page's, but for "tight", which leaves out the text's blank lines.

    "cards" and "photos" set those blocks in a row, and "folded" shows only the title at first.
    """

    title: str
    blocks: Sequence["Block | None"]
    media: Medium = EVERYWHERE
    layout: Literal["", "tight", "columns", "cards", "photos", "folded"] = ""


Block: TypeAlias = (
    str | Paragraph | Wording | Warnings | Table | Chart | Picture | Card | Rows | Section
)
Blocks: TypeAlias = list[Block | None]


@dataclass(frozen=True)
class Document:
    title: str
    blocks: Sequence[Block | None]


def only(media: Medium, *blocks: Block | None) -> Section:
    return Section("", blocks, media)


def columns(*blocks: Block | None) -> Section:
    return Section("", blocks, layout="columns")


def tight(*blocks: Block | None) -> Section:
    return Section("", blocks, layout="tight")


def shown_in(medium: Medium, blocks: Iterable[Block | None]) -> Iterator[Block]:
    """For a renderer: the blocks that are meant for its medium, and are not empty."""
    for block in blocks:
        if isinstance(block, Section):
            if medium in block.media:
                yield replace(block, blocks=list(shown_in(medium, block.blocks)))
        elif block and (not isinstance(block, Table | Rows) or block.rows):
            yield block


def leaves(medium: Medium, blocks: Iterable[Block | None], title: str = "") -> Iterator[Block]:
    """`shown_in`, without the sections. A table with no caption goes by its section and name."""
    for block in shown_in(medium, blocks):
        if isinstance(block, Section):
            yield from leaves(medium, block.blocks, block.title or title)
        elif isinstance(block, Table):
            yield replace(block, caption=block.caption or f"{title} ({block.name})".strip())
        else:
            yield block
