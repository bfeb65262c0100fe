"""LFW's lists, and Kaggle's copies of them: a name and two numbers, or two names with one each."""

import math
import re
from dataclasses import dataclass
from itertools import chain

import numpy as np

from ...errors import FairverifyError, Notice
from ...io.columns import Column
from ...io.documents import DOCUMENT_BYTES
from ...io.headers import header_key
from ..cells import role_named
from ..pair_list import PairList, coded, in_file, sides, with_runs_as_folds
from ..results import ReadAs
from ..source import Source

_NAME = r"(\S*[^\W\d]\S*)"
_NUMBER = r"(\d{1,9})(?:\.0*)?"
_ROW = re.compile(rf"{_NAME} {_NUMBER} (?:{_NAME} )?{_NUMBER}")
_COUNT = re.compile(r"(\d{1,2} )?\d{1,9}")  # perhaps the folds, and the pairs of each kind in one
_HEADER = re.compile(r"name1?imagenum1(name2?)?imagenum2")


@dataclass(frozen=True)
class _Lines:
    rows: dict[int, re.Match[str] | None]
    count: int | None  # the pairs of each kind that the first line announces
    header: int | None  # its line
    titles: list[str]  # the other lines above the rows


def _is_gainsaid(header: str) -> bool:
    """It names a score or a label, or has the two numbers in another order."""
    digits = re.findall(r"\d", header) * (len(header.split()) in (3, 4))
    return any(map(role_named, header.split()[1:])) or digits != sorted(digits)


def _lines(source: Source) -> _Lines | None:
    if not source.is_text or source.path.stat().st_size > DOCUMENT_BYTES:
        return None
    lines = chain(source.sheet.reader.head, (line for _, line in source.sheet.reader.lines()))
    above, rows, count = dict[int, str](), dict[int, re.Match[str] | None](), ""
    for number, line in enumerate(lines, 1):
        # A blank cell stays one, or a pair of two people could become a pair of one.
        text = " ".join(re.split(r" *[,;|\t] *| +", line.replace('"', "").strip(" \n"))).rstrip()
        if not text or (rows and text in (count, *above.values())):
            continue
        if not rows and not count and _COUNT.fullmatch(text):
            count = text
        elif not rows and not re.search(r"(^| )[\d.]+( |$)|^[^\W_]+_\w+$", text):
            above[number] = text
        else:
            rows[number] = _ROW.fullmatch(text)
        if len(rows) == 50 and not any(rows.values()):
            return None
    has_rows = sum(map(bool, rows.values())) > 0.8 * len(rows)
    if not has_rows or (not count and _is_gainsaid(next(reversed(above.values()), ""))):
        return None
    header = next((n for n, text in above.items() if _HEADER.fullmatch(header_key(text))), None)
    titles = [text for number, text in above.items() if number != header]
    return _Lines(rows, math.prod(map(int, count.split())) if count else None, header, titles)


def could_be(source: Source) -> bool:
    return bool(_lines(source))


def is_shown(source: Source) -> bool:
    """By LFW's first line, or Kaggle's header."""
    return bool((lines := _lines(source)) and (lines.count or lines.header))


def read(source: Source, folder: str = "") -> PairList | None:
    """`folder` goes before each name."""
    if not (lines := _lines(source)):
        return None
    path, matches = source.path, [match for match in lines.rows.values() if match]
    if odd := [number for number, match in lines.rows.items() if not match]:
        raise FairverifyError(
            f"{path}: line {odd[0]} is neither a name and two numbers, nor two names with a number "
            "each. Repair that line."
        )
    is_same = np.array([match[3] is None for match in matches])

    def both_sides(form: str) -> Column:
        first = (form.format(folder, row[1], int(row[2])) for row in matches)
        second = (form.format(folder, row[3] or row[1], int(row[4])) for row in matches)
        return sides(coded(list(first)), coded(list(second)))

    pairs = PairList(
        in_file(path, len(matches)),
        np.array(list(lines.rows)),
        both_sides("{0}{1}/{1}_{2:04}"),
        ReadAs(
            header=f"line {lines.header}" if lines.header else None,
            samples="each name and number",
            person="each name",
            label="one name or two",
        ),
        is_same,
        people=both_sides("{0}{1}"),
    )
    if (due := lines.count) and (
        2 * due == len(pairs) != 2 * is_same.sum() or 8 * due < len(pairs)
    ):
        raise FairverifyError(
            f"{path} announces {due:,} pairs of each kind, but has {is_same.sum():,} of one "
            f"person and {(~is_same).sum():,} of two. A row may have lost a name. Repair it, or "
            "remove the count."
        )
    if due and 2 * due != len(pairs):
        text = f"{path} announces {2 * due:,} pairs, but has {len(pairs):,}."
        pairs.warnings.append(Notice("pair-count-differs", text))
    return with_runs_as_folds(pairs.below(lines.titles))
