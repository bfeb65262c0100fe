"""The sections of one submission's report, and the few of them that the public may see."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from ..metrics.scores import Measurement
from ..metrics.shapes import BIAS_OF, ERRORS, SCORES, SIDES, PerError, SideName
from ..report.document import (
    DETAILS,
    EVERYWHERE,
    FULL,
    HTML,
    NOTEBOOK,
    NOWHERE,
    PAGE,
    PAPER,
    SCREEN,
    TEXT,
    Blocks,
    Card,
    Document,
    Paragraph,
    Section,
    Table,
    Warnings,
    Wording,
    columns,
    only,
    tight,
)
from ..report.finding import UNTESTABLE, UNTESTED, Writer
from ..report.formats import TITLES, number, share, span
from ..report.group_rates import GroupRow, every_group_text, rates_chart, rates_table
from ..report.provenance import provenance_section
from ..stats.error_rates import GroupRates, Rates
from . import figures, tables
from .assessment import Assessed
from .results import Assessment, GroupScore
from .side_by_side import RatedSystem, system_details, systems_table
from .tables import SIDE_TITLES

T = TypeVar("T")
_TITLE = "Accuracy and bias report"
_PUBLIC_PAIRS = 100
_HEAT_PAIRS = 30
_SHOWN_GROUPS = 30


def writer_for(assessment: Assessment, least: int = 0) -> Writer | None:
    if assessment.gaps is None:
        return None
    rates, uncertainty = assessment.rates, assessment.uncertainty
    return Writer(
        assessment.gaps,
        assessment.every_group,
        fnmr=1 - rates.shared_threshold.tar if rates else None,
        least=least,
        bias=uncertainty.intervals if uncertainty else None,
        accuracy=assessment.accuracy,
        provenance=assessment.embedding,
        failed=assessment.failed or (),
    )


def in_words(assessment: Assessment, least: int = 0) -> Wording | None:
    """Groups with fewer than `least` pairs are not named. None: nothing was tested."""
    writer = writer_for(assessment, least)
    return writer.wording() if writer else None


def _worst_of(
    groups: Sequence[T], badness: Callable[[T], Any], most: int = figures.DRAWN_GROUPS
) -> list[T]:
    """At most `most` groups, in their order."""
    chosen = sorted(range(len(groups)), key=lambda place: badness(groups[place]))[-most:]
    return [groups[place] for place in sorted(chosen)]


def _by_shift(group: GroupScore) -> tuple[float, float]:
    """The surest harms rank highest. Without a test, the discrimination must do."""
    if not (test := group.test):
        return 0, group.discrimination
    return 1 - test.p_value if test.worse and test.p_value is not None else 0, test.shift


def _by_rate(group: GroupRates) -> float:
    intervals = (errors.ratio_interval for errors in group.errors.values())
    return max(interval.low if interval else 0 for interval in intervals)


def _left_out(shown: int, total: int) -> Paragraph | None:
    text = f"These are the {shown} worst served of {total:,} groups. The JSON has them all."
    return Paragraph(text, "small") if shown < total else None


def _by_group(
    table_of: Callable[[Sequence[T]], Table], groups: Sequence[T], badness: Callable[[T], Any]
) -> Section:
    """A page has room for the worst-served groups only."""
    worst = _worst_of(groups, badness, _SHOWN_GROUPS)
    return tight(
        only(TEXT | PAPER, table_of(groups)),
        only(HTML, table_of(worst), _left_out(len(worst), len(groups))),
    )


def _threshold_text(rates: Rates) -> str:
    shared = rates.shared_threshold
    where = "above every score" if shared.threshold is None else f"at {shared.threshold:.6g}"
    text = (
        f"With the shared threshold {where}, {share(shared.fmr)} of the listed pairs of "
        f"strangers are accepted and {share(1 - shared.tar)} of true matches are rejected."
    )
    if rates.has_mixed_strangers or len(rates.groups) < 2:
        return text
    return f"{text} The list pairs strangers of the same group only, who tend to match more."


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


def _cards(assessment: Assessment) -> Section:
    notes = {key: [f"{'Higher' if key == 'accuracy' else 'Lower'} is better."] for key in SCORES}
    if tests := assessment.uncertainty:
        for key in SCORES:
            notes[key].append(f"95% interval: {span(tests.intervals[key])}")
        for side, key in BIAS_OF.items():
            notes[key].append(f"Noise floor: {number(tests.noise_floor[side])}")
    if bar := assessment.baseline:
        for key in SCORES:
            standing = "beaten" if bar.beaten[key] else "not beaten"
            notes[key].append(f"Baseline: {number(bar.scores[key])}, {standing}")
    cards = [Card(TITLES[key], number(assessment.scores[key]), notes[key]) for key in SCORES]
    return Section("", cards, layout="cards")


def _side(assessment: Assessment, side: SideName, least: int) -> Section:
    cover, where = assessment.sides[side].coverage, "on"
    if assessment.has_conditions:
        where = (
            f"in the {cover.complete_strata:,} of {cover.strata:,} combinations of conditions that "
            "hold them all:"
        )
    pairs = f"{cover.pairs_in_complete_strata:,} of {cover.pairs:,} pairs"
    lead = f"{side.capitalize()} pairs: groups are compared {where} {pairs}."
    groups = [group for group in assessment.sides[side].groups if group.pairs >= least]
    chart = figures.discrimination(_worst_of(groups, _by_shift), SIDE_TITLES[side])
    return tight(
        only(TEXT | NOTEBOOK, Paragraph(lead, wrap=False)),
        only(PAGE, chart if groups else None),
        _by_group(partial(tables.group_table, side, public=least > 0), groups, _by_shift),
    )


def _bias(assessment: Assessment, least: int = 0) -> Section:
    guide = (
        "Further right is worse, and the bars are 95% intervals. A diamond marks a group whose "
        "scores are worse by more than chance, which its p-value can show even where its bar "
        "reaches 0. Noise lifts every group's estimate, so compare the groups with each other."
    )
    like = " under the same conditions, on average" * assessment.has_conditions
    definition = (
        f"A group's discrimination is how far its AUC falls below the best group's{like}. The bias "
        "is the largest discrimination less the smallest."
    )
    untested = UNTESTABLE if assessment.rates else UNTESTED
    blocks = [
        only(PAGE, guide),
        columns(*(_side(assessment, side, least) for side in SIDES)),
        only(TEXT, definition, None if assessment.uncertainty else untested),
    ]
    return Section("What is the bias score made of?", blocks if assessment.has_groups else [])


def _accuracy(assessment: Assessment, measured: Measurement) -> Section:
    blocks: Blocks = [tables.fold_table(assessment.folds)] if assessment.folds else []
    if rates := assessment.rates:
        blocks.append(tables.overall_table(rates))
        if drawn := figures.largest_groups(rates):
            left_out = len(rates.groups) - len(drawn)
            note = f"The plots leave out {left_out} of the smallest groups." * bool(left_out)
            histograms = figures.distributions(measured, drawn, rates.shared_threshold.threshold)
            blocks.append(
                only(PAGE, note, columns(figures.det_curves(measured, drawn), histograms))
            )
    return Section("How well does it tell people apart?", blocks)


def _error_rates(rates: Rates, has_conditions: bool) -> Section:
    guide = (
        "Each group's rate is set against that of all groups together, its own included."
        + " The adjusted ratio compares pairs under like conditions only." * has_conditions
        + " The ranges are 95% intervals. A p-value is for a rate above another group's."
    )
    drawn = _worst_of(rates.groups, _by_rate)
    shared, others = [], []
    for kind in ERRORS:
        table_of = partial(tables.rate_table, kind=kind, has_conditions=has_conditions)
        chart = only(PAGE, figures.ratios(drawn, kind, has_conditions))
        shared.append(tight(chart, _by_group(table_of, rates.groups, _by_rate)))
        sweep = figures.by_threshold(rates.by_threshold, drawn, kind)
        others.append(tight(only(PAGE, sweep), only(TEXT | PAPER, tables.sweep_table(rates, kind))))
    between_groups = only(
        EVERYWHERE if len(rates.groups) > 1 else PAGE,
        columns(*shared),
        only(TEXT | PAPER, tables.decisions_table(rates)),
        columns(*others),
        tables.summary_table(rates),
    )
    blocks: Blocks = [_threshold_text(rates), only(PAGE, guide), between_groups]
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


def _conditions(assessment: Assessment, least: int, public: bool = False) -> Section | None:
    if not (assessment.breakdown and assessment.has_conditions):
        return None
    maps = []
    for side in SIDES:
        groups, breakdown = assessment.sides[side].groups, assessment.breakdown[side]
        named = [group for group in groups if not public or group.pairs >= least]
        drawn = _worst_of(named, _by_shift)
        if conditions := [row for row in breakdown.by_condition if row.pairs >= least]:
            table = tables.heat_map(assessment, side, drawn, conditions, least, public)
            maps.append(Section(SIDE_TITLES[side], [table, _left_out(len(drawn), len(named))]))
    guide = (
        "The loss, 1 \u2212 AUC, by condition and group: lower is better. The darker a cell, the "
        "further it is behind the best in its row. A bar between two values means one image of "
        f"each. A dash means fewer than {least} pairs."
    )
    blocks: Blocks = [guide, columns(*maps)] if maps else []
    return Section("Which conditions are hard, and for whom?", blocks, PAGE)


def _closing(assessment: Assessment, least: int = 0) -> Section:
    bias = (
        "A group's discrimination is how far its AUC falls below the best group's, and the bias is "
        "the largest discrimination."
    )
    if assessment.has_conditions:
        bias = (
            "The bias compares groups only under the same conditions, such as age, pose or "
            "glasses. In each combination of conditions that holds every group, a group's "
            "discrimination is how far its AUC falls below the best group's. That is averaged over "
            "the combinations, and the bias is the largest average less the smallest."
        )
    seed = f"; seed {assessment.uncertainty.seed}" if assessment.uncertainty else ""
    method: Blocks = [
        "Accuracy is the AUC-ROC: the chance that a same-person (positive) pair scores above a "
        "different-people (negative) pair. A tie counts one half.",
        bias,
        "Even a fair system scores some bias by chance. The noise floor is the bias that a fair "
        "system would stay under 95% of the time on these pairs.",
        "A p-value is how often a fair system would show a gap as clear, allowing for all the "
        "finding's tests. An error rate is tested against another group's, as measured. Scores are "
        "tested against the rest's under like conditions, by a measure that stays sharp when the "
        "AUC is near 1: where each pair ranks among the pairs of its own kind, both on average and "
        "in the worst 2%. So a gap can be real while the bias's interval starts at 0. All of these "
        "treat people, and not pairs, as the sample.",
        "A gap that could be chance is no proof of fairness. Nothing here covers groups or "
        "conditions that were not labelled.",
        Paragraph(f"Signature: {assessment.signature}{seed}", "small"),
    ]
    coverage = Section("What do the scores cover?", [tables.coverage_table(assessment, least)])
    return only(PAGE, coverage, Section("Method", method))


def full_document(assessed: Assessed, subtitle: str = "", name: str = "System") -> Document:
    """For whoever holds the labels. `name` is the system's, in a paper."""
    assessment, measured = assessed.assessment, assessed.measured
    words, rates = in_words(assessment), assessment.rates
    # Only a finding with its error rates makes one screen. With less, the text has all there is.
    screen, rest = (SCREEN, DETAILS) if words and rates else (NOWHERE, TEXT)
    alone = [RatedSystem(name, assessment, rates, measured)] if rates else []
    signature = f"Signature: {assessment.signature}"
    blocks: Blocks = [
        only(PAGE, Paragraph(subtitle, "small")) if subtitle else None,
        only(PAPER, systems_table(alone), *system_details(alone)) if alone else None,
        words,
        _opening(assessment, rates) if words and rates else None,
        every_group_text(assessment.every_group) if screen or assessment.worst_group else None,
        only(screen, tables.scores_table(assessment, brief=True)),
        Section("The challenge's scores", [tables.scores_table(assessment)], rest | PAPER),
        _cards(assessment),
        Warnings(assessment.warnings),
        only(rest | FULL | NOTEBOOK, _bias(assessment)),
        only(
            rest | FULL,
            _accuracy(assessment, measured),
            _error_rates(rates, assessment.has_conditions) if rates else None,
            _conditions(assessment, _HEAT_PAIRS),
            _sources(assessment),
            provenance_section({name: assessment.embedding}),
            _closing(assessment),
        ),
        only(screen, Paragraph(f"--details gives the rest. {signature}", wrap=False)),
        only(rest | NOTEBOOK, Paragraph(signature, "small", wrap=False)),
    ]
    return Document(_TITLE, blocks)


def public_document(assessment: Assessment) -> Document:
    """For a platform, where anyone can read it. A section is here only if it is known to be safe.

    It has no curve, histogram or threshold: a participant who chooses the scores could read
    single pairs' labels from those.
    """
    text = f"This public report shows only figures that rest on {_PUBLIC_PAIRS} pairs or more."
    note = Paragraph(text, "small")
    fewest = min(side.coverage.pairs_in_complete_strata for side in assessment.sides.values())
    if fewest < _PUBLIC_PAIRS or not assessment.uncertainty:
        return Document(_TITLE, [note, _cards(replace(assessment, uncertainty=None))])
    blocks = [
        note,
        in_words(assessment, _PUBLIC_PAIRS),
        _cards(assessment),
        _bias(assessment, _PUBLIC_PAIRS),
        _conditions(assessment, _PUBLIC_PAIRS, public=True),
        _closing(assessment, _PUBLIC_PAIRS),
    ]
    return Document(_TITLE, blocks)
