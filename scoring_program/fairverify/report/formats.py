"""The titles and number formats that every output shares."""

from collections.abc import Callable
from decimal import Decimal

from ..results.common import Interval, PerScore
from .table import Noted

TITLES = PerScore("Accuracy (AUC-ROC)", "Bias (positive pairs)", "Bias (negative pairs)")


def number(value: float | None, digits: int = 6) -> str:
    return "undefined" if value is None else f"{value:.{digits}f}"


def percent(value: float | None) -> str:
    if value is None:
        return "undefined"
    if value >= 0.01 or not value:
        return f"{value:.2%}"
    three_digits = Decimal(f"{100 * value:.3g}")
    return f"{three_digits:f}%"


def span(interval: Interval | None, digits: int = 6) -> str:
    return " to ".join(number(end, digits) for end in interval) if interval else ""


def p_text(value: float | None) -> str:
    return "<0.001" if value is not None and value < 0.001 else number(value, 3)


def times(value: float | None) -> str:
    """A ratio, to the two digits that it deserves."""
    if value is None:
        return "undefined"
    return f"{value:,.0f}" if value >= 10 else f"{round(value, 3):.2g}"


def with_range(
    value: float | None, interval: Interval | None, form: Callable[[float | None], str] = times
) -> Noted:
    return Noted(form(value), " to ".join(map(form, interval or ())))


def loss(auc: float | None) -> str:
    """1 - AUC, which tells good systems apart where their AUCs all read 0.9999."""
    if auc is None:
        return "undefined"
    two_digits = float(f"{100 * (1 - auc):.2g}")
    return f"{two_digits:.10f}".rstrip("0").rstrip(".") + "%"


def points(value: float | None, digits: int = 2) -> str:
    """A share as a percentage, without the sign."""
    return number(None if value is None else 100 * value, digits)
