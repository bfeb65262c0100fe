"""What people act on in a study, set beside the same from another reading of its labels."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from ..metrics.shapes import ERROR_OF, ERRORS, ErrorName
from ..metrics.sweep.every_pair import EveryPair
from ..report.finding import ERROR_NAMES, quoted
from ..report.formats import share
from ..stats.finding import Finding
from ..stats.recommended import Recommendation
from .study import Study

Clauses: TypeAlias = list[tuple[str, str]]  # each conclusion, as one study and another have it
_EDGE, _WEAKER = (0.025, 0.1), 3  # p-values near 0.05, and how many times one must grow
_VERDICT = "the system hardly works", "the system works"
_DEARER, _DEARER_BY = 0.25, 0.005  # in FNMR: two thresholds this far apart are two answers


def _choice(studied: Study) -> str:
    if studied.changes:
        counts = {None: "regressions cannot be counted", 0: "no regression is shown"}
        return counts.get(studied.regressions, "a regression is shown")
    if not (choice := studied.choice):
        return ""
    return f"{choice.best} is best" + ", but not clearly" * bool(choice.rivals)


@dataclass(frozen=True)
class _Gap:
    group: str  # blank if none is shown
    worse: bool
    words: str = field(compare=False)

    @classmethod
    def of(cls, finding: Finding, kind: ErrorName) -> "_Gap":
        errors = ERROR_NAMES[kind]
        if (ratio := finding.ratios[kind]) and ratio.clear:
            return cls(ratio.group, True, f"{quoted(ratio.group)} is worse off for {errors}")
        for gap in (gap for gap in finding.scores if ERROR_OF[gap.side] == kind):
            way = "nearer to" if gap.worse else "further from"
            return cls(gap.group, gap.worse, f"{quoted(gap.group)} scores {way} {errors}")
        return cls("", False, f"no gap in {errors} is shown")


def gap_claims(first: Finding, second: Finding) -> Iterator[tuple[str, str]]:
    """Any change can tip a test that is on its edge, so a gap comes or goes only with evidence."""
    if first.works != second.works:
        yield _VERDICT[first.works], _VERDICT[second.works]
    for kind in ERRORS:
        a, b = _Gap.of(first, kind), _Gap.of(second, kind)
        before, after = (one.least_p_value(kind, a.group, a.worse) for one in (first, second))
        goes = a.group and (a.group == b.group or after > min(_EDGE[1], _WEAKER * before))
        comes = (b.worse or not a.group) and second.least_p_value(kind, b.group, b.worse) < _EDGE[0]
        if a.group and a == b:
            yield a.words, a.words
        elif goes or comes or (a.worse and b.worse):
            yield a.words, b.words


def _threshold(row: Recommendation) -> str:
    text = f"{row.typed_threshold}, which rejects {share(row.fnmr)} of mated pairs"
    text = text if row.typed_threshold else "unknown"
    return f"the threshold for an FMR of {share(row.target)} is {text}"


def conclusions(one: Study, other: Study, swept: Mapping[str, EveryPair]) -> Clauses:
    """Those about the best system come first. Thresholds are listed only where they differ."""
    clauses, best = [(_choice(one), _choice(other))], other.choice and other.choice.best
    systems = zip(one.systems, other.systems, strict=True)
    for first, second in sorted(systems, key=lambda both: both[0].name != best):
        said, everyone = [*gap_claims(first.gaps, second.gaps)], swept[first.name].everyone
        for a, b in zip(first.recommended, second.recommended, strict=True):
            cuts = (np.inf if row.threshold is None else row.cut for row in (a, b))
            low, high = sorted(everyone.rate("fnmr", cut) or 0 for cut in cuts)
            if high - low > max(_DEARER * low, _DEARER_BY):
                said.append((_threshold(a), _threshold(b)))
                break
        whose = f"with {first.name} " * (len(swept) > 1)
        clauses += [(whose + a, whose + b) for a, b in said]
    return [both for both in clauses if any(both)]
