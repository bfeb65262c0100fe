"""Which column of a table is its key, and which row that gives each image."""

import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..errors import FairverifyError, few_quoted, quote
from ..io.columns import Column
from ..io.headers import header_key
from ..io.ids import IdMatch
from ..io.local.user_table import UserTable
from ..metrics.arrays import Array
from .image_ids import as_path, match_folders, match_images

COUNTER = r"index|idx|unnamed\d+|level0|row(id|num|number)?|no|nr|pair(id|no|num|number)"
_DISTINCT = 0.9  # a column with fewer distinct values than this share of the rows is no key


class NoKeyError(FairverifyError):
    """No column of the table names the images or their people."""


@dataclass(frozen=True, eq=False)
class Join:
    """What a column gives, if it names the images or, in one way, their people."""

    way: Any  # None: by the images' ids
    rows: Array  # for each image, or -1
    rivals: Array  # a second row that fits as well, or -1
    is_unclear: Array  # it has a rival, or shares a row that is for one image
    size: int  # the rows that are clearly matched
    fits: bool  # those are most of the rows, or match most of the names

    @property
    def by_image(self) -> bool:
        return self.way is None

    def contradicts(self, other: "Join") -> bool:
        return bool(((self.rows != other.rows) & (np.minimum(self.rows, other.rows) >= 0)).any())


def best_join(joins: Iterable[Join]) -> Join:
    return max(joins, key=lambda join: (join.fits, join.size, join.is_unclear.any()))


def _last_parts(paths: Iterable[str]) -> set[str]:
    return {as_path(path).rpartition("/")[2].partition(".")[0] for path in paths}


def join_each(columns: Mapping[str, Column], way: Any, names: Sequence[str]) -> dict[str, Join]:
    """Each column, with a name for each image."""
    codes, distinct = pd.factorize(np.array(names, object))
    names, last_parts, joins = distinct.tolist(), _last_parts(distinct), {}
    for title, keys in columns.items():
        if last_parts.isdisjoint(_last_parts(keys.words)):  # as most columns are
            match = IdMatch(*np.full((2, len(names)), -1))
        elif way is None:
            match = match_images(names, keys.tolist(), any_top=True)
        else:
            match = match_folders(names, keys.tolist())
        is_unclear = (match.rivals >= 0) | (match.shared & (way is None))
        size = len(set(match.rows[~is_unclear].tolist()) - {-1})
        fits = 2 * size > min(len(keys.words), len(names))
        rows, rivals = match.rows[codes], match.rivals[codes]
        joins[title] = Join(way, rows, rivals, is_unclear[codes], size, fits)
    return joins


def _is_misnumbered(key: list[str], other: Sequence[str]) -> bool:
    """Does the key count up, and another column have its numbers, as in `p007`, on other rows?"""
    if not all(map(str.isdecimal, key)) or (np.diff(np.array(key, float)) != 1).any():
        return False
    numbers = [re.findall(r"0*(\d+)", cell) or [""] for cell in other]
    columns = ([cell[end] for cell in numbers] for end in (0, -1))
    return any(cells != key and 2 * len(set(cells) & set(key)) > len(key) for cells in columns)


def find_key(
    file: UserTable, columns: Mapping[str, Column], joins: Mapping[str, Join], example: str
) -> str:
    """The one column that fits. Two may, if they give every image the same row."""

    def is_counter(name: str) -> bool:
        may_count = not file.has_title(name) or re.fullmatch(COUNTER, header_key(name))
        return bool(may_count) and all(map(str.isdecimal, columns[name].words))

    # In a table of images, the column of people fits their folders too, but it repeats.
    distinct = [n for n, keys in columns.items() if len(keys.words) > _DISTINCT * len(keys.codes)]
    fitting = (
        [name for name in distinct if joins[name].fits]
        or [name for name in distinct if joins[name].is_unclear.any()]  # to be refused as that
        or [name for name, join in joins.items() if join.fits]
        or [name for name, join in joins.items() if len(joins) == 1 and join.rows.max() >= 0]
    )
    if not fitting:
        nearest = max(columns, key=lambda name: (joins[name].size, not is_counter(name)))
        what = f"the column {quote(nearest)} does not name"
        raise NoKeyError(
            f"{file.path}: {'no column names' if len(columns) > 1 else what} the images, or their "
            f"people. An id looks like {quote(example, 100)}, and {quote(nearest)} has "
            f"{few_quoted(columns[nearest].words)}. Write the same ids there, or name the column "
            "with --key."
        )
    most = max(joins[name].size for name in fitting)
    fitting = [name for name in fitting if 2 * joins[name].size > most or not most]
    key, *rivals = [name for name in fitting if not is_counter(name)] or fitting
    if rivals := [name for name in rivals if joins[name].contradicts(joins[key])]:
        options = " or ".join(advice(file, "--key", name) for name in (key, *rivals))
        raise FairverifyError(
            f"{file.path}: the columns {few_quoted([key, *rivals])} all fit the ids. Name the "
            f"right one with {options}."
        )
    # A column that counts the rows fits any numbered people, though no other column fits.
    others, keys = [n for n in distinct if n != key and not is_counter(n)], columns[key].tolist()
    if any(is_counter(key) or _is_misnumbered(keys, columns[name].tolist()) for name in others):
        raise FairverifyError(
            f"{file.path}: the column {quote(key)} fits the ids, but may only count the rows. If "
            f"it does name them, give {advice(file, '--key', key)}. If not, write the ids in "
            f"{few_quoted(others)} as the list or the folders have them."
        )
    return key


def advice(file: UserTable, flag: str, column: str) -> str:
    return f"{flag} {shlex.quote(file.option(column))}"
