"""From bytes to text that is the same whichever editor or operating system saved it."""

import json
import re
import unicodedata

# Marks that nobody can see go, and no-break spaces become plain ones. A byte that was not UTF-8
# arrives as a lone surrogate, and is read as Windows-1252.
_REPLACEMENTS = str.maketrans("\u00a0\u202f", "  ", "\ufeff\u200b\u200e\u200f") | {
    0xDC00 + byte: " " if byte == 0xA0 else bytes([byte]).decode("cp1252", "ignore") or chr(byte)
    for byte in range(128, 256)
}
# A number, or a bare word or path, calls nothing in a spreadsheet whatever its sign.
_FORMULA = re.compile(r"\s*(=|[-+@](?![\w./-]*([eE]\+\d+)?$))")
TEXT_MARK = "' "  # with the space, a value of the user's own such as '=a is not taken for marked


class TextError(Exception):
    """The bytes are not text, or have no header. The caller adds the file's name."""


def tidy(text: str) -> str:
    return text if text.isascii() else unicodedata.normalize("NFC", text.translate(_REPLACEMENTS))


def decode(data: bytes) -> str:
    """A whole file's text, with LF for every line ending."""
    try:
        text = data.decode(json.detect_encoding(data), "surrogateescape")
    except UnicodeError:
        raise TextError("its text is damaged. Save it as UTF-8 CSV.") from None
    if "\0" in text:
        raise TextError(
            "it holds binary data (a zero byte), as a workbook or an archive does, and not CSV "
            "text. Save or export the table as CSV."
        )
    if "\r" in text:  # Python's csv module writes CR CR LF on Windows
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    return tidy(text).rstrip("\x1a")  # the end-of-file mark that Windows' `copy` appends


def spreadsheet_text(cell: object) -> object:
    return TEXT_MARK + cell if isinstance(cell, str) and _FORMULA.match(cell) else cell


def unmarked(cell: str) -> str:
    return text if spreadsheet_text(text := cell.removeprefix(TEXT_MARK)) == cell else cell


def loose_spelling(word: str) -> str:
    """The same for words that differ only in case, width, spacing or a final stop."""
    return " ".join(unicodedata.normalize("NFKC", word).casefold().rstrip(".").split())
