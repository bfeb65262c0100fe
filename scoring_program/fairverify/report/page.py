"""A document as HTML in which text stays text. The platform's image has no template engine."""

import base64
import io
from collections.abc import Iterable
from html import escape
from pathlib import Path

from ..io.outputs import check_free, write_text
from .document import (
    NOTEBOOK,
    PAGE,
    Block,
    Card,
    Cell,
    Chart,
    Document,
    Noted,
    Paragraph,
    Picture,
    Section,
    Table,
    Warnings,
    Wording,
    shown_in,
)
from .drawing import save_chart

_WIDE = 6  # inches
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


class _Html(str):
    """Markup that is already safe. Any other string is escaped where it is used."""


def _join(parts: Iterable[str]) -> _Html:
    return _Html("".join(part if isinstance(part, _Html) else escape(part) for part in parts))


def _tag(name: str, *children: str, cls: str = "", **attributes: str) -> _Html:
    pairs = ({"class": cls} | attributes).items()
    start = f"<{name}" + "".join(f' {key}="{escape(value)}"' for key, value in pairs if value)
    return _Html(f"{start}>" if name == "img" else f"{start}>{_join(children)}</{name}>")


def _small(text: str) -> str:
    return text and _tag("span", text, cls="small")


def _cell(name: str, cell: Cell, **attributes: str) -> _Html:
    noted = cell if isinstance(cell, Noted) else Noted(cell)
    shade = "" if noted.shade is None else f"background:rgba(230,130,0,{noted.shade:.2f})"
    return _tag(name, noted.value, _small(noted.note), style=shade, **attributes)


def _table(table: Table) -> _Html:
    sides = ["left" * (place < table.labels) for place in range(len(table.header))]
    titles = zip(table.header, sides, strict=True)
    head = _tag("tr", *(_cell("th", title, cls=side, scope="col") for title, side in titles))
    rows = []
    for place, row in enumerate(table.rows):
        span = str(len(sides)) if len(row) == 1 else ""
        aligned = zip(row, sides, strict=False)
        cells = (_cell("td", cell, cls=side, colspan=span) for cell, side in aligned)
        rows.append(_tag("tr", *cells, cls="section" if span or place in table.strong else ""))
    return _tag("div", _tag("table", _tag("thead", head), _tag("tbody", *rows)), cls="scroll")


def _figure(data: bytes, kind: str, alt: str, caption: str, cls: str) -> _Html:
    image = _tag("img", src=f"data:image/{kind};base64,{base64.b64encode(data).decode()}", alt=alt)
    return _tag("figure", image, caption and _tag("figcaption", caption), cls=cls)


def _section(section: Section, level: int) -> str:
    parts = [
        part for block in section.blocks if (part := _html(block, level + bool(section.title)))
    ]
    if not parts:
        return ""
    if section.layout == "folded":
        return _tag("details", _tag("summary", section.title), *parts)
    if section.layout == "columns":
        parts = [_tag("div", part) for part in parts]
    if section.layout in ("columns", "cards", "photos"):
        parts = [_tag("div", *parts, cls=section.layout.replace("columns", "grid"))]
    return _join([section.title and _tag(f"h{level}", section.title), *parts])


def _html(block: Block | None, level: int) -> str:
    """`level` is that of the next heading."""
    match block:
        case str():
            return _tag("p", block)
        case Paragraph(text, style, wrap):
            return _tag("p", text, cls=style if wrap else f"{style} lines")
        case Wording(gap, headline, detail):
            words = _tag("p", _tag("strong", headline), " ", detail, cls="gap" * gap)
            return _tag("div", words, cls="finding")
        case Warnings(notices):
            return _join(_tag("p", notice, cls="warning") for notice in notices)
        case Table(caption=caption):
            return _join([caption and _tag("p", caption), _table(block)])
        case Card(title, value, notes):
            return _tag("div", title, _tag("strong", value), *map(_small, notes), cls="card")
        case Chart(caption, _, (width, _), alt):
            save_chart(block, buffer := io.BytesIO(), "svg")
            size = "wide" * (width > _WIDE)
            return _figure(buffer.getvalue(), "svg+xml", alt or caption, caption, size)
        case Picture(caption, load, alt, style):
            if isinstance(content := load(), str):
                return _tag("figure", _tag("figcaption", f"{caption} ({content})"))
            return _figure(content, "jpeg", alt, caption, style)
        case Section():
            return _section(block, level)
    return ""


def _styled(*parts: str) -> _Html:
    """The styles touch nothing outside the content, so they are safe inside a notebook."""
    style = Path(__file__).with_name("style.css").read_text(encoding="utf-8")
    return _join([_tag("style", _Html(style)), _tag("div", *parts, cls="fv")])


def as_fragment(document: Document) -> str:
    return _styled(*(_html(block, 3) for block in shown_in(NOTEBOOK, document.blocks)))


def write_page(document: Document, path: Path, force: bool = False) -> None:
    check_free(path, force)  # before the slow drawing
    parts = (_html(block, 2) for block in shown_in(PAGE, document.blocks))
    page = (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        f'<link rel="icon" href="data:,">{_tag("title", document.title)}</head>'
        f"<body>{_tag('main', _styled(_tag('h1', document.title), *parts))}</body></html>\n"
    )
    write_text(path, page, force=force)
