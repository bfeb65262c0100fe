"""The one rule for people, which folders, lists and `evaluate` share.

A name means one person within a folder. A folder that stands for a condition, such as glasses,
does not part anyone from themselves. Any other folder does, since groups number their own people.
"""

from collections.abc import Collection, Hashable, Iterable, Sequence
from itertools import zip_longest

from ..errors import Notice, few_quoted


def go_together(first: Sequence[Hashable], second: Sequence[Hashable]) -> bool:
    """Does each value of one mean just one value of the other? Blanks are passed over."""
    both = {(a, b) for a, b in zip(first, second, strict=True) if b}
    return len(both) == len({a for a, _ in both}) == len({b for _, b in both}) > 0


def homes(
    folders: Sequence[str], groups: Sequence[Sequence[str]], conditions: Sequence[Sequence[str]]
) -> list[str]:
    """Each sample's person, from its person's folder and a column for each attribute."""
    names, *levels = zip_longest(*(folder.split("/")[::-1] for folder in folders), fillvalue="")
    kept = [
        level
        for level in levels
        if any(go_together(level, column) for column in groups)
        or not any(go_together(level, column) for column in conditions)
    ]
    return ["/".join(filter(None, parts[::-1])) for parts in zip(names, *kept, strict=True)]


def with_several(rows: Iterable[tuple[str, str]]) -> list[str]:
    """The keys that come with more than one value, in the order in which that shows."""
    first: dict[str, str] = {}
    return list(dict.fromkeys(key for key, value in rows if first.setdefault(key, value) != value))


def namesakes(people: Sequence[str]) -> list[str]:
    """The names that several people share."""
    return with_several((person.rpartition("/")[2], person) for person in dict.fromkeys(people))


def shortest(people: Sequence[str]) -> list[str]:
    """People go by their whole paths only where names are shared."""
    return list(people) if namesakes(people) else [path.rpartition("/")[2] for path in people]


def parted_warnings(people: Sequence[str], fix: str) -> list[Notice]:
    shared = namesakes(people)
    text = (
        "These names occur in several groups or folders, and count as a different person in each: "
        f"{few_quoted(shared)}. If one is the same person, {fix}."
    )
    return [Notice("namesakes-parted", text)] * bool(shared)


def joined_warnings(names: Collection[str], fix: str) -> list[Notice]:
    text = "These names occur in several folders, and each counts as one person: "
    text += f"{few_quoted(names)}. If they are not, {fix}."
    return [Notice("namesakes-joined", text)] * bool(names)
