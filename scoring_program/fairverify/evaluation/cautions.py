"""Several systems' warnings, as one list."""

from collections import Counter
from collections.abc import Mapping
from itertools import combinations

from ..io.provenance import Provenance


def merged_warnings(by_system: Mapping[str, list[str]]) -> list[str]:
    """What is said of all the systems is said once, and the rest under each one's name."""
    said = Counter(text for own in by_system.values() for text in dict.fromkeys(own))
    shared = [text for text in said if said[text] == len(by_system)]
    return shared + [
        f"{name}: {text}" for name, own in by_system.items() for text in own if text not in shared
    ]


def pipeline_warnings(origins: Mapping[str, Provenance | None]) -> list[str]:
    """The crop alone can move a worst-group FNMR by points."""
    cuts = {
        name: (own.preprocessing.detector, own.preprocessing.alignment is None)
        for name, own in origins.items()
        if own and own.preprocessing
    }
    return [
        f"The faces for {a} and {b} were found or cut out by different methods, so this may "
        "compare whole pipelines, and not models alone."
        for a, b in combinations(cuts, 2)
        if cuts[a] != cuts[b]
    ][:1]
