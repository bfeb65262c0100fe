"""The tables of one submission's assessment, for both its text and its page."""

from collections.abc import Sequence

from ..metrics.folds import Spread
from ..metrics.shapes import BIAS_OF, SCORES, ErrorName, PerSide, SideName
from ..report.formats import TITLES, loss, number, p_text, percent, points, span, with_range
from ..report.table import Cell, Noted, Table
from ..stats.error_rates import GroupRates, Rates
from .breakdown import Breakdown, TestedBias
from .folds import FoldAccuracy, Folds
from .results import Assessment, GroupScore

SIDE_TITLES = PerSide(positive="Same-person pairs", negative="Different-people pairs")
_INTERVAL = "95% interval"


def scores_table(found: Assessment, brief: bool = False) -> Table:
    """A `brief` one has no p-values, since those of the finding beside it allow for more tests."""
    header = ["", "Score"]
    rows = {key: [TITLES[key], number(found.scores[key], 10)] for key in SCORES}
    if tests := found.uncertainty:
        header.append(_INTERVAL)
        for key, row in rows.items():
            row.append(span(tests.intervals[key]))
    if tests and not brief:
        header += ["Noise floor", "p"]
        rows["accuracy"] += ["", ""]
        for side, key in BIAS_OF.items():
            rows[key] += [number(tests.noise_floor[side]), p_text(tests.p_value[side])]
    if bar := found.baseline:
        header += ["Baseline", ""]
        for key, row in rows.items():
            row += [number(bar.scores[key], 10), "better" if bar.beaten[key] else "not better"]
    return Table(header, list(rows.values()))


def group_table(groups: Sequence[GroupScore], public: bool = False) -> Table:
    """A `public` one has coarser intervals, and no counts of people."""
    digits = 4 if public else 6
    tested = [(group, group.test) for group in groups if group.test]
    if not tested:
        plain = [[own.group, number(own.discrimination), f"{own.pairs:,}"] for own in groups]
        return Table(["Group", "Discrimination", "Pairs compared"], plain)
    header: list[Cell] = [
        "Group",
        Noted("Discrimination", _INTERVAL),
        Noted("Behind the best", _INTERVAL),
        "p",
        Noted("Pairs", "" if public else "effective people"),
    ]
    rows: list[list[Cell]] = [
        [
            group.group,
            Noted(number(group.discrimination), span(test.interval, digits)),
            Noted(number(test.gap), span(test.gap_interval, digits)),
            p_text(test.p_value),
            Noted(f"{group.pairs:,}", "" if public else f"{test.effective_people:.0f}"),
        ]
        for group, test in tested
    ]
    return Table(header, rows)


def rate_table(groups: Sequence[GroupRates], kind: ErrorName, has_conditions: bool) -> Table:
    rows: list[list[Cell]] = []
    for group in groups:
        own = group.errors[kind]
        rows.append(
            [
                Noted(group.group, f"{own.errors:,} of {own.pairs:,}"),
                with_range(own.rate, own.interval, percent),
                with_range(own.ratio, own.ratio_interval),
                *[with_range(own.adjusted_ratio, own.adjusted_ratio_interval)] * has_conditions,
                p_text(own.test.p_value if own.test else None),
            ]
        )
    has_intervals = any(group.errors[kind].interval for group in groups)
    rate = Noted(kind.upper(), _INTERVAL if has_intervals else "")
    return Table(
        [Noted("Group", "errors"), rate, "Times all", *["Adjusted"] * has_conditions, "p"], rows
    )


def sweep_table(rates: Rates, kind: ErrorName) -> Table:
    steps = [f"At FMR {percent(step.point.fmr)}" for step in rates.by_threshold]
    rows: list[list[Cell]] = []
    for place, group in enumerate(rates.groups):
        at_each = (step.groups[place].errors[kind] for step in rates.by_threshold)
        rows.append([group.group, *(with_range(own.ratio, own.ratio_interval) for own in at_each)])
    return Table([f"{kind.upper()}, times all groups'", *steps], rows)


def overall_table(rates: Rates) -> Table:
    rows = [["Equal error rate (EER)", percent(rates.eer)]]
    for point in rates.tar_at_fmr:
        title = f"True matches accepted (TAR) at FMR {percent(point.target)}"
        rows.append([title, "too few pairs" if point.tar is None else percent(point.tar)])
    return Table(["All pairs", "Rate"], rows)


