"""One image's id, as different tools write it: from another folder, or by the file's name alone.

Scoring takes only `io.ids.strict_matches`. All else matches ids through `match_images`.
"""

import os
import posixpath
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations
from pathlib import Path

import numpy as np

from ..errors import Notice, quote
from ..io.ids import IdMatch, best_match, strict_matches, without_suffix


def as_path(name: str) -> str:
    return name.replace("\\", "/").rstrip("/")


def ends(path: str) -> list[str]:
    """`a/b/c`, `b/c` and `c`."""
    parts = path.split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


def top_folder(ids: Iterable[str]) -> str:
    """The path above all of them, with its last slash."""
    return (shared := posixpath.commonprefix(list(ids)))[: shared.rfind("/") + 1]


def below(folder: Path, ids: Iterable[str]) -> list[str]:
    """Each with its folder's name before it, which tells `val/1` from `train/1`."""
    name = Path(os.path.abspath(folder)).name
    return [f"{name}/{image}" for image in ids]


def short_ids(ids: Iterable[str]) -> list[str]:
    """Less their extensions, and less the folders above them all."""
    stems = [without_suffix(as_path(name)) for name in ids]
    above = len(top_folder(stems))
    return [stem[above:] for stem in stems]


def _match_ends(wanted: Sequence[str], known: Sequence[str]) -> IdMatch:
    """Two ids fit if one is the end of the other."""
    named, ending = defaultdict(list), defaultdict(list)
    for place, name in enumerate(known):
        named[name].append(place)
        for end in ends(name)[1:]:
            ending[end].append(place)
    fits = (
        [*(at for end in ends(name) for at in named.get(end, ())), *ending.get(name, [])[:2]]
        for name in wanted
    )
    return IdMatch(*np.array([[*places, -1, -1][:2] for places in fits]).T)


def match_images(wanted: Sequence[str], known: Sequence[str], any_top: bool = False) -> IdMatch:
    """The caller must refuse what is ambiguous.

    `any_top` matches `photos/1` with `crops/1`, and so `train/1` with `val/1`. It needs
    `top_warnings`.
    """
    wanted, known = list(map(as_path, wanted)), list(map(as_path, known))

    def matches() -> Iterator[IdMatch]:
        yield from strict_matches(wanted, known)
        yield _match_ends(wanted, known)
        yield _match_ends(list(map(without_suffix, wanted)), list(map(without_suffix, known)))
        if any_top:
            yield IdMatch.of(short_ids(wanted), short_ids(known))

    return best_match(matches())


def as_known(ids: Sequence[str], known: Sequence[str]) -> list[str]:
    """Each in the spelling of the known id that clearly fits it, or else as it is."""
    match = match_images(ids, known)
    rows = np.where((match.rivals >= 0) | match.shared, -1, match.rows).tolist()
    return [known[row] if row >= 0 else name for name, row in zip(ids, rows, strict=True)]


def match_folders(folders: Sequence[str], known: Sequence[str]) -> IdMatch:
    """Each goes with the longest of its ends that is known. Several may share one."""
    place_of = {name: place for place, name in enumerate(known) if name}
    fits = ([place_of[end] for end in ends(as_path(f)) if end in place_of] for f in folders)
    rows = np.array([places[0] if places else -1 for places in fits], int)
    return IdMatch(rows, np.full(len(rows), -1))


def unmatched(wanted: Sequence[str], known: Sequence[str], rows: Sequence[int]) -> dict[int, str]:
    """The known ids that no wanted one took, by row, as if they lay in the same folder as those."""
    taken = set(rows) - {-1}
    old = top_folder(known[row] for row in taken)
    new = top_folder(name for name, row in zip(wanted, rows, strict=True) if row >= 0)
    moved = (new + name[len(old) :] if name.startswith(old) else name for name in known)
    return {row: name for row, name in enumerate(moved) if row not in taken}


def top_warnings(sources: Mapping[str, Iterable[str]]) -> list[Notice]:
    tops = {source: f"/{top_folder(ids)}" for source, ids in sources.items()}
    for a, b in combinations(tops, 2):
        if not (tops[a].endswith(tops[b]) or tops[b].endswith(tops[a])):
            text = (
                f"The images of {a} lie in {quote(tops[a][1:], 100)}, and those of {b} in "
                f"{quote(tops[b][1:], 100)}. They are matched by the rest of their names, so check "
                "that they are the same photos."
            )
            return [Notice("other-top-folder", text)]
    return []


def groups_near(groups: Iterable[tuple[str, str]], files: Iterable[str]) -> dict[str, str | None]:
    """From the groups of images or folders: that of each file's namesake, or of its folder."""

    def places(name: str) -> list[str]:
        parts = name.split("/")
        above = ("/".join(parts[:depth]) for depth in range(len(parts) - 1, 0, -1))
        return [name, posixpath.splitext(name)[0], *above]

    near = defaultdict(set)
    for name, group in groups if files else ():
        for place in places(as_path(name)):
            near[place].add(group)

    def group_of(name: str) -> str | None:
        exact = places(name)
        tried = (*exact, *(end for place in (*exact[2:], exact[1]) for end in ends(place)))
        return next((min(near[place]) for place in tried if len(near[place]) == 1), "") or None

    return {name: group_of(name) for name in files}
