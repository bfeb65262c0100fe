"""A table is laid out once, and then shown as text, as HTML or (by `latex.py`) in a paper."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..io.terminal import text_table, wrapped
from . import markup
from .document import Cell as Cell
from .document import Noted as Noted
from .document import Row as Row
from .markup import Html, join, small, tag


def _content(cell: Cell) -> Html:
    return join([cell.value, small(cell.note)] if isinstance(cell, Noted) else [cell])


@dataclass(frozen=True)
class Table:
    header: Sequence[Cell]
    rows: Sequence[Sequence[Cell]]
    caption: str = ""
    labels: int = 1  # how many columns on the left hold names

    def text(self) -> str:
        return text_table(list(map(str, self.header)), self.rows)

    def captioned(self) -> str:
        return f"{wrapped(self.caption)}\n{self.text()}"

    def captioned_html(self) -> Html:
        """A table with no rows is left out."""
        return join([tag("p", self.caption), self.html()] if self.rows else [])

    def html(self) -> Html:
        def aligned(cells: Sequence[Cell], element: str) -> list[Html]:
            return [
                tag(element, _content(cell), cls="left" if place < self.labels else "")
                for place, cell in enumerate(cells)
            ]

        return markup.table(aligned(self.header, "div"), [aligned(row, "td") for row in self.rows])
