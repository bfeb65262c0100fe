"""Several systems' warnings, as one list."""

from collections import Counter
from collections.abc import Callable, Mapping
from itertools import combinations
from typing import Any

from ..errors import Notice
from ..io.provenance import Provenance


def merged_warnings(by_system: Mapping[str, list[Notice]]) -> list[Notice]:
    """What is said of all the systems is said once, and the rest under each one's name."""
    said = Counter(notice for notices in by_system.values() for notice in dict.fromkeys(notices))
    shared = [notice for notice in said if said[notice] == len(by_system)]
    return shared + [
        notice.about(name)
        for name, notices in by_system.items()
        for notice in notices
        if notice not in shared
    ]


def twin_warnings(
    systems: Mapping[str, Any], are_alike: Callable[[Any, Any], bool], how: str
) -> list[Notice]:
    return [
        Notice("same-system-twice", f"{a} and {b} {how}, so they may be one system given twice.")
        for a, b in combinations(systems, 2)
        if are_alike(systems[a], systems[b])
    ]


def pipeline_warnings(systems: Mapping[str, Provenance | None]) -> list[Notice]:
    """The crop alone can move a worst-group FNMR by points."""
    crops = {
        name: (made.preprocessing.detector, made.preprocessing.alignment is None)
        for name, made in systems.items()
        if made and made.preprocessing
    }
    for a, b in combinations(crops, 2):
        if crops[a] != crops[b]:
            text = (
                f"The faces for {a} and {b} were found or cut out by different methods, so this "
                "may compare whole pipelines, and not models alone."
            )
            return [Notice("different-crops", text)]
    return []
