"""One image's id, as different tools write it."""

import posixpath
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations

from ..errors import FairverifyError, count, few_quoted, quote
from ..io.photos import without_suffix
from ..io.text import tidy


def stem(name: str) -> str:
    return without_suffix(tidy(name).replace("\\", "/"))


def _above_all(stems: list[str]) -> str:
    return (shared := posixpath.commonprefix(stems))[: shared.rfind("/") + 1]


def top_folder(ids: Iterable[str]) -> str:
    """The path above all of them, with its last slash."""
    return _above_all(list(map(stem, ids)))


def short_ids(ids: Iterable[str]) -> list[str]:
    """Less their extensions, and less the folders above them all."""
    stems = list(map(stem, ids))
    above = len(_above_all(stems))
    return [own[above:] for own in stems]


def folder_warnings(sources: Mapping[str, Iterable[str]]) -> list[str]:
    """Short ids match `train/1` with `val/1`, as they must `photos/1` with `crops/1`."""
    tops = {source: f"/{top_folder(ids)}" for source, ids in sources.items()}
    return [
        f"The images of {a} lie in {quote(tops[a][1:], 100)}, and those of {b} in "
        f"{quote(tops[b][1:], 100)}. They are matched by the rest of their names, so check that "
        "they are the same photos."
        for a, b in combinations(tops, 2)
        if not (tops[a].endswith(tops[b]) or tops[b].endswith(tops[a]))
    ][:1]


def rows_by_short_id(source: str, ids: Sequence[str]) -> dict[str, int]:
    short = short_ids(ids)
    if len(rows := {name: row for row, name in enumerate(short)}) < len(ids):
        twice = [ids[rows[name]] for name, times in Counter(short).items() if times > 1]
        raise FairverifyError(
            f"{source}: {count(len(twice), 'id')} repeated, perhaps with another extension: "
            f"{few_quoted(twice)}. Keep one for each image."
        )
    return rows
