"""Results as pandas DataFrames."""

import pandas as pd

from ..metrics.cells import Side
from ..metrics.scores import Measurement
from ..metrics.shapes import ERRORS, Interval
from ..report.table import Row
from ..stats.error_rates import SharedGroupRates
from .results import Assessment


def cells(measured: Measurement) -> pd.DataFrame:
    design = measured.design

    def of_side(side: Side) -> pd.DataFrame:
        own = side.cells
        columns = {
            "side": own.name,
            "group": [design.group_names[code] for code in own.groups[own.group]],
            "stratum": [design.stratum_names[code] for code in own.stratum],
            "pairs": own.size,
            "auc": side.auc,
            "complete": own.complete,
            "discrimination": side.shortfall,
        }
        return pd.DataFrame(columns)

    return pd.concat(map(of_side, measured.sides), ignore_index=True)


def ends(name: str, interval: Interval | None) -> Row:
    low, high = interval or (None, None)
    return {f"{name}_low": low, f"{name}_high": high}


def rate_columns(group: SharedGroupRates) -> Row:
    """One group's errors at the shared threshold, with conditions ignored."""
    row: Row = {"group": group.group, "accuracy": group.accuracy}
    for kind in ERRORS:
        own = group.errors[kind]
        row |= {kind: own.rate, **ends(kind, own.interval)}
        row |= {f"{kind}_errors": own.errors, f"{kind}_pairs": own.pairs}
        row |= {f"{kind}_ratio": own.ratio, **ends(f"{kind}_ratio", own.ratio_interval)}
    return row


def error_rates(found: Assessment) -> pd.DataFrame:
    """What is undefined is NaN, so that every column is one of numbers."""
    rows = []
    for group in found.rates.groups if found.rates else ():
        row = rate_columns(group)
        for kind in ERRORS:
            own = group.errors[kind]
            row[f"{kind}_adjusted_ratio"] = own.adjusted_ratio
            row |= ends(f"{kind}_adjusted_ratio", own.adjusted_ratio_interval)
            row[f"{kind}_p_value"] = own.test.p_value if own.test else None
        rows.append(row)
    frame = pd.DataFrame(rows).set_index("group").apply(pd.to_numeric)
    threshold = found.rates.shared_threshold.threshold if found.rates else None
    return frame.assign(threshold=float("inf") if threshold is None else threshold)
