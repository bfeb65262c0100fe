"""The finding, in five sentences at most: who is worse off, than whom, how much, and what to do."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..errors import count, in_series
from ..io.failures import FailedComparisons
from ..io.provenance import Provenance
from ..metrics.shapes import ERROR_OF, ERRORS, ErrorName, Interval, PerError, PerScore, PerSide
from ..stats.finding import Finding, ScoreGap
from ..stats.gaps import Ratio
from ..stats.recommended import Recommendation
from .document import Wording
from .formats import number, p_text, ratio_range, share, times
from .provenance import SETTLE, causes, caveat_text, remarks

UNTESTED = (
    "These scores alone do not show whether the system is fair: even a fair one scores some "
    "bias by chance. Add --details for a test, and for each group's error rates."
)
UNTESTABLE = "Without the people there is no test, so these figures show neither bias nor fairness."
CHECK_SYSTEM = "Check the preprocessing, the detector, the metric, the threshold and the labels."
ERROR_NAMES = PerError(fmr="false matches", fnmr="misses")
_PAIRS = PerSide(positive="same-person pairs", negative="different-people pairs")


def quoted(group: str) -> str:
    return f"\u201c{group}\u201d"


def sentence(*clauses: str) -> str:
    """Of those that are not empty, or nothing."""
    text = "; ".join(filter(None, clauses))
    return text and f"{text[0].upper()}{text[1:]}."


def _p(value: float) -> str:
    text = p_text(value)
    return f"p < {text[1:]}" if text.startswith("<") else f"p = {text}"


def failures_text(failures: FailedComparisons) -> str:
    if not failures.is_own:
        return f"{count(failures.failed, 'pair')} on which {failures.system} failed are left out"
    effect = "count as rejections"
    if failures.treatment == "drop":
        effect = "are left out, which can hide a gap"
    text = f"{count(failures.failed, 'failed comparison')} {effect}"
    groups = sorted((row for row in failures.groups if row.group), key=lambda row: row.rate)
    if len(groups) < 2:
        return text
    most, least = (
        f"{share(row.rate)} in {quoted(str(row.group))}" for row in (groups[-1], groups[0])
    )
    return f"{text} (of the pairs, {most} against {least})"


def _how_many_times(kind: ErrorName, ratio: Ratio) -> str:
    """It follows the group's name."""
    other, sureness = quoted(ratio.against), _p(ratio.p_value)
    rates = f"{share(ratio.rate)} against {share(ratio.against_rate)}"
    what = "two strangers in it are accepted" if kind == "fmr" else "its true matches are rejected"
    if ratio.times is not None:
        interval = f"95% interval {ratio_range(ratio.interval)} times"
        if ratio.interval[1] is None:
            interval = f"at least {times(ratio.interval[0])} times with 95% confidence"
        return (
            f"{what} {times(ratio.times)} times as often as in {other} ({rates}; {interval}, "
            f"{sureness})"
        )
    if ratio.clear:
        return (
            f"{what} at least {times(ratio.interval[0])} times as often as in {other}, which had "
            f"none ({rates}; a 95% bound, {sureness})"
        )
    return f"{what} {share(ratio.rate)} of the time, and never in {other} ({sureness})"


