"""LFW's lists, and Kaggle's copies of them: a name and two numbers, or two names with one each."""

import math
import re
from dataclasses import dataclass
from itertools import chain

import numpy as np

from ...errors import FairverifyError
from ...io.documents import DOCUMENT_BYTES
from ...io.headers import header_key
from ..cells import role_named
from ..pair_list import PairList, coded, sides, with_runs_as_folds
from ..results import ReadAs
from ..source import Fit, Layout, Source

_NAME = r"(\S*[^\W\d]\S*)"
_NUMBER = r"(\d{1,9})(?:\.0*)?"
_ROW = re.compile(rf"{_NAME} {_NUMBER} (?:{_NAME} )?{_NUMBER}")
_COUNT = re.compile(r"(\d{1,2} )?\d{1,9}")  # perhaps the folds, and the pairs of each kind in one
_HEADER = re.compile(r"name1?imagenum1(name2?)?imagenum2")


@dataclass(frozen=True)
class _Lines:
    above: dict[int, str]  # the count, a header or a title
    rows: dict[int, re.Match[str] | None]

    @classmethod
    def of(cls, source: Source) -> "_Lines | None":
        if not source.is_text or source.path.stat().st_size > DOCUMENT_BYTES:
            return None
        lines = chain(source.sheet.reader.head, (line for _, line in source.sheet.reader.lines()))
        above, rows = dict[int, str](), dict[int, re.Match[str] | None]()
        for number, line in enumerate(lines, 1):
            # A blank cell stays one, or a pair of two people could become a pair of one.
            text = " ".join(re.split(r" *[,;|\t] *| +", line.replace('"', "").strip(" \n")))
            if not (text := text.rstrip()) or (rows and text in above.values()):
                continue
            is_count = _COUNT.fullmatch(text) and not any(map(_COUNT.fullmatch, above.values()))
            if not rows and (is_count or not re.search(r"(^| )[\d.]+( |$)|^[^\W_]+_\w+$", text)):
                above[number] = text
            else:
                rows[number] = _ROW.fullmatch(text)
            if len(rows) == 50 and not any(rows.values()):
                return None
        return cls(above, rows) if sum(map(bool, rows.values())) > 0.8 * len(rows) else None

    @property
    def count(self) -> int | None:
        """The pairs of each kind that the first line announces."""
        counts = (text.split() for text in self.above.values() if _COUNT.fullmatch(text))
        return next((math.prod(map(int, own)) for own in counts), None)

    @property
    def header(self) -> int | None:
        return next(
            (n for n, text in self.above.items() if _HEADER.fullmatch(header_key(text))), None
        )

    @property
    def is_gainsaid(self) -> bool:
        """By a header that names a score or a label, or has the two numbers in another order."""
        last = "" if self.count else next(reversed(self.above.values()), "")
        digits = re.findall(r"\d", last) * (len(last.split()) in (3, 4))
        return any(map(role_named, last.split()[1:])) or digits != sorted(digits)


def fits(source: Source) -> Fit:
    if not (lines := _Lines.of(source)) or lines.is_gainsaid:
        return Fit.NO
    kinds = {match[3] is None for match in lines.rows.values() if match}
    return Fit.PROVEN if len(kinds) == 2 or lines.header else Fit.COULD


def read(source: Source, folder: str = "") -> PairList | None:
    """`folder` goes before each name."""
    if not (lines := _Lines.of(source)) or lines.is_gainsaid:
        return None
    path, matches = source.path, [match for match in lines.rows.values() if match]
    if odd := [number for number, match in lines.rows.items() if not match]:
        raise FairverifyError(
            f"{path}: line {odd[0]} is neither a name and two numbers, nor two names with a number "
            "each. Repair that line."
        )
    is_same = np.array([match[3] is None for match in matches])
    names = [[match[place] or match[1] for match in matches] for place in (1, 3)]
    samples = (
        coded(
            [
                f"{folder}{n}/{n}_{int(match[place]):04}"
                for n, match in zip(own, matches, strict=True)
            ]
        )
        for own, place in zip(names, (2, 4), strict=True)
    )
    pairs = PairList(
        PairList.in_file(path, len(matches)),
        np.array(list(lines.rows)),
        sides(*samples),
        ReadAs(
            header=f"line {lines.header}" if lines.header else None,
            samples="each name and number",
            person="each name",
            label="one name or two",
        ),
        is_same,
        people=sides(*(coded([folder + name for name in own]) for own in names)),
    )
    titles = [
        own for n, own in lines.above.items() if n != lines.header and not _COUNT.fullmatch(own)
    ]
    if (due := lines.count) and (
        2 * due == len(pairs) != 2 * is_same.sum() or 8 * due < len(pairs)
    ):
        raise FairverifyError(
            f"{path} announces {due:,} pairs of each kind, but has {is_same.sum():,} of one "
            f"person and {(~is_same).sum():,} of two. A row may have lost a name. Repair it, or "
            "remove the count."
        )
    if due and 2 * due != len(pairs):
        pairs.warnings.append(f"{path} announces {2 * due:,} pairs, but has {len(pairs):,}.")
    return with_runs_as_folds(pairs.below(titles))


LAYOUT = Layout("lfw", "LFW", "a name and two numbers, or two names with a number each", fits, read)
