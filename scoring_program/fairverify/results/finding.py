"""What was concluded about one side: who is worse off, in what way, and how surely.

`statistics/finding.py` decides these, and `report/finding.py` only puts them into words.
"""

from dataclasses import dataclass
from typing import TypeAlias

from .common import SideName
from .rates import GroupErrors


@dataclass(frozen=True)
class Named:
    """A group. A public page does not name one that has few pairs."""

    group: str
    pairs: int


@dataclass(frozen=True)
class AgainstBest:
    """A group's errors at the shared threshold, beside those of the group with the lowest rate."""

    group: str
    own: GroupErrors
    best_group: str
    best: GroupErrors


@dataclass(frozen=True)
class GapInErrors:
    p_value: float
    rate: AgainstBest
    is_sure: bool  # that this group is worse off, and not only that some gap exists
    own_p_value: float | None  # where it is much weaker than the overall one
    also: list[Named]
    scores_differ: bool
    scores_p_value: float


@dataclass(frozen=True)
class GapInScores:
    """The scores differ, though the errors at the shared threshold, if counted, do not show it."""

    p_value: float
    group: Named
    is_worse: bool
    own_p_value: float | None
    shift: float | None  # in standard deviations. None: the gap lies in the tail alone
    also: list[Named]
    rate: AgainstBest | None
    errors_p_value: float | None


@dataclass(frozen=True)
class UnadjustedGap:
    p_value: float
    rate: AgainstBest


@dataclass(frozen=True)
class NoGapShown:
    p_value: float
    largest_bias: float
    errors: int | None  # at the shared threshold, if they were counted
    largest_ratio: float | None  # None: a gap of any size could be hidden
    unadjusted: UnadjustedGap | None


@dataclass(frozen=True)
class TooFewPeople:
    pass


Conclusion: TypeAlias = GapInErrors | GapInScores | NoGapShown | TooFewPeople


@dataclass(frozen=True)
class Finding:
    side: SideName
    conclusion: Conclusion
    untested: dict[str, GroupErrors | None]  # the groups with too few people

    @property
    def is_gap(self) -> bool:
        return isinstance(self.conclusion, GapInErrors | GapInScores)
