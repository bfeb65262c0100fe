"""The final ranking. Its JSON is what `fairverify rank --json` prints."""

from dataclasses import dataclass, field
from typing import Literal

from fairverify.encoding import Hidden, Inline
from fairverify.metrics.shapes import PerScore, Scores, SideName

from ..verification.results import ProbeFinding


@dataclass(frozen=True)
class GroupMerit:
    worst_fnmr: float
    mean_group_auc: float
    worst_group: Hidden[str | None] = None  # None: no group has a miss


@dataclass(frozen=True)
class Merit:
    """The figures by which an entry is put in order."""

    scores: Inline[Scores]
    by_group: Inline[GroupMerit | None] = None  # only under the worst-group rule


@dataclass(frozen=True)
class BeforeErratum:
    position: int | None
    scores: Inline[PerScore[float | None]]  # None where it could not be scored
    by_group: Inline[GroupMerit | None] = None


@dataclass(frozen=True, kw_only=True)
class Standing:
    team: str
    merit: Hidden[Merit | None]
    position: int | None = None  # None: not ranked
    # These two only under the 2020 rule.
    average_rank: float | None = None
    ranks: PerScore[float] | None = None
    # These three only where inference is possible.
    rank_interval: tuple[int, int] | None = None
    chance_first: float | None = None
    position_shares: list[float] | None = None
    scores: Inline[PerScore[float | None]]
    worst_fnmr: float | None
    mean_group_auc: float | None
    worst_group: str | None
    near_copies: list[str]
    submission: str
    verification: str | None
    probe: ProbeFinding | None
    eligible: bool
    reasons: list[str]  # why it can win no prize
    notes: list[str]
    worse_for_every_group_than: list[str] = field(default_factory=list)
    winners_without: list[str] | None = None  # where they would be others
    rerun_position: int | None = None  # its position, since a re-run is what is ranked
    before_errata: list[BeforeErratum] = field(default_factory=list)


@dataclass(frozen=True)
class LeftOut:
    team: str
    submission: str
    id: int | None
    kind: str
    reason: str


@dataclass(frozen=True)
class Ruling:
    team: str
    decision: str
    submission: str | None  # None: all of the team's
    reason: str


@dataclass(frozen=True)
class Admitted:
    deadline: str | None  # in ISO 8601
    last_id: int | None
    left_out: list[LeftOut]
    decisions: list[Ruling]


@dataclass(frozen=True)
class GroupTreatment:
    side: SideName
    group: str
    worst_in: int
    entries: int
    median_shortfall: float


@dataclass(frozen=True, kw_only=True)
class Ranking:
    format: Literal[1] = 1
    rule: str
    fmr: float | None  # the worst-group rule's target
    shortlist: bool  # the kit's final decides the prize
    bars_levelling: bool
    groups_left_out: list[str]
    sealed: bool
    ties: str
    baseline: Scores | None
    baseline_stale: bool = False
    signature: str | None
    people: int | None  # in the pairs
    teams: list[Standing]
    winners: list[str]
    too_close: list[str]  # leaders whom so few people cannot tell apart
    undecided: list[str] = field(default_factory=list)  # finalists that this machine could not run
    admitted: Inline[Admitted]
    groups: list[GroupTreatment]
    warnings: list[str]
    is_final: Hidden[bool] = False
