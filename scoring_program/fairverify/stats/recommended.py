"""The threshold that holds every group's FMR on new people within a target, with 95% confidence.

Each group has its own bound, and the strictest decides. No correction for their number is needed:
the threshold can fail only if the bound of the group that truly needs the strictest one does.
"""

import math
from dataclasses import dataclass

from ..encoding import Hidden
from ..metrics.ranked import RankedSystem, ShortTailError
from ..metrics.shapes import Interval
from .bounds import Basis, GroupBound
from .tallies import tally


@dataclass(frozen=True)
class HeldGroup:
    group: str
    fmr: float | None = None  # among these people
    fmr_upper: float | None = None  # on new people. None: it is not covered
    fnmr: float | None = None
    fnmr_interval: Interval | None = None
    basis: Basis | None = None
    more_people: int = 0  # about how many more it needs to be covered
    misfit: bool = False  # its scores fit no model, so it must be counted


@dataclass(frozen=True)
class Recommendation:
    target: float
    threshold: float | None  # None: no group is covered, or every mated pair would be rejected
    set_by: str | None
    fnmr: float | None  # overall
    not_covered: list[str]
    groups: list[HeldGroup]
    cut: Hidden[float]
    typed_threshold: Hidden[str]


def recommend(system: RankedSystem, bounds: list[GroupBound], target: float) -> Recommendation:
    cuts, everyone = {bound.group.name: bound.cut(target) for bound in bounds}, system.everyone
    cut, covers = max(cuts.values(), default=-math.inf), any(b.basis(target) for b in bounds)
    if covers and not system.is_whole and cut < everyone.non_mated[-1]:
        raise ShortTailError
    set_by = max(cuts, key=cuts.__getitem__) if covers else None
    if not covers or (fnmr := everyone.rate("fnmr", cut)) == 1:
        rows = [
            HeldGroup(b.group.name, more_people=b.more_people(target), misfit=b.misfit)
            for b in bounds
        ]
        return Recommendation(target, None, set_by, None, list(cuts), rows, cut, "")
    matches = system.recount(cut) if system.recount else system.counts("fmr", cut)[0].tolist()
    misses = tally(system.groups, "fnmr", cut)
    rows = [
        HeldGroup(
            bound.group.name,
            errors / bound.group.negatives if bound.group.negatives else None,
            bound.upper(target, cut, errors),
            rate,
            interval,
            bound.basis(target),
            bound.more_people(target),
            bound.misfit,
        )
        for bound, errors, rate, interval in zip(
            bounds, matches, misses.rates, misses.intervals(), strict=True
        )
    ]
    threshold, not_covered = system.threshold(cut), [row.group for row in rows if not row.basis]
    typed = system.typed_threshold(cut, threshold)
    return Recommendation(target, threshold, set_by, fnmr, not_covered, rows, cut, typed)
