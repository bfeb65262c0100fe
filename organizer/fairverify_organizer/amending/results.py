"""What an amendment changed."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias

from fairverify.encoding import Inline

BaselineState: TypeAlias = Literal["redone", "unchanged", "stale"]


@dataclass(frozen=True)
class PhaseChange:
    pairs_before: int
    pairs: int
    signature_before: str
    signature: str
    baseline: BaselineState | None  # None: the phase has no baseline


@dataclass(frozen=True)
class SplitChange:
    changes: dict[str, int]  # by action
    phase: Inline[PhaseChange | None]  # None: the training split


@dataclass(frozen=True, kw_only=True)
class Amendment:
    """The kit keeps this as amendment.json."""

    format: Literal[1] = 1
    erratum: int
    splits: dict[str, SplitChange]


@dataclass(frozen=True)
class Amended:
    amendment: Inline[Amendment]
    applied: bool
    errata: Path
    warnings: list[str]
