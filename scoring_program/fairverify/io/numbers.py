"""Numbers as people and programs write them."""

import math
import re
import unicodedata
from collections.abc import Sequence
from decimal import Decimal

# Stricter than float(), which also takes `1_0`, `nan` and `inf`.
_NUMBER = re.compile(r"\s*[+-]?(?=[.,]?\d)\d*[.,]?\d*([eE][+-]?\d+)?\s*", re.ASCII)
_INTEGER = re.compile(r"-?(0|[1-9]\d{0,30})([.,]\d*)?([eE][+-]?\d{1,2})?", re.ASCII)
# With a plus sign, as spreadsheets write it: 12e34 may be a hexadecimal id.
_SCIENTIFIC = re.compile(r"[1-9](?:[.,](\d+))?[eE]\+(\d{1,3})", re.ASCII)
_KEPT_DIGITS = 6  # by spreadsheets, and by %g
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


def parse_decimal(text: str) -> float:
    """One number with a decimal point or comma, or NaN if the text is anything else."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("\u2212", "-")
    return float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else math.nan


def is_decimal(text: str) -> bool:
    return not math.isnan(parse_decimal(text))


def integer_spelling(text: str) -> str | None:
    """`123` for `123`, `123.0` or `1.23e+02`. None for anything else, `007` included."""
    if not (match := _INTEGER.fullmatch(text)):
        return None
    _, fraction, exponent = match.groups()
    if not fraction and not exponent:
        return text
    value = Decimal(text.replace(",", "."))
    return str(int(value)) if value == int(value) else None


def may_group_thousands(text: str) -> bool:
    return bool(_GROUPED.fullmatch(unicodedata.normalize("NFKC", text)))


def unclear_comma(numbers: Sequence[str]) -> str | None:
    """The first of a column's numbers whose comma could separate thousands, not decimals."""
    commas = [text for text in numbers if "," in text]
    if not commas:
        return None
    beside_points = any("." in text for text in numbers)
    like_thousands = len(commas) < len(numbers) and all(map(_GROUPED.fullmatch, commas))
    return commas[0] if beside_points or like_thousands else None


def has_lost_digits(text: str) -> bool:
    """Is it a whole number that a spreadsheet has rounded, like 1.70009E+11?"""
    if not (match := _SCIENTIFIC.fullmatch(text)):
        return False
    shown, whole = 1 + len(match[1] or ""), 1 + int(match[2])
    # R writes a round number as 1e+06 where that is shorter, and loses nothing.
    is_round = "e" in text and shown < _KEPT_DIGITS and len(text) < whole < 12
    return whole > max(shown, _KEPT_DIGITS) and not is_round
