"""A document as plain text."""

from ..io.terminal import text_table, wrapped
from .document import Block, Document, Medium, Paragraph, Section, Table, Wording, shown_in


def _text(block: Block | None) -> str:
    match block:
        case str() | Wording():
            return wrapped(str(block))
        case Paragraph(text, wrap=wrap):
            return wrapped(text) if wrap else text
        case Table(header, rows, caption):
            filled = ([*row, *[""] * (len(header) - len(row))] for row in rows)
            table = text_table(list(map(str, header)), filled)
            return f"{wrapped(caption)}\n{table}" if caption else table
        case Section(blocks=blocks, layout=layout):
            return ("\n" if layout == "tight" else "\n\n").join(filter(None, map(_text, blocks)))
    return ""


def as_text(document: Document, medium: Medium) -> str:
    return _text(Section("", list(shown_in(medium, document.blocks))))