def summary_table(rates: Rates) -> Table:
    found = rates.summaries
    rows = [
        ["Fairness discrepancy rate (FDR)", number(found.fdr, 4), "1"],
        ["Inequity rate", number(found.inequity_rate, 4), "1"],
        ["GARBE", number(found.garbe, 4), "0"],
        ["FMR, max over geometric mean", number(found.max_geomean_fmr, 4), "1"],
        ["FNMR, max over geometric mean", number(found.max_geomean_fnmr, 4), "1"],
    ]
    return Table(["Summary of the groups' rates", "Value", "If equal"], rows)


def _spread_rows(spread: Spread) -> list[list[str]]:
    return [
        ["STD between groups, in points (over n)", points(spread.std, 4)],
        ["STD between groups, in points (over n - 1)", points(spread.sample_std, 4)],
        ["Skewed error ratio (SER)", number(spread.ser, 4)],
    ]


def decisions_table(rates: Rates) -> Table:
    rows = [[group.group, points(group.accuracy, 3)] for group in rates.groups]
    header = ["At the shared threshold", "Right decisions, %"]
    return Table(header, rows + _spread_rows(rates.spread))


def over_folds(found: FoldAccuracy) -> str:
    if not found.folds:
        return "undefined"
    return f"{points(found.accuracy)} \u00b1 {points(found.deviation)}"


def fold_table(folds: Folds) -> Table:
    rows = [["All pairs", over_folds(folds.overall)]]
    if len(folds.groups) > 1:
        rows += [[group.group, over_folds(group.own)] for group in folds.groups]
        rows += _spread_rows(folds.spread)
    return Table([f"Over {folds.overall.folds} folds", "Right decisions, %"], rows)


def sources_table(found: Assessment, side: SideName, breakdown: Breakdown) -> Table:
    kinds, adjusted = {}, ", adjusted" * found.has_conditions
    if tests := found.uncertainty:
        key = BIAS_OF[side]
        official = TestedBias(found.scores[key], tests.intervals[key], tests.p_value[side])
        kinds["Adjusted (the score)" if adjusted else "The score"] = official
    if adjusted:
        kinds["Unadjusted"] = breakdown.unadjusted
    if len(breakdown.by_protected) > 1:
        kinds |= {f"{name} alone{adjusted}": own for name, own in breakdown.by_protected.items()}
    rows: list[list[Cell]] = [
        [name, Noted(number(own.bias), span(own.interval)), p_text(own.p_value)]
        for name, own in kinds.items()
    ]
    return Table([SIDE_TITLES[side], Noted("Bias", _INTERVAL), "p"], rows)


def conditions_table(breakdown: Breakdown) -> Table:
    rows = [
        [row.attribute, row.condition, loss(row.auc), f"{row.pairs:,}"]
        for row in breakdown.by_condition
    ]
    return Table(["Attribute", "Condition", "1 - AUC", "Pairs"], rows, labels=2)


def strata_table(side: SideName, breakdown: Breakdown) -> Table:
    rows = [
        [row.stratum, number(row.contribution), f"{row.pairs_worst:,}", f"{row.pairs_best:,}"]
        for row in breakdown.top_strata
    ]
    title = f"Conditions that add most to the {side} bias"
    return Table([title, "Adds", "Pairs, worst", "Pairs, best"], rows)


def coverage_table(found: Assessment, least: int) -> Table:
    """A count of pairs under `least` is not given."""

    def pairs(size: int) -> str:
        return f"{size:,}" if size >= least else f"under {least}"

    titles = [
        "Pairs",
        "Pairs with one group and known conditions",
        "Pairs that the bias rests on",
        "Combinations of conditions (strata)",
        "Strata that hold every group",
    ]
    columns = [
        [
            *map(pairs, (own.pairs, own.pairs_in_cells, own.pairs_in_complete_strata)),
            f"{own.strata:,}",
            f"{own.complete_strata:,}",
        ]
        for own in (side.coverage for side in found.sides.values())
    ]
    rows = list(zip(titles, *columns, strict=True))
    return Table(["", *SIDE_TITLES.values()], rows if found.has_conditions else rows[:3:2])
