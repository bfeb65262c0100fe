"""A verification or sealed run. Its JSON is the record, and what `verify --json` prints."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from fairverify.encoding import IfAny, Inline
from fairverify.metrics.shapes import Scores

from .agreement import Agreement, Tolerances
from .supervision import Limits, Outcome

ProbeFinding: TypeAlias = Literal["independent", "rescaled", "dependent", "random", "failed"]


@dataclass(frozen=True)
class WorstFnmr:
    fmr: float
    fnmr: float


@dataclass(frozen=True)
class Submitted:
    """An upload, or what a run wrote."""

    name: str
    sha256: str
    scores: Scores
    fingerprint: str
    worst_group: WorstFnmr | None  # None: no group has pairs enough


@dataclass(frozen=True)
class ProbeFigures:
    sign: str | None  # of dependence: a key of `SIGNS`
    moved: int
    seconds: float
    agreement: Inline[Agreement]


@dataclass(frozen=True)
class Probe:
    pairs: int
    finding: ProbeFinding
    # It has figures if all its runs ended, and else the reason why one did not.
    figures: Inline[ProbeFigures | None] = None
    reason: IfAny[str] = None


@dataclass(frozen=True)
class Judgement:
    verdict: str  # reproduced, differs, or how a step failed
    reasons: list[str]
    submission: Submitted | None  # None: a sealed run that wrote nothing
    rerun: Submitted | None = None
    agreement: Agreement | None = None
    probe: Probe | None = None


@dataclass(frozen=True)
class StepRun:
    step: str
    command: str
    log: str
    outcome: Inline[Outcome]
    wrote: IfAny[list[str]] = None  # by training


@dataclass(frozen=True)
class EntryDigest:
    name: str
    sha256: str
    retrained: bool


@dataclass(frozen=True)
class ReferenceDigest:
    signature: str
    sha256: str


@dataclass(frozen=True)
class Environment:
    sandbox: str
    image: str | None
    gpu: bool
    fairverify: str
    python: str
    system: str


@dataclass(frozen=True, kw_only=True)
class Verification:
    format: Literal[1] = 1
    team: str | None
    sealed: bool
    judgement: Inline[Judgement]
    entry: EntryDigest
    reference: ReferenceDigest
    environment: Environment
    limits: Limits
    enforced: dict[str, str]  # what held each limit
    tolerances: Tolerances
    steps: list[StepRun]
    seconds: float
    finished: str
