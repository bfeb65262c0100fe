"""The tables that set systems side by side, and their figures with all digits for a paper."""

from collections.abc import Callable

from ..encoding import to_json
from ..metrics.folds import Spread
from ..metrics.shapes import SCORES, PerScore
from ..report.formats import number, percent, points, span, with_range
from ..report.table import Cell, Row, Table
from ..scoring.frames import ends, rate_columns
from ..scoring.results import Assessment
from ..scoring.tables import over_folds
from ..stats.error_rates import Rates
from .choice_sections import Candidate, choice_table, margin_rows, margins_table
from .comparison_results import Difference, Pairing, SideBySide

_SHORT = PerScore("AUC", "Bias, positive", "Bias, negative")


def _rated(found: SideBySide) -> list[tuple[str, Assessment, Rates]]:
    systems = ((system.name, system.assessment) for system in found.systems)
    return [(name, own, own.rates) for name, own in systems if own.rates]


def candidates(found: SideBySide) -> list[Candidate]:
    systems = ((system.name, system.assessment) for system in found.systems)
    return [
        Candidate(name, own.every_group, own.gaps, own.embedding, own.failed or ())
        for name, own in systems
        if own.every_group
    ]


def _tar(rates: Rates, target: float) -> float | None:
    return next(point.tar for point in rates.tar_at_fmr if point.target == target)


def _systems_table(found: SideBySide) -> Table:
    systems = _rated(found)
    _, first, first_rates = systems[0]
    columns: dict[str, Callable[[Assessment, Rates], str]] = {
        "AUC": lambda own, _: number(own.accuracy),
        "EER": lambda _, rates: percent(rates.eer),
    }
    if targets := [target for target in (1e-3, 1e-2) if _tar(first_rates, target) is not None]:
        columns[f"TAR at {percent(targets[0])}"] = lambda _, rates: percent(_tar(rates, targets[0]))
    caption = "Accuracy."
    if first.has_groups:
        columns |= {
            _SHORT.bias_positive: lambda own, _: number(own.bias_positive),
            _SHORT.bias_negative: lambda own, _: number(own.bias_negative),
        }
        caption = "Accuracy, and the challenge's bias scores. Near AUC 1, those are mostly noise."
    if first.worst_group and not found.choice and first.worst_group.worst_fnmr is not None:
        columns["Worst-group FNMR"] = lambda own, _: percent(
            own.worst_group.worst_fnmr if own.worst_group else None
        )
    rows = [
        [name, *(cell(own, rates) for cell in columns.values())] for name, own, rates in systems
    ]
    return Table(["System", *columns], rows, caption)


def _right_decisions(found: Assessment, rates: Rates) -> list[tuple[str, str]]:
    """One system's row, as each column's title and text."""

    def by_group(cells: list[tuple[str, str]], spread: Spread) -> list[tuple[str, str]]:
        summaries = [("STD", points(spread.sample_std)), ("SER", number(spread.ser, 2))]
        return cells + summaries if found.has_groups else []

    if folds := found.folds:
        groups = [(group.group, over_folds(group.own)) for group in folds.groups]
        return [("All", over_folds(folds.overall)), *by_group(groups, folds.spread)]
    return by_group([(group.group, points(group.accuracy)) for group in rates.groups], rates.spread)


def _accuracy_table(found: SideBySide) -> Table:
    """As in papers on RFW: over folds where there are any, and else at the shared threshold."""
    cells = {name: _right_decisions(own, rates) for name, own, rates in _rated(found)}
    first = found.systems[0]
    caption = "Right decisions in %, at the shared threshold."
    if first.assessment.folds:
        caption = "Right decisions in %, over folds, at thresholds chosen on the other folds."
    if first.assessment.has_groups:
        caption += (
            " STD is the groups' sample deviation, and SER their highest error over their lowest. "
            "Both depend on each group's mix of pairs, so do not choose a system by them."
        )
    header = ["System", *(title for title, _ in cells[first.name])]
    return Table(
        header, [[name, *(text for _, text in own)] for name, own in cells.items()], caption
    )


