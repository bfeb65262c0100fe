"""What `fairverify build` and `fairverify check` report."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from fairverify.encoding import Inline
from fairverify.metrics.shapes import PerSide


@dataclass(frozen=True)
class LeakProbe:
    auc: float
    leak: bool


@dataclass(frozen=True)
class PhasePairs:
    pairs: int
    complete_strata: PerSide[int]
    probes: dict[str, LeakProbe]


@dataclass(frozen=True)
class SplitSize:
    people: int
    images: int
    phase: Inline[PhasePairs | None]  # None: the training split


@dataclass(frozen=True)
class Build:
    kit: Path
    splits: dict[str, SplitSize]
    left_out: dict[str, int]  # photos, by reason
    photo_size: tuple[int, int] | None  # None: there are no photos, or each kept its own
    rule: str
    fmr: float | None
    warnings: list[str]


@dataclass(frozen=True)
class SmallestGap:
    """A shift of the scores, and what it would do to an error rate if scores were normal."""

    shift: float
    times_the_errors: float


@dataclass(frozen=True)
class GroupCoverage:
    """The last three are about people, and so are None where there can be no inference."""

    group: str
    pairs: int
    strata: int
    effective_people: float | None
    largest_share: float | None
    smallest_gap: SmallestGap | None


@dataclass(frozen=True)
class StratumCoverage:
    stratum: str
    complete: bool
    pairs: dict[str, int]  # by group


@dataclass(frozen=True)
class SideCoverage:
    complete_strata: int
    groups: list[GroupCoverage]
    strata: list[StratumCoverage]


@dataclass(frozen=True)
class Oddity:
    kind: str
    count: int
    message: str


@dataclass(frozen=True)
class Check:
    pairs: int
    sides: PerSide[SideCoverage]
    oddities: list[Oddity]
    given_out: Literal["nothing", "ids", "pairs"]
    probes: dict[str, LeakProbe]
    leak: bool
    leaks: list[str]
    fix: str | None
    fault: str | None  # why it cannot be scored
    signature: str
    warnings: list[str]
