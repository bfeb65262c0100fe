"""From the tests to a conclusion for each side: is there a gap, and which group is named?"""

from dataclasses import dataclass

from ..results.assessment import Assessment, GroupTest, Uncertainty
from ..results.common import BIAS_OF, ERROR_OF, SIDES, Interval, SideName
from ..results.finding import (
    AgainstBest,
    Conclusion,
    Finding,
    GapInErrors,
    GapInScores,
    Named,
    NoGapShown,
    TooFewPeople,
    UnadjustedGap,
)
from ..results.rates import GroupErrors
from .disparity import is_clear

_NO_BOUND = 1000  # times
_LEAST_SHOWN_P = 1e-3


@dataclass(frozen=True)
class _Ratio:
    """A group's rate over all groups', with or without adjustment for conditions."""

    group: Named
    value: float
    interval: Interval
    p_value: float | None

    @property
    def is_clearly_high(self) -> bool:
        return self.value > 1 and is_clear(self.p_value)


@dataclass(frozen=True)
class _Tested:
    group: Named
    test: GroupTest
    p_value: float


def _surest(ratios: list[_Ratio]) -> _Ratio:
    """The group whose ratio is most surely high. The highest may be a small group's luck."""

    def sureness(ratio: _Ratio) -> tuple[bool, bool, float, float]:
        is_sure = ratio.interval.low > 1 or is_clear(ratio.p_value)
        return ratio.value > 1, is_sure, ratio.interval.low, ratio.value

    return max(ratios, key=sureness)


def _if_weaker(own: float | None, overall: float) -> float | None:
    """The overall p-value may come from another group, one that is better off."""
    return own if own is not None and own > max(2 * overall, _LEAST_SHOWN_P) else None


class _Side:
    def __init__(self, found: Assessment, uncertainty: Uncertainty, side: SideName) -> None:
        self.side, self.kind, self.rates = side, ERROR_OF[side], found.rates
        self.p_value = uncertainty.p_value[side]
        self.largest_bias = uncertainty.intervals[BIAS_OF[side]].high
        self.everyone = [group.group for own in found.sides.values() for group in own.groups]
        self.tested = [
            _Tested(Named(group.group, group.pairs), group.test, group.test.p_value)
            for group in found.sides[side].groups
            if group.test and group.test.p_value is not None
        ]
        self.errors: dict[str, GroupErrors] = {
            row.group: row.errors[self.kind]
            for row in (self.rates.groups if self.rates else ())
            if row.errors[self.kind].pairs
        }
        self.errors_p_value = self.rates.p_value[self.kind] if self.rates else None

    def ratios(self, adjusted: bool) -> list[_Ratio]:
        found = []
        for name, row in self.errors.items():
            value = row.adjusted_ratio if adjusted else row.ratio
            interval = row.adjusted_ratio_interval if adjusted else row.ratio_interval
            if value is not None and interval and row.test:
                p_value = row.test.p_value if adjusted else row.test.unadjusted_p_value
                found.append(_Ratio(Named(name, row.pairs), value, interval, p_value))
        return found

    def against_best(self, name: str) -> AgainstBest:
        """Of equal rates, the best is the one that rests on the most pairs."""
        best, row = min(self.errors.items(), key=lambda item: (item[1].rate, -item[1].pairs))
        return AgainstBest(name, self.errors[name], best, row)

    def in_errors(self, p_value: float, scores_p_value: float) -> GapInErrors:
        ratios = self.ratios(adjusted=True)
        worst = _surest(ratios)
        return GapInErrors(
            p_value=p_value,
            rate=self.against_best(worst.group.group),
            is_sure=worst.interval.low > 1 or worst.is_clearly_high,
            own_p_value=_if_weaker(worst.p_value, p_value),
            also=[own.group for own in ratios if own.is_clearly_high and own is not worst],
            scores_differ=is_clear(scores_p_value),
            scores_p_value=scores_p_value,
        )

    def in_scores(self, p_value: float) -> GapInScores:
        clear = [own for own in self.tested if is_clear(own.p_value)]
        clear.sort(key=lambda own: own.p_value)
        harmed = [own for own in clear if own.test.worse]
        named = (harmed or clear)[0]
        is_shifted = (named.test.shift > 0) == named.test.worse
        return GapInScores(
            p_value=p_value,
            group=named.group,
            is_worse=named.test.worse,
            own_p_value=_if_weaker(named.p_value, p_value),
            shift=abs(named.test.shift) if is_shifted else None,
            also=[own.group for own in harmed[1:]],
            rate=self.against_best(named.group.group) if self.rates else None,
            errors_p_value=self.errors_p_value,
        )

    def no_gap(self, p_value: float) -> NoGapShown:
        """It says how large a gap the evidence leaves room for."""
        if not self.rates:
            return NoGapShown(p_value, self.largest_bias, None, None, None)
        unadjusted, raw_p_value = None, self.rates.unadjusted_p_value[self.kind]
        if is_clear(raw_p_value):
            worst = _surest(self.ratios(adjusted=False))
            unadjusted = UnadjustedGap(raw_p_value, self.against_best(worst.group.group))
        bound = self.rates.ratio_bound[self.kind]
        return NoGapShown(
            p_value=p_value,
            largest_bias=self.largest_bias,
            errors=sum(row.errors for row in self.errors.values()),
            largest_ratio=bound if bound is not None and bound < _NO_BOUND else None,
            unadjusted=unadjusted,
        )

    def conclusion(self, p_value: float) -> Conclusion:
        if is_clear(self.errors_p_value):
            return self.in_errors(self.errors_p_value, p_value)
        return self.in_scores(p_value) if is_clear(p_value) else self.no_gap(p_value)

    def finding(self) -> Finding:
        if self.p_value is None:
            return Finding(self.side, TooFewPeople(), {})
        # A group that is too small to test must not vanish from the finding.
        tested = {own.group.group for own in self.tested}
        untested = {name: self.errors.get(name) for name in self.everyone if name not in tested}
        return Finding(self.side, self.conclusion(self.p_value), untested)


def findings(found: Assessment) -> tuple[Finding, ...]:
    """A gap comes first and, of two alike, that in false matches. Without tests there are none."""
    if found.uncertainty is None:
        return ()
    both = [_Side(found, found.uncertainty, side).finding() for side in reversed(SIDES)]
    return tuple(sorted(both, key=lambda finding: not finding.is_gap))
