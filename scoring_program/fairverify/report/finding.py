"""The finding, in sentences: who is worse off, in what way, how many times, and how sure."""

from dataclasses import dataclass
from typing import assert_never

from ..errors import first_few
from ..results.common import PerSide, SideName
from ..results.finding import (
    AgainstBest,
    Finding,
    GapInErrors,
    GapInScores,
    Named,
    NoGapShown,
    TooFewPeople,
)
from ..results.rates import GroupErrors, OperatingPoint
from .formats import number, p_text, percent, times

UNTESTED = (
    "These scores alone do not show whether the system is fair: even a fair one scores some "
    "bias by chance. Add --details for a test, and for each group's error rates."
)
UNTESTABLE = "Without the people there is no test, so these figures show neither bias nor fairness."
_ERRORS = PerSide(positive="false non-matches", negative="false matches")
_MEANING = PerSide(positive="true matches rejected", negative="strangers accepted")
_PAIRS = PerSide(positive="same-person pairs", negative="different-people pairs")


@dataclass(frozen=True)
class Wording:
    gap: bool
    headline: str
    detail: str


def threshold_text(shared: OperatingPoint) -> str:
    where = "above every score" if shared.threshold is None else f"at {shared.threshold:.6g}"
    return (
        f"With the shared threshold {where}, {percent(shared.fmr)} of strangers are accepted "
        f"and {percent(1 - shared.tar)} of true matches are rejected."
    )


def _p(value: float | None) -> str:
    text = p_text(value)
    return f"p < {text[1:]}" if text.startswith("<") else f"p = {text}"


def _own_p(value: float | None) -> str:
    return "" if value is None else f" (for this group, {_p(value)})"


def _quoted(group: str) -> str:
    return f"\u201c{group}\u201d"


@dataclass(frozen=True)
class _Writer:
    side: SideName
    least: int

    @property
    def errors(self) -> str:
        return _ERRORS[self.side]

    def who(self, named: Named) -> str:
        return _quoted(named.group) if named.pairs >= self.least else "one small group"

    def also(self, others: list[Named]) -> str:
        listed = first_few(map(self.who, others), len(others))
        return f" Also worse off: {listed}." if others else ""

    def how_many_times(self, found: AgainstBest) -> str:
        own, best = found.own, found.best
        if own.ratio_interval is None:
            return f"At the shared threshold no group has any {self.errors}."
        low, high = map(times, own.ratio_interval)
        text = (
            f"At the shared threshold its rate of {self.errors} ({_MEANING[self.side]}) is "
            f"{percent(own.rate)}: {times(own.ratio)} times that of all groups together "
            f"(95% interval {low} to {high}"
        )
        if own.adjusted_ratio is not None and times(own.adjusted_ratio) != times(own.ratio):
            text += f"; {times(own.adjusted_ratio)} times under like conditions"
        if found.best_group == found.group:
            return f"{text})."
        if not (own.rate and best.rate):
            return f"{text}). {_quoted(found.best_group)} has none in {best.pairs:,} pairs."
        return (
            f"{text}), and {times(own.rate / best.rate)} times the {percent(best.rate)} of "
            f"{_quoted(found.best_group)}."
        )

    def in_errors(self, gap: GapInErrors) -> tuple[str, str]:
        headline = (
            f"There is a gap in {self.errors} ({_p(gap.p_value)}): {_quoted(gap.rate.group)} "
            f"{'is' if gap.is_sure else 'seems to be'} worse off{_own_p(gap.own_p_value)}."
        )
        scores = "differ too" if gap.scores_differ else "do not differ clearly"
        detail = (
            f"{self.how_many_times(gap.rate)}{self.also(gap.also)} Apart from any threshold, "
            f"the groups' scores {scores} ({_p(gap.scores_p_value)})."
        )
        return headline, detail

    def in_scores(self, gap: GapInScores) -> tuple[str, str]:
        how, way = ("worse", "nearer to") if gap.is_worse else ("better", "further from")
        headline = (
            f"There is a gap in the scores of {_PAIRS[self.side]} ({_p(gap.p_value)}): "
            f"{self.who(gap.group)} is {how} off than the rest{_own_p(gap.own_p_value)}."
        )
        detail = f"Under like conditions, its scores lie {way} {self.errors} than other groups'"
        # A public page gives no figure that one chosen pair could move.
        if not self.least and gap.shift is not None:
            detail += f", by {gap.shift:.2f} standard deviations on average"
        detail += f".{self.also(gap.also)}"
        if gap.rate:
            detail += (
                f" {self.how_many_times(gap.rate)} These errors alone do not show the gap "
                f"({_p(gap.errors_p_value)})."
            )
        return headline, detail

    def hidden(self, found: NoGapShown) -> str:
        if found.errors is None:
            return f"the bias could be as large as {number(found.largest_bias)}."
        if found.largest_ratio is not None:
            return (
                "at the shared threshold, a group could still have up to "
                f"{times(found.largest_ratio)} times the other groups' rate."
            )
        return (
            f"the {self.errors} at the shared threshold ({found.errors:,}) are too few, or from "
            "too few people, to rule out a gap of any size."
        )

    def no_gap(self, found: NoGapShown) -> tuple[str, str]:
        headline = (
            f"Under like conditions, no gap in {self.errors} was shown ({_p(found.p_value)})."
        )
        detail = f"That does not show fairness: {self.hidden(found)}"
        if raw := found.unadjusted:
            detail += (
                f" With conditions ignored there is a gap ({_p(raw.p_value)}), and "
                f"{_quoted(raw.rate.group)} meets it in use. {self.how_many_times(raw.rate)}"
            )
        return headline, detail

    def untested(self, groups: dict[str, GroupErrors | None]) -> str:
        if not groups:
            return ""
        if self.least:
            return " Some groups have too few people to be tested."
        names = (
            _quoted(name) + (f" ({own.errors:,} errors in {own.pairs:,} pairs)" if own else "")
            for name, own in groups.items()
        )
        return f" Not tested, for too few people: {first_few(names, len(groups))}."


def in_words(finding: Finding, least: int = 0) -> Wording:
    """Groups with fewer than `least` pairs are not named."""
    writer = _Writer(finding.side, least)
    match conclusion := finding.conclusion:
        case GapInErrors():
            headline, detail = writer.in_errors(conclusion)
        case GapInScores():
            headline, detail = writer.in_scores(conclusion)
        case NoGapShown():
            headline, detail = writer.no_gap(conclusion)
        case TooFewPeople():
            headline = f"There are too few people to judge {writer.errors} by group."
            detail = "A gap of any size could be hidden."
        case _:
            assert_never(conclusion)
    return Wording(finding.is_gap, headline + writer.untested(finding.untested), detail)
