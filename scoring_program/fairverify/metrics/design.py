"""All that scoring needs to know about the pairs, apart from the scores."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..errors import FaultyReferenceError
from .arrays import Array, factorize, unordered_key
from .cells import Cells


@dataclass(frozen=True)
class Classes:
    """Images sorted into the combinations of some attributes' values. A blank gives code -1."""

    codes: Array
    labels: list[str]

    def pair_groups(self, first: Array, second: Array) -> Array:
        """Each pair's class, or -1 where its two images differ."""
        group = self.codes.take(first)
        return np.where(group == self.codes.take(second), group, np.int32(-1))

    def pair_strata(self, first: Array, second: Array) -> tuple[Array, list[str]]:
        """Each pair's stratum (-1 for a blank value) and the strata's names."""
        size = len(self.labels) + 1
        shifted = self.codes + 1  # 0 now stands for a blank, and its keys sort first
        keys, stratum = factorize(unordered_key(shifted.take(first), shifted.take(second), size))
        blanks = int(np.searchsorted(keys, size))
        stratum -= blanks
        names = [
            f"both {self.labels[a - 1]}"
            if a == b
            else f"{self.labels[a - 1]} | {self.labels[b - 1]}"
            for a, b in (divmod(key, size) for key in keys[blanks:].tolist())
        ]
        return np.maximum(stratum, -1, out=stratum), names


@dataclass(frozen=True)
class People:
    """The two people of each pair, as codes below `size`. They are equal in a positive pair."""

    first: Array
    second: Array
    size: int

    @property
    def present(self) -> Array:
        """Which people are in any pair."""
        return (
            np.bincount(self.first, minlength=self.size)
            + np.bincount(self.second, minlength=self.size)
            > 0
        )


@dataclass(frozen=True, eq=False)
class Design:
    positive: Array
    group: Array  # for each pair; -1 if it is mixed or has a blank
    stratum: Array  # for each pair; -1 if it has a blank
    sides: tuple[Cells, Cells]  # positive, negative
    group_names: list[str]
    stratum_names: Sequence[str]
    min_cell: int

    @classmethod
    def of(
        cls,
        positive: Array,
        group: Array,
        stratum: Array,
        group_names: list[str],
        stratum_names: Sequence[str],
        min_cell: int,
    ) -> "Design":
        first, second = (
            Cells.of(side, positive, group, stratum, min_cell) for side in (True, False)
        )
        return cls(positive, group, stratum, (first, second), group_names, stratum_names, min_cell)

    def require_both_kinds(self) -> None:
        for cells in self.sides:
            if not (self.positive == cells.positive).any():
                raise FaultyReferenceError(
                    f"There are no {cells.name} pairs, and AUC needs both kinds. Add some; a pair "
                    "is positive when its images have the same SUBJECT_ID."
                )

    def require_defined(self) -> None:
        self.require_both_kinds()
        for cells in self.sides:
            cells.require_defined(self.group_names, self.min_cell)

    def negatives_by_group(self) -> Array:
        return np.bincount(self.group[~self.positive] + 1, minlength=len(self.group_names) + 1)[1:]

    def names(self, cells: Cells) -> list[str]:
        return [self.group_names[code] for code in cells.groups]
