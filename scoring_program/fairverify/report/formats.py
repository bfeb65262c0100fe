"""The titles and number formats that every output shares."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

TITLES = {
    "accuracy": "Accuracy (AUC-ROC)",
    "bias_positive": "Bias (positive pairs)",
    "bias_negative": "Bias (negative pairs)",
}
# key: (title, value when all groups have the same rates)
SUMMARIES = {
    "fdr": ("Fairness discrepancy rate (FDR)", "1"),
    "inequity_rate": ("Inequity rate", "1"),
    "garbe": ("GARBE", "0"),
    "max_geomean_fmr": ("FMR, max over geometric mean", "1"),
    "max_geomean_fnmr": ("FNMR, max over geometric mean", "1"),
}


def number(value: float | None, digits: int = 6) -> str:
    return "undefined" if value is None else f"{value:.{digits}f}"


def percent(value: float | None) -> str:
    if value is None:
        return "undefined"
    return f"{value:.2%}" if value >= 0.01 or not value else f"{Decimal(f'{100 * value:.3g}'):f}%"


def span(interval: Sequence[float] | None, digits: int = 6) -> str:
    return " to ".join(number(end, digits) for end in interval) if interval else ""


def p_text(value: float | None) -> str:
    return "<0.001" if value is not None and value < 0.001 else number(value, 3)


def times(value: float | None) -> str:
    """A ratio, to the two digits that it deserves."""
    if value is None:
        return "undefined"
    return f"{value:,.0f}" if value >= 10 else f"{round(value, 3):.2g}"


def with_range(value: float | None, interval: Sequence[float] | None) -> str:
    return f"{times(value)} ({' to '.join(map(times, interval))})" if interval else times(value)


def loss(auc: float | None) -> str:
    """1 - AUC, which tells good systems apart where their AUCs all read 0.9999."""
    return (
        "undefined"
        if auc is None
        else f"{float(f'{100 * (1 - auc):.2g}'):.10f}".rstrip("0").rstrip(".") + "%"
    )


def points(value: float | None, digits: int = 2) -> str:
    """A share as a percentage, without the sign."""
    return number(None if value is None else 100 * value, digits)


def spread_rows(found: dict[str, Any]) -> list[list[str]]:
    return [
        ["STD between groups, in points (over n)", points(found["std"], 4)],
        ["STD between groups, in points (over n - 1)", points(found["sample_std"], 4)],
        ["Skewed error ratio (SER)", number(found["ser"], 4)],
    ]


def fold_table(folds: dict[str, Any]) -> tuple[list[str], list[list[str]]]:
    def cell(row: dict[str, Any]) -> str:
        return (
            f"{points(row['accuracy'])} \u00b1 {points(row['deviation'])}" if row["folds"] else ""
        )

    rows = [["All pairs", cell(folds)]]
    if len(folds["groups"]) > 1:
        rows += [[group["group"], cell(group)] for group in folds["groups"]] + spread_rows(folds)
    return [f"Over {folds['folds']} folds", "Right decisions, %"], rows
