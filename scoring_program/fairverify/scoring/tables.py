"""The tables of one submission's report."""

from collections.abc import Sequence
from itertools import groupby

from ..metrics.folds import Spread
from ..metrics.shapes import BIAS_OF, SCORES, ErrorName, PerSide, SideName
from ..report.document import Cell, Noted, Table
from ..report.formats import INTERVAL, TITLES, number, p_text, percent, span, with_range
from ..stats.error_rates import GroupRates, Rates
from .breakdown import Breakdown, Condition
from .folds import FoldAccuracy, Folds
from .results import Assessment, GroupScore

SIDE_TITLES = PerSide(positive="Same-person pairs", negative="Different-people pairs")
_DASH = "\u2013"


def _loss(auc: float | None) -> str:
    """1 - AUC, which tells good systems apart where their AUCs all read 0.9999."""
    if auc is None:
        return "undefined"
    two_digits = float(f"{100 * (1 - auc):.2g}")
    return f"{two_digits:.10f}".rstrip("0").rstrip(".") + "%"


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


def group_table(side: SideName, groups: Sequence[GroupScore], public: bool) -> Table:
    """A `public` one has coarser intervals, and no counts of people."""
    digits, name = 4 if public else 6, f"groups-{side}"
    rows: list[list[Cell]] = [
        [
            group.group,
            Noted(number(group.discrimination), span(test.interval, digits)),
            Noted(number(test.gap), span(test.gap_interval, digits)),
            p_text(test.p_value),
            Noted(f"{group.pairs:,}", "" if public else f"{test.effective_people:.0f}"),
        ]
        for group in groups
        if (test := group.test)
    ]
    if not rows:
        rows = [[group.group, number(group.discrimination), f"{group.pairs:,}"] for group in groups]
        return Table(["Group", "Discrimination", "Pairs compared"], rows, name=name)
    gaps = Noted("Discrimination", INTERVAL), Noted("Behind the best", INTERVAL)
    pairs = Noted("Pairs", "" if public else "effective people")
    return Table(["Group", *gaps, "p", pairs], rows, name=name)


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
        [row.attribute, row.condition, _loss(row.auc), f"{row.pairs:,}"]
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


def heat_map(
    assessment: Assessment,
    side: SideName,
    groups: Sequence[GroupScore],
    conditions: Sequence[Condition],
    least: int,
    public: bool,
) -> Table:
    """The loss by condition and group, shaded. A cell with fewer than `least` pairs is a dash."""
    places = list(map(assessment.sides[side].groups.index, groups))

    def shown(auc: float) -> float:
        return round(auc, 3) if public else auc  # shading must not show what rounding hides

    def aucs(row: Condition) -> dict[int, float]:
        cells = ((place, row.groups[place]) for place in places)
        return {at: shown(c.auc) for at, c in cells if c.auc is not None and c.pairs >= least}

    widths = (max(row.values()) - min(row.values()) for row in map(aucs, conditions) if row)
    floor = assessment.uncertainty.noise_floor[side] if assessment.uncertainty else None
    # Never stretch the colours over less than chance alone would give.
    scale = max(*widths, 2 * (floor or 0), 0.02 if public else 1e-9)
    rows: list[list[Cell]] = []
    for attribute, values in groupby(conditions, lambda row: row.attribute):
        rows.append([attribute])
        for row in values:
            known = aucs(row)
            # The total would give away a single hidden cell by subtraction.
            hidden = row.pairs - sum(row.groups[place].pairs for place in known)
            total = _DASH if public and 0 < hidden < least else _loss(shown(row.auc))
            cells = {
                place: Noted(_loss(auc), shade=0.75 * (max(known.values()) - auc) / scale)
                for place, auc in known.items()
            }
            title = row.condition.replace(f"{attribute}=", "")
            rows.append([title, total, *(cells.get(place, _DASH) for place in places)])
    return Table(["Condition", "All", *(group.group for group in groups)], rows)


def coverage_table(assessment: Assessment, least: int) -> Table:
    """A count of pairs under `least` is not given."""
    sides = [side.coverage for side in assessment.sides.values()]

    def pairs(size: int) -> str:
        return f"{size:,}" if size >= least else f"under {least}"

    rows = [
        ["Pairs", *(pairs(side.pairs) for side in sides)],
        ["Pairs with one group and known conditions", *(pairs(s.pairs_in_cells) for s in sides)],
        ["Pairs that the bias rests on", *(pairs(side.pairs_in_complete_strata) for side in sides)],
        ["Combinations of conditions (strata)", *(f"{side.strata:,}" for side in sides)],
        ["Strata that hold every group", *(f"{side.complete_strata:,}" for side in sides)],
    ]
    return Table(["", *SIDE_TITLES.values()], rows if assessment.has_conditions else rows[:3:2])
