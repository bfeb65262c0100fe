"""What has a row or a curve for each system. A paper on one system and a comparison share it."""

from collections.abc import Sequence
from functools import partial

from ...metrics.rates import Curve
from ...metrics.shapes import BIAS_OF, PerScore
from ...report.document import Block, Cell, Chart, Rows, Table, columns
from ...report.formats import TITLES, number, percent, with_range
from ..results import System
from .figures import Marker, det_chart, draw_trade_off
from .frames import group_rows, system_row
from .tables import over_folds, points

SHORT_TITLES = PerScore("AUC", "Bias, positive", "Bias, negative")


def systems_table(systems: Sequence[System], with_worst_group: bool = True) -> Table:
    first, caption = systems[0].assessment, "Accuracy."
    figures = {
        "AUC": [number(system.assessment.accuracy) for system in systems],
        "EER": [percent(system.rates.eer) for system in systems],
    }
    tars = [{point.target: point.tar for point in system.rates.tar_at_fmr} for system in systems]
    if target := next((target for target in (1e-3, 1e-2) if tars[0][target] is not None), None):
        figures[f"TAR at {percent(target)}"] = [percent(tar[target]) for tar in tars]
    if first.has_groups:
        for key in BIAS_OF.values():
            figures[SHORT_TITLES[key]] = [number(row.assessment.scores[key]) for row in systems]
        caption = "Accuracy, and the challenge's bias scores. Near AUC 1, those are mostly noise."
    worst = [row.worst_fnmr if (row := s.assessment.worst_group) else None for s in systems]
    if with_worst_group and worst[0] is not None:
        figures["Worst-group FNMR"] = list(map(percent, worst))
    rows = zip([system.name for system in systems], *figures.values(), strict=True)
    return Table(["System", *figures], list(rows), caption, name="systems")


def _right_decisions(system: System) -> list[tuple[str, str]]:
    """One system's row, as each column's title and text."""
    overall, spread = [("System", system.name)], system.rates.spread
    groups = [(group.group, points(group.accuracy)) for group in system.rates.groups]
    if folds := system.assessment.folds:
        overall, spread = [*overall, ("All", over_folds(folds.overall))], folds.spread
        groups = [(group.group, over_folds(group.folds)) for group in folds.groups]
    groups += [("STD", points(spread.sample_std)), ("SER", number(spread.ser, 2))]
    return overall + groups * system.assessment.has_groups


def _accuracy_table(systems: Sequence[System]) -> Table:
    """As in papers on RFW: over folds where there are any, and else at the shared threshold."""
    first, cells = systems[0].assessment, list(map(_right_decisions, systems))
    caption = "Right decisions in %, at the shared threshold."
    if first.folds:
        caption = "Right decisions in %, over folds, at thresholds chosen on the other folds."
    if first.has_groups:
        caption += (
            " STD is the groups' sample deviation, and SER their highest error over their lowest. "
            "Both depend on each group's mix of pairs, so do not choose a system by them."
        )
    rows = [[text for _, text in row] for row in cells if len(row) > 1]
    return Table([title for title, _ in cells[0]], rows, caption, name="accuracy")


def _rates_table(systems: Sequence[System]) -> Table:
    rows = []
    for system in systems:
        lead = [system.name, percent(system.rates.shared_threshold.fmr)]
        for group in system.rates.groups if system.assessment.has_groups else ():
            row: list[Cell] = [*lead, group.group]
            for errors in group.errors.values():
                row += [percent(errors.rate), with_range(errors.ratio, errors.ratio_interval)]
            rows.append(row)
            lead = ["", ""]
    header = ["System", "Overall FMR", "Group", "FMR", "Times all", "FNMR", "Times all"]
    ranges = ", with 95% intervals over people" if systems[0].assessment.uncertainty else ""
    caption = f"Error rates at one threshold for each system{ranges}."
    return Table(header, rows, caption, labels=3, name="rates")


def _charts(systems: Sequence[System]) -> list[Chart]:
    def curves() -> dict[str, Curve]:
        placed = {system.name: system.measured.placements for system in systems}
        return {name: Curve.of(by) for name, by in placed.items()}

    charts, markers = [det_chart(curves, systems[0].measured)], []
    for system in systems:
        tests = system.assessment.uncertainty
        markers.append(
            Marker(system.name, system.measured.scores, tests.intervals if tests else None)
        )
    bars = " The bars are 95% intervals." if markers[0].intervals else ""
    for key in BIAS_OF.values() if systems[0].assessment.has_groups else ():
        caption = f"{TITLES[key]} against accuracy. Nearer the lower left is better.{bars}"
        charts.append(Chart(caption, partial(draw_trade_off, systems=markers, key=key), name=key))
    return charts


def system_details(systems: Sequence[System]) -> list[Block]:
    return [
        _accuracy_table(systems),
        _rates_table(systems),
        columns(*_charts(systems)),
        Rows("systems", list(map(system_row, systems))),
        Rows("rates", [row for system in systems for row in group_rows(system)]),
    ]
