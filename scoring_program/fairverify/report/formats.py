"""The titles and number formats that every output shares."""

from collections.abc import Sequence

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
    return f"{value:.2%}" if value >= 0.01 or not value else f"{100 * value:.3g}%"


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