@dataclass(frozen=True)
class Writer:
    finding: Finding
    recommended: Recommendation | None = None
    fmr: float | None = None  # overall, where the groups were compared
    fnmr: float | None = None
    least: int = 0  # a public page names no group with fewer pairs
    bias: PerScore[Interval] | None = None  # the scores' intervals
    accuracy: float | None = None
    provenance: Provenance | None = None
    failed: Sequence[FailedComparisons] = ()

    @property
    def _lead(self) -> ErrorName | None:
        """The kind of error that the claim is about."""
        scores = self.finding.scores
        return self.finding.lead or (ERROR_OF[scores[0].side] if scores else None)

    def _who(self, gap: ScoreGap) -> str:
        return quoted(gap.group) if gap.pairs >= self.least else "one small group"

    def _in_errors(self, kind: ErrorName, ratio: Ratio) -> str:
        how = "is clearly worse off" if self.finding.unproven[kind] else "is worst off"
        return (
            f"{quoted(ratio.group)} {how} for {ERROR_NAMES[kind]}: {_how_many_times(kind, ratio)}"
        )

    def _in_scores(self, gap: ScoreGap) -> str:
        how, way = ("worse", "nearer to") if gap.worse else ("better", "further from")
        conditions = "under like conditions, " if self.finding.has_conditions else ""
        return (
            f"{self._who(gap)} is {how} off than the rest for {ERROR_NAMES[ERROR_OF[gap.side]]}: "
            f"{conditions}its {_PAIRS[gap.side]} score {way} errors ({_p(gap.p_value)})"
        )

    def _claim(self) -> str:
        finding = self.finding
        if finding.lead and (ratio := finding.ratios[finding.lead]):
            return self._in_errors(finding.lead, ratio)
        if finding.scores:
            return self._in_scores(finding.scores[0])
        if not finding.tested:
            return "there are not two groups with people enough to compare, so any gap is hidden"
        return "no gap between groups was shown, which does not show that there is none"

    def claims(self) -> str:
        """The claim and, more briefly, whatever else may be worse, as clauses."""
        finding, parts = self.finding, [self._claim()]
        for kind in (kind for kind in ERRORS if kind != self._lead):
            if (ratio := finding.ratios[kind]) and ratio.clear:
                parts.append(
                    f"{quoted(ratio.group)} has more {ERROR_NAMES[kind]} than "
                    f"{quoted(ratio.against)} ({share(ratio.rate)} against "
                    f"{share(ratio.against_rate)}, {_p(ratio.p_value)})"
                )
            elif harm := self._harm(kind):
                parts.append(
                    f"{self._who(harm)} scores nearer to {ERROR_NAMES[kind]} ({_p(harm.p_value)})"
                )
        return "; ".join(filter(None, [*parts, self._unproven()]))

    def _unproven(self) -> str:
        highest = [
            f"{quoted(top.group)} has the highest rate of {ERROR_NAMES[kind]} ({share(top.rate)})"
            for kind in ERRORS
            if (top := self.finding.unproven[kind])
        ]
        return f"{' and '.join(highest)}, which no test confirms" if highest else ""

    def _harm(self, kind: ErrorName, group: str | None = None) -> ScoreGap | None:
        harms = (gap for gap in self.finding.scores if gap.worse and ERROR_OF[gap.side] == kind)
        return next((gap for gap in harms if group in (None, gap.group)), None)

    def _support(self, kind: ErrorName) -> str:
        """What else is known of the gap that the claim is about."""
        finding, ratio = self.finding, self.finding.ratios[kind]
        if finding.lead and ratio:
            if not finding.has_conditions:
                return ""
            text = "Under like conditions, the two have too few errors for a ratio"
            if ratio.adjusted_times is not None:
                text = f"Under like conditions that ratio is {times(ratio.adjusted_times)}"
            if harm := self._harm(kind, ratio.group):
                return f"{text}, and its scores are clearly worse ({_p(harm.p_value)})."
            return f"{text}, though there its scores as a whole are not clearly worse."
        if not finding.has_errors:
            return ""
        if ratio and ratio.group == finding.scores[0].group:
            return f"At this threshold {_how_many_times(kind, ratio)}, which alone could be chance."
        return "The errors at this threshold do not show it."

    def _any_group(self) -> str:
        return "one of the larger groups" if self.finding.too_small else "one group"

    def _room(self, kind: ErrorName) -> str:
        bound = self.finding.bound[kind]
        return "any number of times" if bound is None else f"up to {times(bound)} times"

    def _other(self, kind: ErrorName) -> str:
        if (ratio := self.finding.ratios[kind]) and ratio.clear:
            return sentence(self._in_errors(kind, ratio))
        if harm := self._harm(kind):
            return sentence(self._in_scores(harm))
        text = f"No group was shown to be worse off for {ERROR_NAMES[kind]}"
        if not self.finding.has_errors:
            return f"{text}."
        if self.finding.bound[kind] is None:
            return f"{text}, but a large gap cannot be ruled out."
        return f"{text}, though {self._any_group()} could have {self._room(kind)} another's."

    def _unsure(self, unproven: str = "") -> str:
        """The groups that may be treated worse than anything here can show, and lesser caveats."""
        finding, parts = self.finding, [unproven]
        if self.least:
            return "Some groups have too few people to be judged." if finding.too_small else ""
        if small := finding.too_small:
            needs = (f"{group.more_people:,} for {quoted(group.group)}" for group in small)
            parts.append(
                "some groups are too small to judge, and need more people: about "
                f"{in_series(needs, len(small))}"
            )
        return sentence(*parts, *map(failures_text, self.failed), remarks(self.provenance))

    def advice(self) -> str:
        point, misses = self.recommended, self.finding.fnmr
        missed = quoted(misses.group) if misses else ""
        match self.finding.advice:
            case "repair":
                return (
                    f"The system misses {share(self.fnmr)} of true matches, so first check its "
                    "preprocessing, its metric, the threshold and the labels."
                )
            case "tighten":
                assert point
                return (
                    f"To cap the harm, use the recommended threshold, {point.typed_threshold}, "
                    f"which takes the overall misses from {share(self.fnmr)} to "
                    f"{share(point.fnmr)}; to narrow the gap itself, see "
                    "`fairverify mitigate --help`."
                )
            case "close":
                typed = point and point.typed_threshold
                use = typed and f"then use the recommended threshold, {typed}"
                return sentence("check the threshold and the metric", use or "")
            case "correct":
                return "To narrow the gap, see `fairverify mitigate --help`, or try another model."
            case "inspect":
                return (
                    f"Check the photos and labels of {missed}; if they are sound, try "
                    "another model."
                )
            case "detect":
                return (
                    f"Most misses of {missed} are of photos with no face or no vector, so "
                    "check those photos, and try another detector."
                )
            case "count":
                return "" if self.least else "Add --details for each group's error rates."
            case "add people":
                return "To know more, test on more people."

    def _no_verdict(self) -> Wording:
        if self.finding.advice == "close":
            headline = f"This threshold accepts {share(self.fmr)} of non-mated pairs."
            why = "So it verifies no one, and there is no verdict on fairness."
            return Wording.of(True, [headline, why, self.advice()])
        cause, signs = causes(self.provenance), []
        if self.fnmr is not None:
            signs.append(f"at this threshold it rejects {share(self.fnmr)} of true matches")
        if self.accuracy is not None:
            signs.append(f"its AUC is {number(self.accuracy, 3)}")
        sentences = [
            f"This system hardly works: {', and '.join(signs)}.",
            "So there is no verdict on its fairness: groups that all fail look alike.",
            f"The likely cause is that {cause}. {SETTLE}" if cause else CHECK_SYSTEM,
            sentence(remarks(self.provenance)),
        ]
        return Wording.of(True, sentences)

    def wording(self) -> Wording:
        finding, middle = self.finding, []
        if not finding.works:
            return self._no_verdict()
        if caveat := caveat_text(self.provenance):
            repair = self.advice() if finding.advice == "repair" else ""
            return Wording.of(True, [caveat, sentence(self.claims()), self._unsure(), repair])
        if kind := self._lead:
            middle = [self._support(kind), self._other("fnmr" if kind == "fmr" else "fmr")]
        elif finding.tested and finding.has_errors:
            middle = [
                f"{self._any_group().capitalize()} could still have {self._room('fmr')} another's "
                f"false matches, and {self._room('fnmr')} another's misses."
            ]
        elif finding.tested and self.bias:
            middle = [
                f"The bias could be as large as {number(self.bias.bias_positive.high)} on positive "
                f"pairs, and {number(self.bias.bias_negative.high)} on negative ones."
            ]
        closing = self._unsure(self._unproven()), self.advice()
        return Wording.of(bool(finding.found), [sentence(self._claim()), *middle, *closing])
