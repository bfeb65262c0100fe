"""From one family of tests to a finding: is there a gap, whose is it, and what is to be done?

The family has a set of tests for each kind of error, in which every two groups' rates are
compared, and a set for each side's scores. With several systems it has all of theirs. Every
p-value that is reported anywhere is one of these.
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

from ..encoding import Hidden
from ..metrics.shapes import ERROR_OF, ERRORS, ErrorName, PerError, SideName
from .gaps import GroupRate, Ratio, Ratios, adjusted_ratio, unproven
from .inference import Inference
from .influence import FEW_PEOPLE
from .performance import Performance
from .significance import is_clear

Advice: TypeAlias = Literal[
    "repair",  # it misses most true matches
    "close",  # the threshold accepts most non-mated pairs
    "tighten",  # to the recommended threshold
    "correct",  # a stricter threshold is not called for, or would not cover the group
    "inspect",  # the gap is in misses, where wrong labels and poor photos show
    "detect",  # those misses are mostly of photos in which no face was found
    "count",  # the errors were not counted
    "add people",
]


@dataclass(frozen=True)
class ScoreGap:
    """A group whose scores may differ from the other groups', under like conditions."""

    side: SideName
    group: str
    worse: bool
    p_value: float
    pairs: Hidden[int]  # a public page does not name a group that has few


@dataclass(frozen=True)
class SmallGroup:
    group: str
    people: int
    more_people: int  # about how many more it needs, with as many photos each


@dataclass(frozen=True, kw_only=True)
class Finding:
    works: bool  # False: it hardly tells people apart, so the groups were not compared
    found: bool | None  # any gap. None: there is no verdict
    tested: bool  # False: there are not two groups with people enough
    fmr: Ratio | None
    fnmr: Ratio | None
    unproven: PerError[GroupRate | None]  # a rate that is the highest, though not clearly high
    bound: PerError[float | None]  # on any two groups' ratio, the small groups apart
    scores: list[ScoreGap]  # the clear ones: the harmed groups first, and the surest of those first
    too_small: list[SmallGroup]
    lead: Hidden[ErrorName | None]  # the kind of error with the surer gap, if either is clear
    advice: Hidden[Advice]
    has_errors: Hidden[bool]  # they were counted
    has_conditions: Hidden[bool]
    p_values: Hidden[PerError[dict[str, float]]]  # of each group's rate, where it was tested
    score_tests: Hidden[list[ScoreGap]]  # clear or not

    @property
    def ratios(self) -> PerError[Ratio | None]:
        return PerError(self.fmr, self.fnmr)

    def least_p_value(self, kind: ErrorName, group: str, worse: bool) -> float:
        """Of the tests that point this way. Those of the rates are for a higher one."""
        claim, of_rate = (kind, group, worse), self.p_values[kind].get(group, 1) if worse else 1
        tests = (t for t in self.score_tests if (ERROR_OF[t.side], t.group, t.worse) == claim)
        return min([of_rate, *(test.p_value for test in tests)])


# A system hardly works under this AUC, or where it misses this share of true matches. All groups
# then fail about alike, and that would pass for fairness.
BROKEN_AUC, _BROKEN_FNMR = 0.75, 0.8
_OPEN_FMR = 0.5  # a threshold that accepts more keeps no one out, whatever the system
# One group's false matches can drive the threshold up until everyone is missed. From this AUC on,
# a clear gap is the likelier cause of the misses, and must not be hidden.
SOUND_AUC = 0.9


@dataclass(frozen=True)
class ScoreTests:
    """What the scores as a whole show, at no threshold."""

    accuracy: float
    groups: list[ScoreGap]  # all that could be tested
    own_aucs: Mapping[str, float]  # each group's, on its own pairs. Needed only under SOUND_AUC


def small_group(name: str, people: int, paired: int) -> SmallGroup | None:
    """`paired` people have a positive pair."""
    needed = math.ceil(FEW_PEOPLE * people / paired) if paired else people + FEW_PEOPLE
    return SmallGroup(name, people, needed - people) if needed > people else None


