"""All that is known about one submission. Its JSON is what `fairverify score --json` prints."""

from dataclasses import dataclass

from ..encoding import Hidden, IfAny, Inline
from ..errors import Notice
from ..io.failures import FailedComparisons
from ..io.provenance import Provenance
from ..metrics.scores import Measurement
from ..metrics.shapes import Interval, PerBias, PerScore, PerSide, Scores
from ..stats.finding import Finding
from ..stats.recommended import Recommendation
from ..stats.worst_group import EveryGroupPoint
from .breakdown import Breakdown
from .folds import Folds
from .rates import Rates


@dataclass(frozen=True)
class GroupTest:
    interval: Interval  # of its discrimination
    gap: float  # behind the best group
    gap_interval: Interval
    effective_people: float
    shift: float  # of its scores towards errors, in standard deviations
    worse: bool  # than the other groups, whether or not by chance
    p_value: float | None
    is_harmed: Hidden[bool]  # worse, by more than chance


@dataclass(frozen=True)
class GroupScore:
    group: str
    discrimination: float
    pairs: int
    test: Inline[GroupTest | None] = None


@dataclass(frozen=True)
class Coverage:
    strata: int
    complete_strata: int
    pairs: int
    pairs_in_cells: int
    pairs_in_complete_strata: int


@dataclass(frozen=True)
class SideScores:
    groups: list[GroupScore]
    coverage: Coverage


@dataclass(frozen=True)
class AgainstBaseline:
    scores: Inline[Scores]
    beaten: PerScore[bool]
    comparable: bool


@dataclass(frozen=True)
class Uncertainty:
    intervals: PerScore[Interval]
    p_value: PerBias[float | None]
    noise_floor: PerBias[float | None]
    seed: int


@dataclass(frozen=True)
class WorstGroupRates:
    worst_fnmr: float | None
    every_group: list[EveryGroupPoint]  # one, or none if no target can be shown
    recommended: list[Recommendation]  # the same, and none if the people are not known


@dataclass(frozen=True, kw_only=True)
class Assessment:
    format: int = 1
    accuracy: float
    bias_positive: float | None  # None: the reference has no groups
    bias_negative: float | None
    signature: str
    pairs: int
    sides: PerSide[SideScores]
    baseline: AgainstBaseline | None = None
    warnings: list[Notice]
    folds: IfAny[Folds] = None
    # Each of these is None until it is asked for. Only the rates can be had without inference.
    uncertainty: Inline[Uncertainty | None] = None
    rates: IfAny[Rates] = None
    breakdown: IfAny[PerSide[Breakdown]] = None
    worst_group: Inline[WorstGroupRates | None] = None  # with the rates, where there are groups
    gaps: IfAny[Finding] = None  # with the uncertainty
    embedding: IfAny[Provenance] = None  # for vectors from `embed`
    failed: IfAny[list[FailedComparisons]] = None  # for an imported list that had any

    @property
    def scores(self) -> PerScore[float | None]:
        return PerScore(self.accuracy, self.bias_positive, self.bias_negative)

    @property
    def has_groups(self) -> bool:
        return self.bias_positive is not None

    @property
    def has_conditions(self) -> bool:
        return any(side.coverage.strata > 1 for side in self.sides.values())

    @property
    def every_group(self) -> EveryGroupPoint | None:
        rows = self.worst_group.every_group if self.worst_group else []
        return rows[0] if rows else None

    @property
    def recommended(self) -> Recommendation | None:
        return next(iter(self.worst_group.recommended), None) if self.worst_group else None


@dataclass(frozen=True)
class System:
    """One of those that are set side by side, so it has its rates."""

    name: str
    assessment: Inline[Assessment]
    measured: Hidden[Measurement]

    @property
    def rates(self) -> Rates:
        assert self.assessment.rates
        return self.assessment.rates
