"""Several systems on the same pairs. The JSON is what `fairverify compare --json` prints."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from ..encoding import IfAny, Inline
from ..metrics.shapes import Interval, PerScore
from ..scoring.results import Assessment
from ..stats.choice import Choice

Winner: TypeAlias = Literal["A", "B"]


@dataclass(frozen=True)
class System:
    name: str
    assessment: Inline[Assessment]


@dataclass(frozen=True)
class ShiftRange:
    """How far apart each system puts the groups' ranks, in standard deviations."""

    a: float
    b: float
    interval: Interval | None  # of a - b
    better: Winner | None


@dataclass(frozen=True)
class Difference:
    """A's score less B's."""

    difference: float
    interval: Interval
    better: Winner | None  # None: it could be chance
    basis: Literal["score", "ranks"] | None
    shift_range: IfAny[ShiftRange] = None  # for a bias


@dataclass(frozen=True)
class Pairing:
    a: str
    b: str
    differences: PerScore[Difference]
    verdict = ""


@dataclass(frozen=True)
class SideBySide:
    systems: list[System]
    comparisons: list[Pairing]  # none without inference
    level: float
    signature: str
    warnings: list[str]
    choice: Choice | None  # None: no group has pairs enough

    @property
    def head_to_head(self) -> Pairing | None:
        return self.comparisons[0] if len(self.comparisons) == 1 else None
