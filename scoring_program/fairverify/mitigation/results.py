"""A correction for bias. The JSON is what `fairverify mitigate --json` prints."""

from dataclasses import dataclass
from pathlib import Path

from ..encoding import Hidden, Inline
from ..errors import Notice
from ..evaluation.comparison import System
from ..evaluation.differences import Difference
from ..io.provenance import Provenance
from ..metrics.shapes import PerScore
from ..stats.choice import Choice

NO_CHANGE = "no change"
FOLDS = 4  # of the training people, each held out in turn


@dataclass(frozen=True)
class TriedCorrection:
    """One candidate, on held-out training people."""

    method: str
    misses: float  # times those with no change
    fmr_ratio: float  # the highest group's FMR over the lowest's
    cost: float
    allowed: bool


@dataclass(frozen=True)
class MoreMisses:
    """A group's FNMR at the shared threshold, where the correction raises it."""

    group: str
    before: float
    after: float


@dataclass(frozen=True)
class Selection:
    helped: bool
    trials: list[TriedCorrection]  # the chosen one first
    before: System
    after: System
    differences: PerScore[Difference] | None  # None: the training people are not known
    choice: Choice | None  # between before and after
    more_misses: list[MoreMisses]  # the largest rise first
    corrected: Hidden[Provenance | None] = None  # of the vectors that are corrected, not trained on


@dataclass(frozen=True)
class Mitigation:
    out: Path | None
    images: int
    warnings: list[Notice]
    method: str
    selection: Inline[Selection | None]  # None: a saved correction was applied
