"""The parts of a ranking."""

from dataclasses import dataclass, field

from fairverify.encoding import Hidden, Inline
from fairverify.errors import Notice
from fairverify.metrics.shapes import PerScore, Scores, SideName

from ..verification.results import ProbeFinding
from .decisions import Ruling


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
    notes: list[Notice]
    worse_for_every_group_than: list[str] = field(default_factory=list)
    winners_without: list[str] | None = None  # where they would be others
    before_errata: list[BeforeErratum] = field(default_factory=list)


def resampled(teams: list[Standing]) -> list[Standing]:
    """The teams whose range of positions is shown. One team alone shows none."""
    rows = [row for row in teams if row.rank_interval]
    return rows if len(rows) > 1 else []


@dataclass(frozen=True)
class Omission:
    team: str
    submission: str
    id: int | None
    kind: str
    reason: str


@dataclass(frozen=True)
class Admitted:
    deadline: str | None  # in ISO 8601
    last_id: int | None
    left_out: list[Omission]
    decisions: list[Ruling]


@dataclass(frozen=True)
class GroupTreatment:
    side: SideName
    group: str
    worst_in: int
    entries: int
    median_shortfall: float
