"""From one family of tests to a finding: is there a gap, whose is it, and what is to be done?

The family has a set of tests for each kind of error, in which every two groups' rates are
compared, and a set for each side's scores. With several systems it has all of theirs.
"""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal, TypeAlias

from ..encoding import Hidden
from ..metrics.shapes import ERROR_OF, ERRORS, SIDES, ErrorName, PerError, SideName
from ..metrics.worst_group import FEWEST_FALSE_MATCHES, can_show
from .disparity import is_clear
from .gaps import ByStratum, GroupRate, Ratio, Ratios, adjusted_ratio, corrected, unproven
from .inference import Inference
from .influence import FEW_PEOPLE
from .tallies import Tally
from .worst_group import EveryGroupPoint

if TYPE_CHECKING:
    from ..scoring.results import Assessment

Advice: TypeAlias = Literal[
    "repair",  # it misses most true matches
    "tighten",  # to the every-group threshold
    "correct",  # a stricter threshold is not called for, or would not cover the group
    "inspect",  # the gap is in misses, where wrong labels and poor photos show
    "detect",  # those misses are mostly of photos in which no face was found
    "count",  # the errors were not counted
    "add people",
]


@dataclass(frozen=True)
class ScoreGap:
    """A group whose scores clearly differ from the other groups', under like conditions."""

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
    scores: list[ScoreGap]  # the harmed groups first, and the surest of those first
    too_small: list[SmallGroup]
    lead: Hidden[ErrorName | None]  # the kind of error with the surer gap, if either is clear
    advice: Hidden[Advice]
    has_errors: Hidden[bool]  # they were counted
    has_conditions: Hidden[bool]

    @property
    def ratios(self) -> PerError[Ratio | None]:
        return PerError(self.fmr, self.fnmr)


# A system hardly works under this AUC, or where it misses this share of true matches. All groups
# then fail about alike, and that would pass for fairness.
BROKEN_AUC, _BROKEN_FNMR = 0.75, 0.8
# One group's false matches can drive the threshold up until everyone is missed. From this AUC on,
# a clear gap is the likelier cause of the misses, and must not be hidden.
SOUND_AUC = 0.9


@dataclass(frozen=True, eq=False)
class Errors:
    """At the threshold at which groups are compared."""

    tallies: PerError[Tally]
    fnmr: float  # overall
    every_group: EveryGroupPoint | None
    by_stratum: Callable[[ErrorName, str], ByStratum]  # from the kind of error and the group
    mostly_failed: Collection[str] = ()  # the groups whose misses are mostly of failed photos
    compared: Mapping[str, float] = field(default_factory=dict)  # the share of pairs with a score


def small_group(
    name: str, people: int, paired: int, negatives: int = 0, target: float | None = None
) -> SmallGroup | None:
    """`paired` people have a positive pair. A `target` is for groups in which every pair counts."""
    needed = float(people)
    if paired < FEW_PEOPLE:
        needed = FEW_PEOPLE * people / paired if paired else people + FEW_PEOPLE
    if target and not can_show(negatives, target):
        # Pairs grow as the number of couples. Where there is none, guess two photos each.
        each = negatives / math.comb(people, 2) if people > 1 else 4
        couples = FEWEST_FALSE_MATCHES / target / each
        needed = max(needed, 0.5 + math.sqrt(0.25 + 2 * couples))
    return SmallGroup(name, people, math.ceil(needed) - people) if needed > people else None


def small_groups(inference: Inference) -> list[SmallGroup]:
    """Of a list. More people would not give a list more pairs, so only they are counted."""
    names = inference.reference.design.names
    paired, met = (
        dict(zip(names(own.cells), own.people_by_group().tolist(), strict=True))
        for own in inference.sides
    )
    groups = (
        small_group(name, max(paired.get(name, 0), met.get(name, 0)), paired.get(name, 0))
        for name in paired | met
    )
    return [group for group in groups if group]


def _score_gaps(found: "Assessment", families: int) -> list[ScoreGap]:
    gaps = [
        ScoreGap(side, own.group, own.test.worse, corrected(own.test.p_value, families), own.pairs)
        for side in reversed(SIDES)
        for own in found.sides[side].groups
        if own.test and own.test.p_value is not None
    ]
    clear = (gap for gap in gaps if is_clear(gap.p_value))
    return sorted(clear, key=lambda gap: (not gap.worse, gap.p_value))


