"""Several systems' warnings, as one list."""

from collections import Counter
from collections.abc import Mapping


def merged_warnings(by_system: Mapping[str, list[str]]) -> list[str]:
    """What is said of all the systems is said once, and the rest under each one's name."""
    said = Counter(text for own in by_system.values() for text in dict.fromkeys(own))
    shared = [text for text in said if said[text] == len(by_system)]
    return shared + [
        f"{name}: {text}" for name, own in by_system.items() for text in own if text not in shared
    ]
