"""The titles and number formats that every output shares."""

from collections.abc import Callable
from decimal import Decimal

from ..metrics.shapes import Interval, PerScore
from .document import Noted

TITLES = PerScore("Accuracy (AUC-ROC)", "Bias (positive pairs)", "Bias (negative pairs)")
INTERVAL = "95% interval"
_NEXT_TO_NOTHING = 1e-3


def number(value: float | None, digits: int = 6) -> str:
    return "undefined" if value is None else f"{value:.{digits}f}"


def significant(value: float, digits: int = 3) -> str:
    """With no exponent, however small it is."""
    return f"{Decimal(f'{value:z.{digits}g}'):f}"


def share(value: float | None) -> str:
    """A rate to three digits, which is all that a reader can use."""
    return "undefined" if value is None else f"{significant(100 * value)}%"


def percent(value: float | None) -> str:
    """As papers print it: with two decimals, unless it is under 1%."""
    return f"{value:.2%}" if value and value >= 0.01 else share(value)


def span(interval: Interval | None, digits: int = 6) -> str:
    return " to ".join(number(end, digits) for end in interval) if interval else ""


def p_text(value: float | None) -> str:
    return "<0.001" if value is not None and value < 0.001 else number(value, 3)


def times(value: float | None) -> str:
    """A ratio, to the two digits that it deserves."""
    if value is None:
        return "undefined"
    if 0.95 < value < 1.05 and value != 1:  # or an interval that excludes 1 would seem to hold it
        return f"{value:.2f}"
    return f"{value:,.0f}" if value >= 10 else f"{round(value, 3):.2g}"


def span_of(interval: Interval | None, form: Callable[[float | None], str]) -> str:
    """A lower end that is next to nothing beside the upper one is 0."""
    if not interval:
        return ""
    low = 0.0 if 0 < interval.low < interval.high * _NEXT_TO_NOTHING else interval.low
    return f"{form(low)} to {form(interval.high)}"


def with_range(
    value: float | None, interval: Interval | None, form: Callable[[float | None], str] = times
) -> Noted:
    return Noted(form(value), span_of(interval, form))


def ratio_range(interval: tuple[float, float | None]) -> str:
    low, high = interval
    return f"{times(low)} or more" if high is None else f"{times(low)} to {times(high)}"
