"""A team in the ranking, and what is known about the submission that counts for it."""

from dataclasses import dataclass, field

from fairverify.errors import Notice
from fairverify.metrics.arrays import Array
from fairverify.metrics.scores import Measurement
from fairverify.metrics.shapes import Scores
from fairverify.stats.inference import Inference
from fairverify.stats.influence import GroupMeans, accuracy_influence

from ..verification.records import SUMMARY, Record
from ..verification.results import FINDINGS, PASSING
from .levelling import GroupAreas
from .results import Merit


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
    sha256: str | None = None  # of the file
    # Under the reference as it was before each amendment; None where it could not be scored.
    earlier: list[Merit | None] = field(default_factory=list)
    fingerprints: dict[str, str] = field(default_factory=dict)  # by signature, past and present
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