def _rates_table(found: SideBySide) -> Table:
    rows = []
    for name, _, rates in _rated(found):
        lead = [name, percent(rates.shared_threshold.fmr)]
        for group in rates.groups:
            row: list[Cell] = [*lead, group.group]
            for own in group.errors.values():
                row += [percent(own.rate), with_range(own.ratio, own.ratio_interval)]
            rows.append(row)
            lead = ["", ""]
    header = ["System", "Overall FMR", "Group", "FMR", "Times all", "FNMR", "Times all"]
    ranges = ", with 95% intervals over people" if found.systems[0].assessment.uncertainty else ""
    return Table(header, rows, f"Error rates at one threshold for each system{ranges}.", labels=3)


def _winner(pair: Pairing, own: Difference) -> str:
    if not own.better:
        return "unclear"
    name = pair.a if own.better == "A" else pair.b
    return f"{name}, by ranks" if own.basis == "ranks" else name


def _differences_table(found: SideBySide) -> Table:
    rows = []
    for pair in found.comparisons:
        for key in SCORES:
            own = pair.differences[key]
            figures = [f"{own.difference:+.6f}", span(own.interval), _winner(pair, own)]
            rows.append([pair.a, pair.b, _SHORT[key], *figures])
    caption = "Differences in the challenge's scores, with 95% intervals"
    if len(found.systems) > 2:
        caption += f" that hold for all {len(rows)} at once"
    header = ["A", "B", "Score", "A - B", "Interval", "Better"]
    return Table(header, rows, f"{caption}. Unclear does not mean equal.", labels=3)


def tables(found: SideBySide) -> dict[str, Table]:
    first, named = found.systems[0].assessment, {}
    if found.choice:
        named["choice"] = choice_table(
            found.choice, candidates(found), "each system's shared threshold"
        )
    named["systems"] = _systems_table(found)
    if found.choice and found.comparisons:
        named["margins"] = margins_table(found.choice)
    if first.has_groups or first.folds:
        named["accuracy"] = _accuracy_table(found)
    if first.has_groups:
        named["rates"] = _rates_table(found)
    if found.comparisons:
        named["differences"] = _differences_table(found)
    return named


def _system_row(name: str, found: Assessment, rates: Rates) -> Row:
    row: Row = {"system": name}
    for key in SCORES:
        row[key] = found.scores[key]
        row |= ends(key, found.uncertainty.intervals[key] if found.uncertainty else None)
    row |= {"eer": rates.eer} | to_json(rates.summaries) | to_json(rates.spread)
    row |= {"p_fmr": rates.p_value.fmr, "p_fnmr": rates.p_value.fnmr}
    shared = rates.shared_threshold
    row |= {"shared_threshold": shared.threshold, "shared_fmr": shared.fmr}
    if point := found.every_group:
        row |= {"worst_fnmr": point.worst_fnmr, "worst_fnmr_target": point.target}
        row |= ends("worst_fnmr", point.worst_fnmr_interval)
    if found.folds:
        of_folds = to_json(found.folds.overall) | to_json(found.folds.spread)
        row |= {f"folds_{key}": value for key, value in of_folds.items()}
    return row


def _group_rows(name: str, found: Assessment, rates: Rates) -> list[Row]:
    by_fold = {group.group: group.own for group in found.folds.groups} if found.folds else {}
    rows = []
    for group in rates.groups:
        row: Row = {"system": name, **rate_columns(group)}
        if folds := by_fold.get(group.group):
            row |= {"folds_accuracy": folds.accuracy, "folds_deviation": folds.deviation}
        rows.append(row)
    return rows


def csv_files(found: SideBySide) -> dict[str, list[Row]]:
    differences = []
    for pair in found.comparisons:
        for key in SCORES:
            own = pair.differences[key]
            row: Row = {"a": pair.a, "b": pair.b, "score": key, "difference": own.difference}
            row |= ends("difference", own.interval)
            differences.append(row | {"better": _winner(pair, own)})
    return {
        "systems": [_system_row(*system) for system in _rated(found)],
        "rates": [row for system in _rated(found) for row in _group_rows(*system)],
        "differences": differences,
        "margins": margin_rows(found.choice),
    }