def small_groups(inference: Inference) -> list[SmallGroup]:
    names = inference.reference.design.names
    paired, met = (
        dict(zip(names(side.cells), side.people_by_group().tolist(), strict=True))
        for side in inference.sides
    )
    groups = (
        small_group(name, max(paired.get(name, 0), met.get(name, 0)), paired.get(name, 0))
        for name in paired | met
    )
    return [group for group in groups if group]


def _advice(errors: Performance | None, lead: ErrorName | None, gap: Ratio | None) -> Advice:
    if errors is None:
        return "count"
    if errors.overall("fnmr") > _BROKEN_FNMR:
        return "repair"
    if gap is None:
        return "add people"
    if lead == "fnmr":
        return "detect" if errors.mostly_failed(gap.group) else "inspect"
    helps = (
        row.cut > errors.cut and gap.group not in row.not_covered for row in errors.recommended
    )
    return "tighten" if next(helps, False) else "correct"


def _serves_a_group(scores: ScoreTests | None, small: Collection[str]) -> bool:
    """It may work for one group and fail a larger one. That is the widest gap of all."""
    aucs = scores.own_aucs if scores else {}
    return any(auc >= SOUND_AUC for group, auc in aucs.items() if group not in small)


def _hardly_works(errors: Performance | None, scores: ScoreTests | None, has_gap: bool) -> bool:
    if scores and scores.accuracy < BROKEN_AUC:
        return True
    is_explained = has_gap and not (scores and scores.accuracy < SOUND_AUC)
    return bool(errors and errors.overall("fnmr") > _BROKEN_FNMR and not is_explained)


def _widest(
    ratios: Ratios, errors: Performance, kind: ErrorName, suspect: str | None, has_conditions: bool
) -> Ratio | None:
    if not (ratio := ratios.widest(suspect)):
        return None
    if not has_conditions:
        return ratio
    both = (errors.by_stratum(kind, group) for group in (ratio.group, ratio.against))
    return replace(ratio, adjusted_times=adjusted_ratio(*both))


def conclude(
    errors: Performance | None,
    scores: ScoreTests | None,
    too_small: list[SmallGroup],
    has_conditions: bool,
    systems: int = 1,
) -> Finding:
    clear = [gap for gap in scores.groups if is_clear(gap.p_value)] if scores else []
    in_scores = sorted(clear, key=lambda gap: (not gap.worse, gap.p_value))
    suspects = {ERROR_OF[gap.side]: gap.group for gap in reversed(in_scores) if gap.worse}
    ratios, widest = dict[ErrorName, Ratios](), dict[ErrorName, Ratio]()
    for kind in ERRORS:
        if errors and (tested := Ratios.of(errors.operating[kind], systems)):
            ratios[kind] = tested
            if ratio := _widest(tested, errors, kind, suspects.get(kind), has_conditions):
                widest[kind] = ratio
    sureness = {kind: ratio.interval[0] for kind, ratio in widest.items() if ratio.clear}
    lead = max(sureness, key=sureness.__getitem__, default=None)
    has_gap, small = bool(lead or in_scores), {group.group for group in too_small}
    works = not _hardly_works(errors, scores, has_gap) or (
        has_gap and _serves_a_group(scores, small)
    )
    advice = _advice(errors, lead, widest[lead] if lead else None) if works else "repair"
    is_open = errors and errors.overall("fmr") > _OPEN_FMR
    if is_open and not (scores and scores.accuracy < BROKEN_AUC):
        works, advice = False, "close"
    if not works:  # so the groups are not compared
        ratios, widest, in_scores, lead = {}, {}, [], None
    return Finding(
        works=works,
        found=has_gap if works else None,
        tested=works and bool(ratios or (scores and scores.groups)),
        fmr=widest.get("fmr"),
        fnmr=widest.get("fnmr"),
        unproven=PerError.of(
            lambda kind: (
                unproven(errors.operating[kind], widest.get(kind)) if works and errors else None
            )
        ),
        bound=PerError.of(lambda kind: ratios[kind].bound(small) if kind in ratios else None),
        scores=in_scores,
        too_small=too_small,
        lead=lead,
        advice=advice,
        has_errors=bool(errors),
        has_conditions=has_conditions,
        p_values=PerError.of(lambda kind: ratios[kind].p_values() if kind in ratios else {}),
        score_tests=scores.groups if scores else [],
    )
