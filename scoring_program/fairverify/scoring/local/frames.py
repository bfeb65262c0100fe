"""A submission's figures with all their digits, for DataFrames and for a paper's CSVs."""

import pandas as pd

from ...encoding import to_json
from ...metrics.cells import Side
from ...metrics.scores import Measurement
from ...metrics.shapes import ERRORS, SCORES, Interval, PerScore
from ...report.document import Row
from ..rates import OperatingGroupRates
from ..results import Assessment, System


def cells(measured: Measurement) -> pd.DataFrame:
    design = measured.design

    def of_side(side: Side) -> pd.DataFrame:
        columns = {
            "side": side.cells.name,
            "group": [design.group_names[code] for code in side.cells.groups[side.cells.group]],
            "stratum": [design.stratum_names[code] for code in side.cells.stratum],
            "pairs": side.cells.size,
            "auc": side.auc,
            "complete": side.cells.complete,
            "discrimination": side.shortfall,
        }
        return pd.DataFrame(columns)

    return pd.concat(map(of_side, measured.sides), ignore_index=True)


def estimate(name: str, value: float | None, interval: Interval | None) -> Row:
    low, high = interval or (None, None)
    return {name: value, f"{name}_low": low, f"{name}_high": high}


def score_columns(scores: PerScore[float | None], intervals: PerScore[Interval] | None) -> Row:
    each = (estimate(key, scores[key], intervals[key] if intervals else None) for key in SCORES)
    return {column: value for part in each for column, value in part.items()}


def _rate_columns(group: OperatingGroupRates) -> Row:
    """One group's errors at the shared threshold, with conditions ignored."""
    row: Row = {"group": group.group, "accuracy": group.accuracy}
    for kind in ERRORS:
        errors = group.errors[kind]
        row |= estimate(kind, errors.rate, errors.interval)
        row |= {f"{kind}_errors": errors.errors, f"{kind}_pairs": errors.pairs}
        row |= estimate(f"{kind}_ratio", errors.ratio, errors.ratio_interval)
    return row


def error_rates(assessment: Assessment) -> pd.DataFrame:
    """What is undefined is NaN, so that every column is one of numbers."""
    assert assessment.rates
    rows = []
    for group in assessment.rates.groups:
        row = _rate_columns(group)
        for kind in ERRORS:
            errors = group.errors[kind]
            adjusted = errors.adjusted_ratio, errors.adjusted_ratio_interval
            row |= estimate(f"{kind}_adjusted_ratio", *adjusted)
            row[f"{kind}_p_value"] = errors.p_value
        rows.append(row)
    frame = pd.DataFrame(rows).set_index("group").apply(pd.to_numeric)
    threshold = assessment.rates.shared_threshold.threshold
    return frame.assign(threshold=float("inf") if threshold is None else threshold)


def system_row(system: System) -> Row:
    assessment, rates = system.assessment, system.rates
    intervals = assessment.uncertainty.intervals if assessment.uncertainty else None
    row: Row = {"system": system.name, **score_columns(assessment.scores, intervals)}
    row |= {"eer": rates.eer} | to_json(rates.summaries) | to_json(rates.spread)
    row |= {f"p_{kind}": rates.p_value[kind] for kind in ERRORS}
    shared = rates.shared_threshold
    row |= {"shared_threshold": shared.threshold, "shared_fmr": shared.fmr}
    if point := assessment.every_group:
        row |= {"worst_fnmr": point.worst_fnmr, "worst_fnmr_target": point.target}
        row |= estimate("worst_fnmr", point.worst_fnmr, point.worst_fnmr_interval)
    if folds := assessment.folds:
        of_folds = to_json(folds.overall) | to_json(folds.spread)
        row |= {f"folds_{key}": value for key, value in of_folds.items()}
    return row


def group_rows(system: System) -> list[Row]:
    dealt, rows = system.assessment.folds, []
    by_fold = {row.group: row.folds for row in dealt.groups} if dealt else {}
    for group in system.rates.groups:
        row: Row = {"system": system.name, **_rate_columns(group)}
        if folds := by_fold.get(group.group):
            row |= {"folds_accuracy": folds.accuracy, "folds_deviation": folds.deviation}
        rows.append(row)
    return rows
