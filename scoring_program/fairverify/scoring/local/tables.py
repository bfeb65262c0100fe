"""The tables that only the full report has."""

from collections.abc import Sequence

from ...metrics.folds import Spread
from ...metrics.shapes import BIAS_OF, SCORES, ErrorName, SideName
from ...report.document import Cell, Noted, Table
from ...report.formats import INTERVAL, TITLES, number, p_text, percent, span, with_range
from ..breakdown import Breakdown
from ..folds import FoldAccuracy, Folds
from ..rates import GroupRates, Rates
from ..results import Assessment
from ..sections import SIDE_TITLES, loss


def points(value: float | None, digits: int = 2) -> str:
    """A share as a percentage, without the sign."""
    return number(None if value is None else 100 * value, digits)


def scores_table(assessment: Assessment, brief: bool = False) -> Table:
    """A `brief` one leaves the tests to the finding beside it."""
    header = ["", "Score"]
    rows = {key: [TITLES[key], number(assessment.scores[key], 10)] for key in SCORES}
    if tests := assessment.uncertainty:
        header.append(INTERVAL)
        for key, row in rows.items():
            row.append(span(tests.intervals[key]))
    if tests and not brief:
        header += ["Noise floor", "p"]
        for side, key in BIAS_OF.items():
            rows[key] += [number(tests.noise_floor[side]), p_text(tests.p_value[side])]
        rows["accuracy"] += ["", ""]
    if bar := assessment.baseline:
        header += ["Baseline", ""]
        for key, row in rows.items():
            row += [number(bar.scores[key], 10), "better" if bar.beaten[key] else "not better"]
    return Table(header, list(rows.values()), name="scores")


def rate_table(groups: Sequence[GroupRates], kind: ErrorName, has_conditions: bool) -> Table:
    by_group = [(group.group, group.errors[kind]) for group in groups]
    rows: list[list[Cell]] = [
        [
            Noted(group, f"{errors.errors:,} of {errors.pairs:,}"),
            with_range(errors.rate, errors.interval, percent),
            with_range(errors.ratio, errors.ratio_interval),
            *[with_range(errors.adjusted_ratio, errors.adjusted_ratio_interval)] * has_conditions,
            p_text(errors.p_value),
        ]
        for group, errors in by_group
    ]
    rate = Noted(kind.upper(), INTERVAL * any(errors.interval for _, errors in by_group))
    ratios = ["Times all", *["Adjusted"] * has_conditions]
    return Table([Noted("Group", "errors"), rate, *ratios, "p"], rows, name=kind)


def sweep_table(rates: Rates, kind: ErrorName) -> Table:
    steps = [f"At FMR {percent(step.point.fmr)}" for step in rates.by_threshold]
    rows: list[list[Cell]] = []
    for groups in zip(*(step.groups for step in rates.by_threshold), strict=True):
        at_each = (group.errors[kind] for group in groups)
        rows.append([groups[0].group, *(with_range(at.ratio, at.ratio_interval) for at in at_each)])
    return Table([f"{kind.upper()}, times all groups'", *steps], rows, name=f"{kind}-thresholds")


def overall_table(rates: Rates) -> Table:
    rows = [["Equal error rate (EER)", percent(rates.eer)]]
    for point in rates.tar_at_fmr:
        title = f"True matches accepted (TAR) at FMR {percent(point.target)}"
        rows.append([title, "too few pairs" if point.tar is None else percent(point.tar)])
    return Table(["All pairs", "Rate"], rows, name="overall")


def summary_table(rates: Rates) -> Table:
    summaries = rates.summaries
    rows = [
        ["Fairness discrepancy rate (FDR)", number(summaries.fdr, 4), "1"],
        ["Inequity rate", number(summaries.inequity_rate, 4), "1"],
        ["GARBE", number(summaries.garbe, 4), "0"],
        ["FMR, max over geometric mean", number(summaries.max_geomean_fmr, 4), "1"],
        ["FNMR, max over geometric mean", number(summaries.max_geomean_fnmr, 4), "1"],
    ]
    return Table(["Summary of the groups' rates", "Value", "If equal"], rows, name="summaries")


def _spread_rows(spread: Spread) -> list[list[str]]:
    return [
        ["STD between groups, in points (over n)", points(spread.std, 4)],
        ["STD between groups, in points (over n - 1)", points(spread.sample_std, 4)],
        ["Skewed error ratio (SER)", number(spread.ser, 4)],
    ]


def decisions_table(rates: Rates) -> Table:
    rows = [[group.group, points(group.accuracy, 3)] for group in rates.groups]
    header = ["At the shared threshold", "Right decisions, %"]
    return Table(header, rows + _spread_rows(rates.spread), name="decisions")


def over_folds(accuracy: FoldAccuracy) -> str:
    if not accuracy.folds:
        return "undefined"
    return f"{points(accuracy.accuracy)} \u00b1 {points(accuracy.deviation)}"


def fold_table(folds: Folds) -> Table:
    rows = [["All pairs", over_folds(folds.overall)]]
    if len(folds.groups) > 1:
        rows += [[group.group, over_folds(group.folds)] for group in folds.groups]
        rows += _spread_rows(folds.spread)
    return Table([f"Over {folds.overall.folds} folds", "Right decisions, %"], rows, name="folds")


def sources_table(assessment: Assessment, side: SideName, breakdown: Breakdown) -> Table:
    rows: list[list[Cell]] = []
    others, adjusted = {}, ", adjusted" * assessment.has_conditions
    if tests := assessment.uncertainty:
        key = BIAS_OF[side]
        score = Noted(number(assessment.scores[key]), span(tests.intervals[key]))
        rows.append(["Adjusted (the score)" if adjusted else "The score", score])
    if adjusted:
        others["Unadjusted"] = breakdown.unadjusted
    if len(breakdown.by_protected) > 1:
        others |= {f"{name} alone{adjusted}": bias for name, bias in breakdown.by_protected.items()}
    rows += [[name, Noted(number(part.bias), span(part.interval))] for name, part in others.items()]
    return Table([SIDE_TITLES[side], Noted("Bias", INTERVAL)], rows, name=f"sources-{side}")


def conditions_table(side: SideName, breakdown: Breakdown) -> Table:
    rows = [
        [row.attribute, row.condition, loss(row.auc), f"{row.pairs:,}"]
        for row in breakdown.by_condition
    ]
    header = ["Attribute", "Condition", "1 - AUC", "Pairs"]
    return Table(header, rows, labels=2, name=f"conditions-{side}")


def strata_table(side: SideName, breakdown: Breakdown) -> Table:
    rows = [
        [row.stratum, number(row.contribution), f"{row.pairs_worst:,}", f"{row.pairs_best:,}"]
        for row in breakdown.top_strata
    ]
    title = f"Conditions that add most to the {side} bias"
    return Table([title, "Adds", "Pairs, worst", "Pairs, best"], rows, name=f"strata-{side}")
