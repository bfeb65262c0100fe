"""The sections of a submission's report that the public may see. The full report has them too."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import Any, TypeVar

from ..metrics.shapes import BIAS_OF, SCORES, SIDES, Interval, PerSide, SideName
from ..report.document import (
    HTML,
    PAGE,
    PAPER,
    TEXT,
    Blocks,
    Card,
    Cell,
    Document,
    Noted,
    Paragraph,
    Section,
    Table,
    Wording,
    columns,
    only,
    tight,
)
from ..report.drawing import Dot, Panel, dot_chart
from ..report.finding import UNTESTABLE, UNTESTED, Writer
from ..report.formats import INTERVAL, TITLES, number, p_text, significant, span
from ..stats.significance import is_clear
from .breakdown import Condition
from .results import Assessment, GroupScore, GroupTest

T = TypeVar("T")
TITLE = "Accuracy and bias report"
SIDE_TITLES = PerSide(positive="Same-person pairs", negative="Different-people pairs")
DRAWN_GROUPS, _SHOWN_GROUPS = 12, 30
_PUBLIC_PAIRS = 100
_DASH = "\u2013"


def writer_for(assessment: Assessment, least: int = 0) -> Writer | None:
    if assessment.gaps is None:
        return None
    rates, uncertainty = assessment.rates, assessment.uncertainty
    return Writer(
        assessment.gaps,
        assessment.recommended,
        fmr=rates.shared_threshold.fmr if rates else None,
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


def worst_of(groups: Sequence[T], badness: Callable[[T], Any], most: int = DRAWN_GROUPS) -> list[T]:
    """At most `most` groups, in their order."""
    chosen = sorted(range(len(groups)), key=lambda place: badness(groups[place]))[-most:]
    return [groups[place] for place in sorted(chosen)]


def _by_shift(group: GroupScore) -> tuple[float, float]:
    """The surest harms rank highest. Without a test, the discrimination must do."""
    if not (test := group.test):
        return 0, group.discrimination
    return 1 - test.p_value if test.worse and test.p_value is not None else 0, test.shift


def _left_out(shown: int, total: int) -> Paragraph | None:
    text = f"These are the {shown} worst served of {total:,} groups. The JSON has them all."
    return Paragraph(text, "small") if shown < total else None


def by_group(
    table_of: Callable[[Sequence[T]], Table], groups: Sequence[T], badness: Callable[[T], Any]
) -> Section:
    """A page has room for the worst-served groups only."""
    worst = worst_of(groups, badness, _SHOWN_GROUPS)
    return tight(
        only(TEXT | PAPER, table_of(groups)),
        only(HTML, table_of(worst), _left_out(len(worst), len(groups))),
    )


def cards_section(assessment: Assessment) -> Section:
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


def _direction(test: GroupTest) -> str:
    """A small p-value may be for a group that is better served than the rest."""
    if not is_clear(test.p_value):
        return ""
    return "worse" if test.worse else "better"


def _group_table(side: SideName, groups: Sequence[GroupScore], public: bool) -> Table:
    """A `public` one has coarser intervals, and no counts of people."""
    digits, name = 4 if public else 6, f"groups-{side}"
    rows: list[list[Cell]] = [
        [
            group.group,
            Noted(number(group.discrimination), span(test.interval, digits)),
            Noted(number(test.gap), span(test.gap_interval, digits)),
            Noted(p_text(test.p_value), _direction(test)),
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


def _dot(group: GroupScore) -> Dot:
    """A chart magnifies the least difference, so its figures stop at the scores' six decimals."""
    test = group.test
    interval = Interval(*(round(end, 6) for end in test.interval)) if test else None
    return Dot(group.group, round(group.discrimination, 6), interval, bool(test and test.is_harmed))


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
    dots = list(map(_dot, worst_of(groups, _by_shift)))
    chart = dot_chart(Panel(SIDE_TITLES[side], dots, significant, "Discrimination, in AUC"))
    return tight(
        only(PAGE, chart if groups else None),
        Paragraph(lead, wrap=False),
        by_group(partial(_group_table, side, public=least > 0), groups, _by_shift),
    )


def bias_section(assessment: Assessment, least: int = 0) -> Section:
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
    blocks: Blocks = [
        only(PAGE, guide),
        columns(*(_side(assessment, side, least) for side in SIDES)),
        definition,
        only(TEXT, None if assessment.uncertainty else untested),
    ]
    return Section("What is the bias score made of?", blocks if assessment.has_groups else [])


def loss(auc: float) -> str:
    """1 - AUC, which tells good systems apart where their AUCs all read 0.9999."""
    return f"{significant(round(100 * (1 - auc), 10), 2)}%"


def _heat_map(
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
            total = _DASH if public and 0 < hidden < least else loss(shown(row.auc))
            cells = {
                place: Noted(loss(auc), shade=0.75 * (max(known.values()) - auc) / scale)
                for place, auc in known.items()
            }
            title = row.condition.replace(f"{attribute}=", "")
            rows.append([title, total, *(cells.get(place, _DASH) for place in places)])
    return Table(["Condition", "All", *(group.group for group in groups)], rows)


def conditions_section(assessment: Assessment, least: int, public: bool = False) -> Section | None:
    if not (assessment.breakdown and assessment.has_conditions):
        return None
    maps = []
    for side in SIDES:
        groups, breakdown = assessment.sides[side].groups, assessment.breakdown[side]
        named = [group for group in groups if not public or group.pairs >= least]
        drawn = worst_of(named, _by_shift)
        if conditions := [row for row in breakdown.by_condition if row.pairs >= least]:
            table = _heat_map(assessment, side, drawn, conditions, least, public)
            maps.append(Section(SIDE_TITLES[side], [table, _left_out(len(drawn), len(named))]))
    guide = (
        "The loss, 1 \u2212 AUC, by condition and group: lower is better. The darker a cell, the "
        "further it is behind the best in its row. A bar between two values means one image of "
        f"each. A dash means fewer than {least} pairs."
    )
    blocks: Blocks = [guide, columns(*maps)] if maps else []
    return Section("Which conditions are hard, and for whom?", blocks, PAGE)


def method_section(assessment: Assessment) -> Section:
    seed = f"; seed {assessment.uncertainty.seed}" if assessment.uncertainty else ""
    method: Blocks = [
        "Accuracy is the AUC-ROC: the chance that a same-person (positive) pair scores above a "
        "different-people (negative) pair. A tie counts one half.",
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
    return Section("Method", method, PAGE)


def public_document(assessment: Assessment) -> Document:
    """For a platform, where anyone can read it. A section is here only if it is known to be safe.

    It has no curve, histogram or threshold: a participant who chooses the scores could read
    single pairs' labels from those.
    """
    text = f"This public report shows only figures that rest on {_PUBLIC_PAIRS} pairs or more."
    note = Paragraph(text, "small")
    fewest = min(side.coverage.pairs_in_complete_strata for side in assessment.sides.values())
    if fewest < _PUBLIC_PAIRS or not assessment.uncertainty:
        return Document(TITLE, [note, cards_section(replace(assessment, uncertainty=None))])
    blocks = [
        note,
        in_words(assessment, _PUBLIC_PAIRS),
        cards_section(assessment),
        bias_section(assessment, _PUBLIC_PAIRS),
        conditions_section(assessment, _PUBLIC_PAIRS, public=True),
        method_section(assessment),
    ]
    return Document(TITLE, blocks)
