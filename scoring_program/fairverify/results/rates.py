"""Error rates, overall and by group, and accuracy over folds. What is undefined is None.

Every interval, bound and p-value here is None where the reference allows no inference.
"""

from dataclasses import dataclass

from .common import Interval, PerError
from .encoding import Hidden, Inline


@dataclass(frozen=True)
class OperatingPoint:
    target: float | None  # the overall FMR that was aimed at
    threshold: float | None  # None: above every score
    fmr: float
    tar: float


@dataclass(frozen=True)
class Unreached:
    """A target FMR for which there are too few pairs."""

    target: float
    threshold: None = None
    fmr: None = None
    tar: None = None


@dataclass(frozen=True)
class ErrorTest:
    """Whether a group has more or less than its share of the errors."""

    p_value: float | None  # under like conditions
    unadjusted_p_value: float | None


@dataclass(frozen=True)
class GroupErrors:
    """One kind of error in one group. A ratio is to the rate of all groups together."""

    errors: int = 0
    pairs: int = 0
    rate: float | None = None
    interval: Interval | None = None
    ratio: float | None = None
    ratio_interval: Interval | None = None
    adjusted_ratio: float | None = None  # under like conditions
    adjusted_ratio_interval: Interval | None = None
    test: Inline[ErrorTest | None] = None  # at the shared threshold only


@dataclass(frozen=True)
class GroupRates:
    group: str
    errors: Inline[PerError[GroupErrors]]


@dataclass(frozen=True)
class SharedGroupRates(GroupRates):
    accuracy: float | None  # the share of right decisions


@dataclass(frozen=True)
class ThresholdRates:
    point: Inline[OperatingPoint]
    groups: list[GroupRates]
    highest_over_lowest: PerError[float | None]
    ratio_bound: PerError[float | None]  # the most times the others' rate that a group could have


@dataclass(frozen=True)
class FairnessSummaries:
    fdr: float | None
    inequity_rate: float | None
    garbe: float | None
    max_geomean_fmr: float | None
    max_geomean_fnmr: float | None


@dataclass(frozen=True)
class Spread:
    """Of the groups' shares of right decisions."""

    std: float | None
    sample_std: float | None
    ser: float | None


@dataclass(frozen=True)
class Rates:
    eer: float
    tar_at_fmr: list[OperatingPoint | Unreached]
    shared_threshold: OperatingPoint
    groups: list[SharedGroupRates]
    highest_over_lowest: PerError[float | None]
    ratio_bound: PerError[float | None]
    p_value: PerError[float | None]
    unadjusted_p_value: PerError[float | None]
    summaries: Inline[FairnessSummaries]
    spread: Inline[Spread]
    by_threshold: list[ThresholdRates]
    has_mixed_strangers: Hidden[bool]  # False: every negative pair lies within a group


@dataclass(frozen=True)
class FoldAccuracy:
    folds: int
    accuracy: float | None
    deviation: float | None


@dataclass(frozen=True)
class GroupFolds:
    group: str
    own: Inline[FoldAccuracy]


@dataclass(frozen=True)
class Folds:
    overall: Inline[FoldAccuracy]
    groups: list[GroupFolds]
    spread: Inline[Spread]
