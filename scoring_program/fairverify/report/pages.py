"""The report on one submission, in its full and its public version."""

from ..errors import FairverifyError
from ..metric.cells import SIDES
from ..metric.scores import SCORES
from ..result import Facts
from ..statistics.evaluation import Evaluation, with_details
from . import sections
from .formats import fold_table
from .markup import Html, fragment, grid, join, page, table, tag, warning_notes
from .sections import SIDE_TITLES

PUBLIC_PAIRS = 100
_HEAT_PAIRS = 30
TITLE = "Accuracy and bias report"


def _section(title: str, text: str, *parts: object) -> Html:
    return join([tag("h2", title), tag("p", text) if text else "", *parts])


def _groups(facts: Facts, least: int) -> Html:
    from .figures import DRAWN_GROUPS, discrimination

    parts = []
    for side in SIDES:
        if groups := [g for g in facts["sides"][side]["groups"] if g["pairs"] >= least]:
            drawn = sections.worst_of(groups, DRAWN_GROUPS, sections.by_shift)
            parts.append(
                join([discrimination(drawn, SIDE_TITLES[side]), sections.group_table(groups)])
            )
    return _section(
        "What is the bias score made of?",
        "Further right is worse, and the bars are 95% intervals. A diamond marks a group whose "
        "scores are worse by more than chance, which its p-value can show even where its bar "
        "reaches 0. Noise lifts every group's estimate, so compare the groups with each other.",
        grid(parts),
    )


def _conditions(facts: Facts, least: int, public: bool) -> Html:
    if not any(
        row["pairs"] >= least for side in SIDES for row in facts["breakdown"][side]["by_condition"]
    ):
        return Html()
    return _section(
        "Which conditions are hard, and for whom?",
        "The loss, 1 \u2212 AUC, by condition and group: lower is better. The darker a cell, the "
        "further it is behind the best in its row. A bar between two values means one image of "
        f"each. A dash means fewer than {least} pairs.",
        grid(sections.heat_map(facts, side, least, public) for side in SIDES),
    )


def _error_gaps(rates: Facts) -> Html:
    from . import figures

    groups = sections.worst_of(rates["groups"], figures.DRAWN_GROUPS, sections.by_rate)
    keys = ("fmr", "fnmr")
    return _section(
        "Who gets more errors?",
        f"{sections.threshold_text(rates['shared_threshold'])} Each group's rate is set against "
        "that of all groups together. The adjusted ratio and its p-value compare pairs under like "
        "conditions only. The ranges are 95% intervals.",
        grid(
            join([figures.ratios(groups, key), sections.rate_table(rates["groups"], key)])
            for key in keys
        ),
        grid(figures.by_threshold(rates["by_threshold"], groups, key) for key in keys)
        if len(rates["by_threshold"]) > 1
        else "",
    )


def _closing(facts: Facts, least: int) -> Html:
    return join(
        [
            _section("What do the scores cover?", "", sections.coverage(facts, least)),
            _section("Method", "", sections.method(facts)),
        ]
    )


def full_report(evaluation: Evaluation, subtitle: str = "") -> str:
    """For whoever holds the labels."""
    from . import figures

    if unknown := evaluation.reference.images.protocol.unknown:
        raise FairverifyError(
            f"A report needs to know the {' and the '.join(unknown)}, and this reference does "
            "not. --details and --paper give the figures that can be had without them."
        )
    if "rates" not in evaluation.facts:
        evaluation = with_details(evaluation, evaluation.facts.get("seed", 0))
    facts = evaluation.facts
    placements, design = evaluation.measured.placements, evaluation.measured.design
    codes = figures.drawn_groups(design)
    threshold = facts["rates"]["shared_threshold"]["threshold"]
    plots = (
        [
            figures.det_curves(placements, design, codes),
            figures.distributions(placements, design, codes, threshold),
        ]
        if codes
        else []
    )
    left_out = len(facts["rates"]["groups"]) - len(codes)
    return page(
        TITLE,
        tag("p", subtitle, cls="small") if subtitle else "",
        sections.finding(facts, 0),
        sections.cards(facts),
        warning_notes(facts["warnings"]),
        _error_gaps(facts["rates"]),
        _section(
            "How well does it tell people apart?",
            f"The plots leave out {left_out} of the smallest groups." if left_out else "",
            grid(plots),
            sections.overall_rates(facts["rates"]),
            table(*fold_table(facts["folds"])) if "folds" in facts else "",
        ),
        _groups(facts, 0),
        _conditions(facts, _HEAT_PAIRS, public=False),
        _section(
            "Where does the bias come from?",
            "Unadjusted bias ignores conditions. Where it is clear and the adjusted bias "
            "is not, the groups may differ because their conditions do.",
            grid(sections.sources(facts, side) for side in SIDES),
            tag(
                "p",
                "These conditions add most to the gap between the worst and the best group. One "
                "with few pairs is mostly noise.",
            ),
            grid(sections.top_strata(facts, side) for side in SIDES),
        ),
        _closing(facts, 0),
    )


def public_report(facts: Facts) -> str:
    """For a platform, where anyone can read it.

    It has no curve, histogram or threshold: a participant who chooses the scores could read
    single pairs' labels from those.
    """
    note = tag(
        "p",
        f"This public report shows only figures that rest on {PUBLIC_PAIRS} pairs or more.",
        cls="small",
    )
    if (
        min(facts["sides"][side]["coverage"]["pairs_in_complete_strata"] for side in SIDES)
        < PUBLIC_PAIRS
    ):
        bare = {key: facts[key] for key in (*SCORES, "baseline")}
        return page(TITLE, note, sections.cards(bare))
    return page(
        TITLE,
        note,
        sections.finding(facts, PUBLIC_PAIRS),
        sections.cards(facts),
        _groups(facts, PUBLIC_PAIRS),
        _conditions(facts, PUBLIC_PAIRS, public=True),
        _closing(facts, PUBLIC_PAIRS),
    )


def notebook_view(facts: Facts) -> str:
    tables = (
        join([tag("h3", SIDE_TITLES[s]), sections.group_table(facts["sides"][s]["groups"])])
        for s in SIDES
    )
    return fragment(
        sections.finding(facts, 0) if "intervals" in facts else "",
        sections.cards(facts),
        warning_notes(facts["warnings"]),
        grid(tables),
        tag("p", facts["signature"], cls="small"),
    )