def _advice(errors: Errors | None, lead: ErrorName | None, gap: Ratio | None) -> Advice:
    if errors is None:
        return "count"
    if errors.fnmr > _BROKEN_FNMR:
        return "repair"
    if gap is None:
        return "add people"
    if lead == "fnmr":
        return "detect" if gap.group in errors.mostly_failed else "inspect"
    point = errors.every_group
    can_tighten = point and point.is_stricter and point.threshold is not None
    return "tighten" if point and can_tighten and gap.group not in point.left_out else "correct"


def _is_from_failures(ratio: Ratio, compared: Mapping[str, float]) -> bool:
    """A group whose comparisons fail has fewer false matches, and that harms no other group."""
    own, other = (compared.get(group, 1.0) for group in (ratio.group, ratio.against))
    return other < own and ratio.interval[0] * other <= own


def _serves_a_group(scores: "Assessment | None", small: Collection[str]) -> bool:
    """It may work for one group and fail a larger one. That is the widest gap of all."""
    aucs = (scores and scores.own_aucs) or {}
    return any(auc >= SOUND_AUC for group, auc in aucs.items() if group not in small)


def _hardly_works(errors: Errors | None, scores: "Assessment | None", has_gap: bool) -> bool:
    if scores and scores.accuracy < BROKEN_AUC:
        return True
    is_explained = has_gap and not (scores and scores.accuracy < SOUND_AUC)
    return bool(errors and errors.fnmr > _BROKEN_FNMR and not is_explained)


def _no_verdict(too_small: list[SmallGroup], has_errors: bool, has_conditions: bool) -> Finding:
    return Finding(
        works=False,
        found=None,
        tested=False,
        fmr=None,
        fnmr=None,
        unproven=PerError(None, None),
        bound=PerError(None, None),
        scores=[],
        too_small=too_small,
        lead=None,
        advice="repair",
        has_errors=has_errors,
        has_conditions=has_conditions,
    )


def conclude(
    errors: Errors | None,
    scores: "Assessment | None",
    too_small: list[SmallGroup],
    has_conditions: bool,
    systems: int = 1,
) -> Finding:
    """`scores` has the tests of the groups' scores, if there are any."""
    tests = scores.uncertainty if scores else None
    families = systems * (len(ERRORS) * bool(errors) + len(SIDES) * bool(tests))
    ratios = PerError.of(lambda kind: Ratios.of(errors.tallies[kind], families) if errors else None)
    in_scores = _score_gaps(scores, families) if scores and tests else []
    suspects = {ERROR_OF[gap.side]: gap.group for gap in reversed(in_scores) if gap.worse}

    def widest_of(kind: ErrorName) -> Ratio | None:
        found = own.widest(suspects.get(kind)) if (own := ratios[kind]) else None
        if found and errors and kind == "fmr" and _is_from_failures(found, errors.compared):
            found = replace(found, clear=False)
        if not (found and errors and has_conditions):
            return found
        both = (errors.by_stratum(kind, group) for group in (found.group, found.against))
        return replace(found, adjusted_times=adjusted_ratio(*both))

    widest = PerError.of(widest_of)
    sureness = {kind: own.interval[0] for kind in ERRORS if (own := widest[kind]) and own.clear}
    lead = max(sureness, key=sureness.__getitem__, default=None)
    has_gap, small = bool(lead or in_scores), {own.group for own in too_small}
    if _hardly_works(errors, scores, has_gap) and not (has_gap and _serves_a_group(scores, small)):
        return _no_verdict(too_small, bool(errors), has_conditions)
    has_score_test = bool(tests) and any(tests and tests.p_value[s] is not None for s in SIDES)
    return Finding(
        works=True,
        found=has_gap,
        tested=any(ratios.values()) or has_score_test,
        fmr=widest.fmr,
        fnmr=widest.fnmr,
        unproven=PerError.of(lambda k: unproven(errors.tallies[k], widest[k]) if errors else None),
        bound=PerError.of(lambda kind: own.bound(small) if (own := ratios[kind]) else None),
        scores=in_scores,
        too_small=too_small,
        lead=lead,
        advice=_advice(errors, lead, widest[lead] if lead else None),
        has_errors=bool(errors),
        has_conditions=has_conditions,
    )
