"""The sections of one submission's full report, for whoever holds the labels."""

from functools import partial

from ...metrics.scores import Measurement
from ...metrics.shapes import ERRORS, SIDES, PerError
from ...report.document import (
    DETAILS,
    FULL,
    NOTEBOOK,
    NOWHERE,
    PAGE,
    PAPER,
    SCREEN,
    TEXT,
    Blocks,
    Document,
    Paragraph,
    Section,
    Warnings,
    columns,
    only,
    tight,
)
from ...report.formats import share
from ...report.provenance import provenance_section
from ..assessment import Assessed
from ..rates import GroupRates, Rates
from ..results import Assessment, System
from ..sections import (
    TITLE,
    bias_section,
    by_group,
    cards_section,
    conditions_section,
    in_words,
    method_section,
    worst_of,
)
from . import figures, tables
from .group_rates import (
    GroupRow,
    decisions_text,
    every_group_text,
    failures_table,
    rates_chart,
    rates_table,
)
from .recommended import recommended_block
from .side_by_side import system_details, systems_table

_HEAT_PAIRS = 30


def _by_rate(group: GroupRates) -> float:
    intervals = (errors.ratio_interval for errors in group.errors.values())
    return max(interval.low if interval else 0 for interval in intervals)


def _threshold_text(rates: Rates) -> str:
    shared = rates.shared_threshold
    where = "at " * (shared.threshold is not None) + rates.typed_threshold
    text = (
        f"With the shared threshold {where}, {share(shared.fmr)} of the listed pairs of "
        f"strangers are accepted and {share(1 - shared.tar)} of true matches are rejected."
    )
    if not rates.has_mixed_non_mated and len(rates.groups) > 1:
        text += " The list pairs strangers of the same group only, who tend to match more."
    return text + decisions_text(shared.decisions)


def _opening(assessment: Assessment, rates: Rates) -> Section:
    rows = [
        GroupRow(
            group.group,
            PerError(group.errors.fmr.rate, group.errors.fnmr.rate),
            PerError(group.errors.fmr.interval, group.errors.fnmr.interval),
        )
        for group in rates.groups
    ]
    overall = PerError(rates.shared_threshold.fmr, 1 - rates.shared_threshold.tar)
    return tight(
        only(SCREEN, tight(_threshold_text(rates), rates_table(rows, assessment.gaps))),
        only(PAGE, rates_chart(rows, overall, assessment.gaps)),
    )


def _accuracy(assessment: Assessment, measured: Measurement) -> Section:
    blocks: Blocks = [tables.fold_table(assessment.folds)] if assessment.folds else []
    if rates := assessment.rates:
        blocks.append(tables.overall_table(rates))
        if drawn := figures.largest_groups(rates):
            left_out = len(rates.groups) - len(drawn)
            note = f"The plots leave out {left_out} of the smallest groups." * bool(left_out)
            curves = figures.det_chart(partial(figures.group_curves, measured, drawn), measured)
            histograms = figures.distributions(measured, drawn, rates.shared_threshold.threshold)
            blocks.append(only(PAGE, note, columns(curves, histograms)))
    return Section("How well does it tell people apart?", blocks)


def _error_rates(rates: Rates, has_conditions: bool) -> Section:
    guide = (
        "Each group's rate is set against that of all groups together, its own included. A pair "
        "across two groups is in none."
        + " The adjusted ratio compares pairs under like conditions only." * has_conditions
        + " The ranges are 95% intervals. A p-value is for a rate above another group's."
    )
    drawn = worst_of(rates.groups, _by_rate)
    shared, others = [], []
    for kind in ERRORS:
        table_of = partial(tables.rate_table, kind=kind, has_conditions=has_conditions)
        chart = only(PAGE, figures.adjusted_ratios(drawn, kind, has_conditions))
        shared.append(tight(chart, by_group(table_of, rates.groups, _by_rate)))
        sweep = figures.by_threshold(rates.by_threshold, drawn, kind)
        others.append(tight(only(PAGE, sweep), only(TEXT | PAPER, tables.sweep_table(rates, kind))))
    decisions = only(TEXT | PAPER, tables.decisions_table(rates))
    failures = failures_table({row.group: row.decisions for row in rates.groups}, "comparisons")
    blocks: Blocks = [_threshold_text(rates), failures]
    if len(rates.groups) > 1:
        blocks += [only(PAGE | TEXT, guide), columns(*shared), decisions, columns(*others)]
        blocks.append(tables.summary_table(rates))
    return Section("Who gets more errors?", blocks)


def _sources(assessment: Assessment) -> Section | None:
    if not assessment.breakdown:
        return None
    guide = (
        "Unadjusted bias ignores conditions. Where it is clear and the adjusted bias is not, the "
        "groups may differ because their conditions do. Below each are the conditions that add "
        "most to the gap between the worst and the best group. One with few pairs is mostly noise."
    )
    sides = []
    for side in SIDES:
        breakdown = assessment.breakdown[side]
        blocks: Blocks = [tables.sources_table(assessment, side, breakdown)]
        if assessment.has_conditions:
            blocks.append(only(TEXT | PAPER, tables.conditions_table(side, breakdown)))
            blocks.append(tables.strata_table(side, breakdown))
        sides.append(Section("", blocks))
    note = only(PAGE, guide * assessment.has_conditions)
    return Section("Where does the bias come from?", [note, columns(*sides)])


def full_document(assessed: Assessed, subtitle: str = "", name: str = "System") -> Document:
    """For whoever holds the labels. `name` is the system's, in a paper."""
    assessment, measured = assessed.assessment, assessed.measured
    words, rates = in_words(assessment), assessment.rates
    # Only a finding with its error rates makes one screen. With less, the text has all there is.
    screen, rest = (SCREEN, DETAILS) if words and rates else (NOWHERE, TEXT)
    alone = [System(name, assessment, measured)] if rates else []
    signature = f"Signature: {assessment.signature}"
    blocks: Blocks = [
        only(PAGE, Paragraph(subtitle, "small")) if subtitle else None,
        only(PAPER, systems_table(alone), *system_details(alone)) if alone else None,
        words,
        _opening(assessment, rates) if words and rates else None,
        recommended_block(assessment.recommended) if assessment.recommended else None,
        every_group_text(assessment.every_group) if screen or assessment.worst_group else None,
        only(screen, tables.scores_table(assessment, brief=True)),
        Section("The challenge's scores", [tables.scores_table(assessment)], rest | PAPER),
        cards_section(assessment),
        Warnings(assessment.warnings),
        only(rest | FULL | NOTEBOOK, bias_section(assessment)),
        only(
            rest | FULL,
            _accuracy(assessment, measured),
            _error_rates(rates, assessment.has_conditions) if rates else None,
            conditions_section(assessment, _HEAT_PAIRS),
            _sources(assessment),
            provenance_section({name: assessment.embedding}),
            method_section(assessment),
        ),
        only(screen, Paragraph(f"--details gives the rest. {signature}", wrap=False)),
        only(rest | NOTEBOOK, Paragraph(signature, "small", wrap=False)),
    ]
    return Document(TITLE, blocks)
