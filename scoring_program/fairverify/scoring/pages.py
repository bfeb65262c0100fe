"""The page about one submission, in its full, its public and its notebook version."""

from dataclasses import replace

from ..metrics.scores import Measurement
from ..metrics.shapes import ERRORS, SIDES, PerError
from ..report.finding import threshold_text
from ..report.group_rates import every_group_text, rows_of
from ..report.markup import Html, fragment, grid, join, page, tag, warning_notes
from ..report.opening import finding_box, picture, rates_drawing
from ..report.provenance import provenance_section
from ..stats.error_rates import Rates
from . import sections
from . import tables as tables
from .heat_map import heat_map
from .results import Assessment
from .sections import in_words
from .tables import SIDE_TITLES

PUBLIC_PAIRS = 100
_HEAT_PAIRS = 30
TITLE = "Accuracy and bias report"


def _section(title: str, text: str, *parts: object) -> Html:
    return join([tag("h2", title), tag("p", text) if text else "", *parts])


def _groups(found: Assessment, least: int) -> Html:
    from .figures import DRAWN_GROUPS, discrimination

    parts = []
    for side in SIDES:
        if groups := [group for group in found.sides[side].groups if group.pairs >= least]:
            drawn = sections.worst_of(groups, DRAWN_GROUPS, sections.by_shift)
            table = sections.groups(groups, public=least > 0)
            parts.append(join([discrimination(drawn, SIDE_TITLES[side]), table]))
    return _section(
        "What is the bias score made of?",
        "Further right is worse, and the bars are 95% intervals. A diamond marks a group whose "
        "scores are worse by more than chance, which its p-value can show even where its bar "
        "reaches 0. Noise lifts every group's estimate, so compare the groups with each other.",
        grid(parts),
    )


def _conditions(found: Assessment, least: int, public: bool) -> Html:
    breakdown = found.breakdown
    sizes = (
        [row.pairs for own in breakdown.values() for row in own.by_condition] if breakdown else []
    )
    if not breakdown or not found.has_conditions or max(sizes, default=0) < least:
        return Html()
    return _section(
        "Which conditions are hard, and for whom?",
        "The loss, 1 \u2212 AUC, by condition and group: lower is better. The darker a cell, the "
        "further it is behind the best in its row. A bar between two values means one image of "
        f"each. A dash means fewer than {least} pairs.",
        grid(heat_map(found, side, breakdown[side].by_condition, least, public) for side in SIDES),
    )


def _error_gaps(rates: Rates, has_conditions: bool) -> Html:
    from . import figures

    drawn = sections.worst_of(rates.groups, figures.DRAWN_GROUPS, sections.by_rate)
    shared = [
        join(
            [
                figures.ratios(drawn, kind, has_conditions),
                sections.rates(rates, kind, has_conditions),
            ]
        )
        for kind in ERRORS
    ]
    others = []
    if len(rates.by_threshold) > 1:
        others = [figures.by_threshold(rates.by_threshold, drawn, kind) for kind in ERRORS]
    adjusted = " The adjusted ratio and its p-value compare pairs under like conditions only."
    return _section(
        "Who gets more errors?",
        f"{threshold_text(rates)} Each group's rate is set against that of all groups together, "
        f"its own included.{adjusted * has_conditions} The ranges are 95% intervals.",
        grid(shared),
        grid(others) if others else "",
    )


def _accuracy(found: Assessment, rates: Rates, measured: Measurement) -> Html:
    from . import figures

    placements, design, plots = measured.placements, measured.design, []
    if codes := figures.drawn_groups(design):
        plots = [
            figures.det_curves(placements, design, codes),
            figures.distributions(placements, design, codes, rates.shared_threshold.threshold),
        ]
    left_out = len(rates.groups) - len(codes)
    return _section(
        "How well does it tell people apart?",
        f"The plots leave out {left_out} of the smallest groups." if left_out else "",
        grid(plots),
        grid([tables.overall_table(rates).html(), tables.summary_table(rates).html()]),
        tables.fold_table(found.folds).html() if found.folds else "",
    )


def _sources(found: Assessment) -> Html:
    if not (breakdown := found.breakdown):
        return Html()
    sources = grid(tables.sources_table(found, side, breakdown[side]).html() for side in SIDES)
    if not found.has_conditions:
        return _section("Where does the bias come from?", "", sources)
    return _section(
        "Where does the bias come from?",
        "Unadjusted bias ignores conditions. Where it is clear and the adjusted bias "
        "is not, the groups may differ because their conditions do.",
        sources,
        tag(
            "p",
            "These conditions add most to the gap between the worst and the best group. One "
            "with few pairs is mostly noise.",
        ),
        grid(tables.strata_table(side, breakdown[side]).html() for side in SIDES),
    )


def _closing(found: Assessment, least: int) -> Html:
    coverage = _section("What do the scores cover?", "", tables.coverage_table(found, least).html())
    return join([coverage, _section("Method", "", sections.method(found))])


def _opening(found: Assessment) -> Html:
    parts = [finding_box(in_words(found))]
    if rates := found.rates:
        overall = PerError(rates.shared_threshold.fmr, 1 - rates.shared_threshold.tar)
        parts.append(picture(rates_drawing(rows_of(rates), overall, found.gaps), "wide"))
        parts.append(tag("p", every_group_text(found.every_group)))
    return join(parts)


def full_report(found: Assessment, measured: Measurement, subtitle: str = "") -> str:
    """For whoever holds the labels."""
    return page(
        TITLE,
        tag("p", subtitle, cls="small") if subtitle else "",
        _opening(found),
        sections.cards(found),
        warning_notes(found.warnings),
        _error_gaps(found.rates, found.has_conditions) if found.rates else "",
        _accuracy(found, found.rates, measured) if found.rates else "",
        _groups(found, 0),
        _conditions(found, _HEAT_PAIRS, public=False),
        _sources(found),
        provenance_section({"": found.embedding}),
        _closing(found, 0),
    )


def public_report(found: Assessment) -> str:
    """For a platform, where anyone can read it.

    It has no curve, histogram or threshold: a participant who chooses the scores could read
    single pairs' labels from those.
    """
    text = f"This public report shows only figures that rest on {PUBLIC_PAIRS} pairs or more."
    note = tag("p", text, cls="small")
    fewest = min(side.coverage.pairs_in_complete_strata for side in found.sides.values())
    if fewest < PUBLIC_PAIRS or not found.uncertainty:
        return page(TITLE, note, sections.cards(replace(found, uncertainty=None)))
    return page(
        TITLE,
        note,
        finding_box(in_words(found, PUBLIC_PAIRS)),
        sections.cards(found),
        _groups(found, PUBLIC_PAIRS),
        _conditions(found, PUBLIC_PAIRS, public=True),
        _closing(found, PUBLIC_PAIRS),
    )


def notebook_view(found: Assessment) -> str:
    groups = (
        join([tag("h3", SIDE_TITLES[side]), sections.groups(found.sides[side].groups)])
        for side in SIDES
        if found.has_groups
    )
    return fragment(
        finding_box(in_words(found)),
        sections.cards(found),
        warning_notes(found.warnings),
        grid(groups),
        tag("p", found.signature, cls="small"),
    )
