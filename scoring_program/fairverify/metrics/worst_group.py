"""The worst-group FNMR: one number for accuracy and fairness together.

The *every-group threshold* is the loosest at which each group's own FMR is at most the target.
It is counted on these pairs, with no margin, so it serves to compare systems and not to deploy one.
The worst-group FNMR is the highest group's FNMR there. Both kinds of error are thus on one scale,
and, unlike a gap, it does not fall when the better-served groups are served worse.
"""

from collections.abc import Sequence
from typing import NamedTuple

from .ranked import RankedPairs


class WorstGroup(NamedTuple):
    fnmr: float
    group: str | None  # None: no group has a false non-match
    cut: float  # of the every-group threshold
    set_by: str  # the group whose false matches set it


def worst_group(groups: Sequence[RankedPairs], fmr: float) -> WorstGroup:
    binding = max(groups, key=lambda group: group.cut(fmr))
    cut = binding.cut(fmr)
    rates = [group.rate("fnmr", cut) or 0.0 for group in groups]
    worst = groups[rates.index(max(rates))].name if any(rates) else None
    return WorstGroup(max(rates), worst, cut, binding.name)
