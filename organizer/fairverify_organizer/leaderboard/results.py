"""What is known about each team, and the parts of a ranking."""

from dataclasses import dataclass, field

from fairverify.encoding import Hidden, IfAny, Inline
from fairverify.errors import Notice
from fairverify.metrics.arrays import Array
from fairverify.metrics.scores import Measurement
from fairverify.metrics.shapes import PerScore, Scores, SideName
from fairverify.stats.inference import Inference
from fairverify.stats.influence import GroupMeans, accuracy_influence

from ..verification.records import FINDINGS, PASSING, SUMMARY, ProbeFinding, Record
from .levelling import GroupAreas


@dataclass(frozen=True)
class Ruling:
    team: str
    decision: str  # exclude, or accept although it is late
    submission: str | None  # an id or a file's name. None: all of the team's
    reason: str
    where: Hidden[str]

    def covers(self, team: str, name: str, number: int | None) -> bool:
        spellings = (None, name, name.rpartition("/")[2], str(number), f"{number}.0")
        return self.team == team and self.submission in spellings


@dataclass(frozen=True)
class Merit:
    """The figures by which an entry is put in order."""

    scores: Scores
    # These three only under the worst-group rule.
    worst_fnmr: float | None = None
    mean_group_auc: float | None = None
    worst_group: str | None = None  # None too if no group has a false non-match


@dataclass(frozen=True)
class BeforeErratum:
    position: int | None
    scores: Inline[PerScore[float | None]]  # None where it could not be scored
    worst_fnmr: IfAny[float] = None
    mean_group_auc: IfAny[float] = None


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


@dataclass(frozen=True)
class Sensitivity:
    """How each person moves an entry's three scores. It is small, so many can be kept."""

    accuracy: Array
    sides: list[GroupMeans]

    @classmethod
    def of(cls, measured: Measurement, inference: Inference) -> "Sensitivity":
        accuracy = accuracy_influence(measured.placements, inference.people)
        return cls(accuracy, inference.group_means(measured))


@dataclass
class Contender:
    team: str
    merit: Merit | None = None  # None: no valid submission
    submission: str = ""
    notes: list[Notice] = field(default_factory=list)
    fact_sheet: bool = False
    fingerprint: str | None = None
    # Under the reference as it was before each amendment; None where it could not be scored.
    earlier: list[Merit | None] = field(default_factory=list)
    # What a record may know its file by, under each signature of the reference, past and present.
    hashes: dict[str, set[str]] = field(default_factory=dict)
    barred: list[str] = field(default_factory=list)  # why its submissions were left out
    record: Record | None = None  # of the run of its code that decides
    failures: list[str] = field(default_factory=list)  # of its code
    sensitivity: Sensitivity | None = None  # only where inference is possible
    group_means: list[Array] | None = None  # for each side: AUCs under like conditions
    is_sealed: bool = False  # the organizers' own run of its code made the submission
    group_areas: GroupAreas | None = None  # only where inference is possible
    sketch: Array | None = None
    near_copies: list[str] = field(default_factory=list)  # other teams
    worst_fnmrs: Array | None = None  # in the bootstrap, and only under the worst-group rule

    @property
    def scores(self) -> Scores | None:
        return self.merit.scores if self.merit else None

    def note(self, code: str, text: str) -> None:
        self.notes.append(Notice(code, text))

    def take_record(self, record: Record) -> None:
        self.record = record
        if record.verdict != "reproduced":  # the reason can quote what the code printed
            self.failures.append(f"verification failed: {record.verdict}")
            self.note("verification-failed", f"The reason is in {record.path.with_name(SUMMARY)}.")
        elif not record.probe:
            text = "Its record has no probe, so nothing shows that it is independent."
            self.note("no-probe", text)
        if record.probe and record.probe not in PASSING:
            self.failures.append(f"failed the independence probe: {FINDINGS[record.probe]}")
