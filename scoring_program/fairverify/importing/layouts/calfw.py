"""CALFW's and CPLFW's lists. A pair takes two lines, each with a photo and the same number.

The number is 0 for two people. For one person it is the fold in CALFW, and 1 in CPLFW.
"""

from dataclasses import replace

import numpy as np

from ...errors import Notice
from ...io.columns import Column
from ...io.ids import without_suffix
from ...metrics.arrays import Array
from ..pair_list import PairList, in_file
from ..results import ReadAs
from ..source import Source

_FOLDS = 10


def _person(photo: str) -> str:
    return without_suffix(photo).rpartition("/")[2].rpartition("_")[0]


def could_be(source: Source) -> bool:
    if not source.is_text or len((sheet := source.sheet).names) != 2:
        return False
    photo, mark = sheet.names
    is_named = 2 * sum(bool(_person(name)) for name in sheet.cells(photo)) > len(sheet.sample)
    return is_named and sheet.kinds[mark] in ("label", "whole") and not sheet.named(photo)


def is_shown(source: Source) -> bool:
    """By labels that agree with the people. Only the sample's top has both lines of each pair."""
    if not could_be(source):
        return False
    photos, numbers = (source.sheet.cells(name)[:1000] for name in source.sheet.names)
    pairs = zip(photos[::2], photos[1::2], numbers[::2], numbers[1::2], strict=False)
    agrees = [m == n and (_person(a) == _person(b)) == (n != "0") for a, b, m, n in pairs]
    return sum(agrees) > 0.9 * len(agrees)


def _in_folds(pairs: PairList, number: Array) -> PairList:
    """The pairs of each kind are dealt to the folds in equal runs, as FaceX-Zoo does."""
    is_same, fold = number > 0, np.empty(len(number), int)
    folds = int(number.max()) if number.max() > 1 else _FOLDS
    for kind in (is_same, ~is_same):
        fold[kind] = np.arange(kind.sum()) * folds // max(kind.sum(), 1)
    are_equal = all(kind.any() and kind.sum() % folds == 0 for kind in (is_same, ~is_same))
    if are_equal and (number.max() == 1 or (fold[is_same] == number[is_same] - 1).all()):
        return pairs.in_folds(fold, "equal runs of each kind of pair")
    text = f"{pairs.name} cannot be dealt into equal folds, so it gets none."
    return replace(pairs, warnings=[Notice("unequal-folds", text)])


def read(source: Source) -> PairList | None:
    if not could_be(source):
        return None
    sheet = source.sheet
    photo, mark = sheet.names
    table = sheet.read(sheet.names)
    photos, number = table.ids(photo).map(lambda name: name.replace("\\", "/")), table.numbers(mark)
    if len(table) % 2:
        sheet.reader.fail(
            f"it has {len(table):,} rows, and a pair takes two. Restore the lost one."
        )
    if len(odd := 2 * np.flatnonzero(number[::2] != number[1::2]) + 1):
        table.refuse(odd, mark, f"{mark} differs from the line above", "Give a pair one number.")
    if not all(map(_person, photos.words)):
        odd = np.flatnonzero([not _person(name) for name in photos.tolist()])
        table.refuse(odd, photo, f"{photo} is not like NAME_NUMBER.jpg", "Correct it.")
    samples = Column(photos.codes.reshape(-1, 2).T, photos.words)
    pairs = PairList(
        in_file(source.path, len(table) // 2),
        table.lines[::2],
        samples,
        ReadAs(
            header=sheet.header_line,
            samples=f"{photo}, on two lines",
            person="each name up to its last '_'",
            label=f"{mark}, where 0 is two people",
        ),
        number[::2] > 0,
        people=samples.map(_person),
        rows_per_pair=2,
    )
    return _in_folds(pairs, number[::2]).below(sheet.reader.skipped)
