"""What a layout is."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..column_pairs import Roles
from ..pair_list import PairList
from ..source import Source


@dataclass(frozen=True)
class Layout:
    """A table has `roles`, and any other has `read`. Each gives None for what it cannot be."""

    name: str  # for --format
    title: str
    requires: str
    roles: Callable[[Source], Roles | None] = lambda _: None
    read: Callable[[Source], PairList | None] = lambda _: None
    is_shown: Callable[[Source], bool] = lambda _: False  # by other than the titles of its `roles`
    could_be: Callable[[Source], bool] = lambda _: False  # then a refusal offers it
    headers: Sequence[Sequence[str]] = ()
    lists_in: Callable[[Path], list[Path]] = lambda _: []  # its files, below a folder
    has_columns: bool = True  # that the user may name
