"""Systems measured on every pair. The JSON is what `fairverify evaluate --json` prints.

A threshold or a score is a cosine or a distance, as the user would write it.
"""

from dataclasses import dataclass

from ..encoding import IfAny
from ..errors import Notice
from ..io.provenance import Provenance
from ..metrics.shapes import Interval, PerError, PerScore
from ..stats.choice import Choice
from ..stats.finding import Finding
from ..stats.worst_group import EveryGroupPoint


@dataclass(frozen=True)
class GroupSize:
    group: str
    people: int
    images: int
    positive_pairs: int
    negative_pairs: int
    more_people: int  # about how many more it needs, if it is too small to judge


@dataclass(frozen=True)
class GroupPoint:
    group: str
    false_matches: int
    false_non_matches: int
    fmr: float | None  # None: the group has no such pairs
    fnmr: float | None
    fmr_interval: Interval | None
    fnmr_interval: Interval | None

    @property
    def rates(self) -> PerError[float | None]:
        return PerError(self.fmr, self.fnmr)

    @property
    def intervals(self) -> PerError[Interval | None]:
        return PerError(self.fmr_interval, self.fnmr_interval)


@dataclass(frozen=True)
class Point:
    target: float | None  # None: the threshold was given
    threshold: float
    false_matches: int
    false_non_matches: int
    fmr: float
    fnmr: float
    fmr_interval: Interval | None
    fnmr_interval: Interval | None
    highest_over_lowest: PerError[float | None]
    highest_over_geomean: PerError[float | None]
    gini: PerError[float | None]
    cross: dict[str, dict[str, float | None]]
    groups: list[GroupPoint]


@dataclass(frozen=True)
class GroupSearches:
    group: str
    searches: int
    false_positives: int
    false_negatives: int
    fpir: float | None
    fnir: float | None
    fpir_interval: Interval | None
    fnir_interval: Interval | None


@dataclass(frozen=True)
class Identification:
    target: float | None
    threshold: float
    enrolled: int
    searches: int
    fpir: float
    fnir: float
    groups: list[GroupSearches]


@dataclass(frozen=True)
class GroupFailures:
    group: str
    images: int
    rate: float


@dataclass(frozen=True)
class Failures:
    """The images with no usable vector. Every pair with one is rejected."""

    images: int
    rate: float
    groups: list[GroupFailures]
    ids: list[str]


@dataclass(frozen=True)
class WrongPair:
    ids: tuple[str, str]
    people: tuple[str, str]
    score: float


@dataclass(frozen=True)
class WorstPairs:
    false_matches: list[WrongPair]
    false_non_matches: list[WrongPair]


@dataclass(frozen=True, kw_only=True)
class StudiedSystem:
    name: str
    worst_fnmr: float | None  # that of the first of `every_group`
    gaps: Finding
    failures: Failures
    points: list[Point]
    every_group: list[EveryGroupPoint]
    identification: list[Identification]
    scores: PerScore[float | None]
    score_intervals: PerScore[Interval] | None
    worst_pairs: WorstPairs
    embedding: IfAny[Provenance] = None  # for vectors from `embed`


@dataclass(frozen=True, kw_only=True)
class Study:
    format: int = 1
    warnings: list[Notice]
    metric: str
    images: int
    people: int
    positive_pairs: int
    negative_pairs: int
    given: list[str]  # the conditions that `scores` are adjusted for
    listed_pairs: int  # that `scores` rest on
    seed: int
    main_point: int  # the place in `points` of the one that the finding is about
    groups: list[GroupSize]
    systems: list[StudiedSystem]
    choice: IfAny[Choice] = None

    @property
    def is_distance(self) -> bool:
        return self.metric == "euclidean"
