"""What was concluded about a system: who is worse off, against whom, by how much, and how surely.

`statistics/finding.py` decides these, and `report/finding.py` only puts them into words. Every
p-value and interval here is corrected for all the tests behind the finding.
"""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from .common import ErrorName, PerError, SideName
from .encoding import Hidden

Advice: TypeAlias = Literal[
    "repair",  # it misses most true matches
    "tighten",  # to the every-group threshold
    "correct",  # a stricter threshold is not called for, or would not cover the group
    "inspect",  # the gap is in misses, where wrong labels and poor photos show
    "detect",  # those misses are mostly of photos in which no face was found
    "count",  # the errors were not counted
    "add people",
]


@dataclass(frozen=True)
class GroupRate:
    group: str
    rate: float


@dataclass(frozen=True)
class Ratio:
    """One group's error rate over another's, with conditions ignored."""

    group: str
    against: str
    rate: float
    against_rate: float
    times: float | None  # None: the other group has no errors
    interval: tuple[float, float | None]  # None: there is no upper end
    p_value: float
    clear: bool
    adjusted_times: float | None = None  # under like conditions, where there are conditions


@dataclass(frozen=True)
class ScoreGap:
    """A group whose scores clearly differ from the other groups', under like conditions."""

    side: SideName
    group: str
    worse: bool
    p_value: float
    pairs: Hidden[int]  # a public page does not name a group that has few


@dataclass(frozen=True)
class SmallGroup:
    group: str
    people: int
    more_people: int  # about how many more it needs, with as many photos each


@dataclass(frozen=True, kw_only=True)
class Finding:
    works: bool  # False: it hardly tells people apart, so the groups were not compared
    found: bool | None  # any gap. None: there is no verdict
    tested: bool  # False: there are not two groups with people enough
    fmr: Ratio | None
    fnmr: Ratio | None
    unproven: PerError[GroupRate | None]  # a rate that is the highest, though not clearly high
    bound: PerError[float | None]  # on any two groups' ratio, the small groups apart
    scores: list[ScoreGap]  # the harmed groups first, and the surest of those first
    too_small: list[SmallGroup]
    lead: Hidden[ErrorName | None]  # the kind of error with the surer gap, if either is clear
    advice: Hidden[Advice]
    has_errors: Hidden[bool]  # they were counted
    has_conditions: Hidden[bool]

    @property
    def ratios(self) -> PerError[Ratio | None]:
        return PerError(self.fmr, self.fnmr)
