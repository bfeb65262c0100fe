"""The final ranking as text, a CSV, a page, and files for a paper."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from fairverify.encoding import to_json
from fairverify.io.terminal import wrapped
from fairverify.metrics.shapes import BIAS_OF, SCORES
from fairverify.report.formats import number
from fairverify.report.latex import Drawing, write_paper, write_rows
from fairverify.report.markup import Html, join, page, tag, warning_notes
from fairverify.report.table import Cell, Noted, Row, Table

from . import tables
from .results import Ranking, Standing

_DRAWN_TEAMS, _NAMED_TEAMS = 25, 10


def _standings(
    ranking: Ranking,
    last_title: str,
    last_cell: Callable[[Standing], str],
    digits: int = 10,
) -> Table:
    figures = tables.figures(ranking, digits)
    rows = [
        [tables.position(row), row.team, *cells, last_cell(row)]
        for row, cells in zip(ranking.teams, figures.rows, strict=True)
    ]
    return Table(["#", "Team", *figures.header, last_title], rows, labels=2)


def _conclusion(ranking: Ranking) -> str:
    return " ".join([tables.winners(ranking), *tables.cautions(ranking), tables.cut_off(ranking)])


def ranking_text(ranking: Ranking) -> str:
    parts = [_standings(ranking, "Prize", tables.prize).text()]
    parts += [f"{own.caption}:\n{own.text()}" for own in tables.rulings(ranking).values()]
    if ranking.fmr:
        parts.append(wrapped(f"Entries are ordered by {tables.ordered_by(ranking)}."))
    return "\n\n".join([*parts, _conclusion(ranking)])


def _csv_rows(ranking: Ranking) -> list[Row]:
    return [tables.csv_row(ranking, row) for row in ranking.teams]


def write_ranking_csv(ranking: Ranking, path: Path, force: bool) -> None:
    write_rows(path, _csv_rows(ranking), force)


def _with_ranges(ranking: Ranking) -> list[Standing]:
    rows = [row for row in ranking.teams if row.rank_interval]
    return rows[:_DRAWN_TEAMS] if len(rows) > 1 else []


def _drawings(ranking: Ranking) -> dict[str, Drawing]:
    from fairverify.scoring.figures import Marker, draw_trade_off

    from .figures import RANGES, draw_ranges, draw_worst_groups

    ranked = [
        Marker(row.team, row.merit.scores) for row in ranking.teams if row.position and row.merit
    ]
    markers = ranked[:_NAMED_TEAMS]
    markers += [Marker("Baseline", ranking.baseline)] if ranking.baseline else []
    drawings = {}
    for side, key in BIAS_OF.items() if markers else ():
        caption = f"Accuracy against bias on {side} pairs. Nearer the lower left is better."
        drawings[str(key)] = Drawing(caption, partial(draw_trade_off, systems=markers, key=key))
    if drawn := _with_ranges(ranking):
        drawings["ranges"] = Drawing(RANGES, partial(draw_ranges, teams=drawn))
    if ranking.groups:
        caption = "In how many of the ranked entries each group has the lowest AUC."
        drawings["worst_groups"] = Drawing(caption, partial(draw_worst_groups, rows=ranking.groups))
    return drawings


def write_ranking_paper(ranking: Ranking, folder: Path) -> None:
    standings = _standings(ranking, "Eligible", lambda row: "yes" if row.eligible else "no", 6)
    caption = f"The ranking. {_conclusion(ranking)}"
    why = [[row.team, reason] for row in ranking.teams for reason in row.reasons]
    named = {
        "ranking": replace(standings, caption=caption),
        "reasons": Table(["Team", "Reason"], why, "Why entries cannot win a prize", labels=2),
        "groups": tables.groups(ranking),
        **tables.rulings(ranking),
    }
    data = {"ranking": _csv_rows(ranking), "groups": to_json(ranking.groups)}
    write_paper(folder, named, data, _drawings(ranking), ranking.warnings)


def _firmness(teams: list[Standing]) -> Html:
    from fairverify.report.drawing import as_image, canvas

    from .figures import RANGES, draw_ranges

    alt = "For each team, how often it takes each position when the people are resampled."
    with canvas(5.4, 1.0 + 0.32 * len(teams)) as figure:
        draw_ranges(figure, teams)
        return join([tag("h2", "How firm is this order?"), as_image(figure, alt, RANGES)])


def _finding(ranking: Ranking) -> str:
    leaders = [row for row in ranking.teams if row.position == 1]
    if not leaders:
        return "No entry is ranked."
    measure = "worst-group FNMR" if ranking.fmr else "mean rank"
    text = f"First by {measure}: {' and '.join(row.team for row in leaders)}."
    if len(leaders) == 1 and _with_ranges(ranking):
        chance = leaders[0].chance_first
        text += f" With other people, it would lead the ranked entries {chance:.0%} of the time."
    return " ".join([tables.winners(ranking), text, *tables.cautions(ranking)])


def _rules(ranking: Ranking) -> Html:
    counts = "A team's last valid submission counts or, once it is verified, its code's own scores."
    if ranking.is_final:
        counts = "Each team's code was run on people whom no team has seen."
    text = (
        f"{tables.cut_off(ranking)} {counts} Entries more accurate than the baseline are ordered "
        f"by {tables.ordered_by(ranking)}. An entry that fails verification is not ranked."
    )
    if not ranking.shortlist:
        text += " Nor is one that lacks a fact sheet or a verification, once others have theirs."
        text += "" if ranking.fmr else " A prize also needs both biases below the baseline's."
    if ranking.bars_levelling:
        text += (
            " An entry leaves if another is clearly better for a group, and clearly worse for none."
        )
    bar = ranking.baseline
    baseline = ", ".join(f"{key} {number(bar[key], 10)}" for key in SCORES) if bar else "none"
    footer = f"Baseline: {baseline}. Signature: {ranking.signature or 'unknown'}"
    return join([tag("h2", "Rules"), tag("p", text), tag("p", footer, cls="small")])


def ranking_page(ranking: Ranking) -> str:
    figures = tables.figures(ranking)
    # The reasons go under the name, where a narrow screen has room for them.
    rows: list[list[Cell]] = [
        [tables.position(row), Noted(row.team, tables.prize(row)), *cells]
        for row, cells in zip(ranking.teams, figures.rows, strict=True)
    ]
    parts = [Table(["#", "Team and prize", *figures.header], rows, labels=2).html()]
    if drawn := _with_ranges(ranking):
        parts.append(_firmness(drawn))
    for table in tables.rulings(ranking).values():
        parts += [tag("h2", table.caption), table.html()]
    if (groups := tables.groups(ranking)).rows:
        parts += [tag("h2", "Who is treated worst?"), tag("p", groups.caption), groups.html()]
    return page(
        "Shortlist" if ranking.shortlist else "Final ranking",
        tag("p", _finding(ranking), cls="finding"),
        *parts,
        _rules(ranking),
        warning_notes(ranking.warnings),
    )
