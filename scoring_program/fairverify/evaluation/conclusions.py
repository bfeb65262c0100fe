"""What people act on in a study, set beside the same from another reading of its labels."""

from collections.abc import Mapping
from typing import TypeAlias

import numpy as np

from ..metrics.sweep.every_pair import EveryPair
from ..report.finding import quoted
from ..report.formats import share
from ..stats.finding import Finding
from ..stats.recommended import Recommendation
from .study import Study

Clauses: TypeAlias = list[tuple[str, str]]  # each conclusion, as one study and another have it
_SURER = 3  # times, in a p-value
_DEARER, _DEARER_BY = 1.25, 0.005  # in FNMR: two thresholds this far apart are two answers


def _choice(studied: Study) -> str:
    if studied.changes:
        return f"{'no' if studied.regressions == 0 else 'a'} regression is shown"
    if not (choice := studied.choice):
        return ""
    return f"{choice.best} is best" + ", but not clearly" * bool(choice.rivals)


def _claim(finding: Finding) -> tuple[str, str]:
    """Whom it is about, and its words."""
    if ratio := finding.lead and finding.ratios[finding.lead]:
        return ratio.group, f"{quoted(ratio.group)} is worse off"
    if top := next(iter(finding.scores), None):
        return top.group, f"{quoted(top.group)} is {'worse' if top.worse else 'better'} off"
    return "", "no gap is shown" if finding.works else "there is no verdict"


def gap_claims(first: Finding, second: Finding) -> tuple[str, str]:
    """Any change can tip a test that is on its edge, so a gap comes or goes only with evidence."""
    groups, claims = zip(_claim(first), _claim(second), strict=True)
    low, high = sorted(one.least_p_value(groups[0] or groups[1]) for one in (first, second))
    both_blame = all(claim.endswith("worse off") for claim in claims)
    return claims[0], claims[both_blame or first.works != second.works or high > _SURER * low]


def _threshold(row: Recommendation) -> str:
    text = f"{row.typed_threshold}, which rejects {share(row.fnmr)} of mated pairs"
    text = text if row.typed_threshold else "unknown"
    return f"the threshold for an FMR of {share(row.target)} is {text}"


def conclusions(one: Study, other: Study, swept: Mapping[str, EveryPair]) -> Clauses:
    """Those about the best system come first. Thresholds are listed only where they differ."""
    clauses, best = [(_choice(one), _choice(other))], other.choice and other.choice.best
    systems = zip(one.systems, other.systems, strict=True)
    for first, second in sorted(systems, key=lambda both: both[0].name != best):
        said, everyone = [gap_claims(first.gaps, second.gaps)], swept[first.name].everyone
        for a, b in zip(first.recommended, second.recommended, strict=True):
            cuts = (np.inf if row.threshold is None else row.cut for row in (a, b))
            low, high = sorted(everyone.rate("fnmr", cut) or 0 for cut in cuts)
            if high > max(_DEARER * low, low + _DEARER_BY):
                said.append((_threshold(a), _threshold(b)))
                break
        whose = f"with {first.name} " * (len(swept) > 1)
        clauses += [(whose + a, whose + b) for a, b in said]
    return [both for both in clauses if any(both)]
