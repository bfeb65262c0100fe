"""The final ranking as text, a CSV, a page, and tables for a paper."""

from collections.abc import Callable, Sequence
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from fairverify.errors import quote
from fairverify.kit.outputs import spreadsheet_text, write_csv
from fairverify.kit.terminal import text_table, wrapped
from fairverify.metric.scores import SCORES
from fairverify.report.formats import TITLES, number
from fairverify.report.latex import PaperTable, write_paper
from fairverify.report.markup import Html, join, page, small, table, tag, warning_notes

from .times import show_time

Row = dict[str, Any]
_DRAWN_TEAMS, _NAMED_TEAMS = 25, 10


def _figures(report: Row, digits: int = 10) -> tuple[list[str], list[list[str]]]:
    """The titles of the columns of figures, and each team's cells under them."""
    teams = report["teams"]

    def deciding(row: Row) -> list[str]:
        if not report["fmr"]:
            return [number(row["average_rank"], 2) if row["position"] else ""]
        if row["worst_fnmr"] is None:
            return ["", ""]
        return [f"{row['worst_fnmr']:.3%}", row["worst_group"] or "none"]

    header = ["Worst-group FNMR", "Worst group"] if report["fmr"] else ["Mean rank"]
    header += TITLES.values()
    rows = [
        [*deciding(row), *("" if row[key] is None else number(row[key], digits) for key in SCORES)]
        for row in teams
    ]
    if any(row["rank_interval"] for row in teams):
        header += ["95% range", "Chance of first"]
        for cells, row in zip(rows, teams, strict=True):
            if row["position"]:
                cells += ["{} to {}".format(*row["rank_interval"]), f"{row['chance_first']:.0%}"]
            else:
                cells += ["", ""]
    return header, rows


def _prize(row: Row) -> str:
    return "; ".join(row["reasons"]) or "eligible"


def _winners(report: Row) -> str:
    if not report["winners"]:
        return "No entry meets every condition for a prize yet."
    return f"First among those that can win a prize: {' and '.join(report['winners'])}."


def _cautions(report: Row) -> list[str]:
    """What a reader must know beside the winner's name. The warnings say more."""
    found = [
        f"By its scores, {row['team']} serves every group worse than {' and '.join(better)}."
        for row in report["teams"]
        if (better := row["worse_for_every_group_than"])
    ]
    if pivots := [row["team"] for row in report["teams"] if row["winners_without"]]:
        found.append(f"The winner would change without {' or '.join(pivots)}.")
    rates = [row["worst_fnmr"] for row in report["teams"] if row["position"] and report["fmr"]]
    if len(rates) > 1 and rates[0] == rates[1]:
        found.append(
            "The leaders have the same worst-group FNMR, so only the tie-break parts them."
        )
    if report["groups_left_out"]:
        groups = " and ".join(map(quote, report["groups_left_out"]))
        found.append(f"The order says nothing of {groups}, with too few pairs for this FMR.")
    return found


def _ordered_by(report: Row) -> str:
    if not report["fmr"]:
        return f"their mean rank over the three scores, with {report['ties']} ranks for ties"
    return (
        "the highest group's FNMR, at the loosest threshold that holds every group's FMR to "
        f"{report['fmr']:g}. The mean of the groups' own AUCs breaks a tie"
    )


def _cut_off(report: Row) -> str:
    if report["sealed"]:
        return "Every entry is a sealed run, so the organizers vouch for its time."
    deadline = report["deadline"] and show_time(datetime.fromisoformat(report["deadline"]))
    text = f"The deadline was {deadline}." if deadline else "No deadline is known."
    if report["last_id"] is not None:
        return f"{text} The last submission id that counts is {report['last_id']}."
    return text if deadline else f"{text} So late entries count."


def _moves(teams: list[Row]) -> PaperTable:
    states = len(teams[0]["before_errata"])
    header = [f"Before erratum {n + 1}" for n in range(states)]
    rows = [
        [
            row["team"],
            *(str(state["position"] or "-") for state in (*row["before_errata"], row)),
            *(f"{row[key] - row['before_errata'][0][key]:+z.7f}" for key in SCORES),
        ]
        for row in teams
        if states and row["before_errata"][0]["accuracy"] is not None
    ]
    changes = [f"{TITLES[key]}, change" for key in SCORES]
    return PaperTable("What the errata moved", ["Team", *header, "Now", *changes], rows)


def rulings(report: Row) -> dict[str, PaperTable]:
    """What was left out, decided or moved. Every form of the ranking shows these."""
    left_out = [
        [r["team"], r["submission"], f"{r['kind']}: {r['reason']}"] for r in report["left_out"]
    ]
    decided = [
        [r["team"], r["decision"], r["submission"] or "all", r["reason"]]
        for r in report["decisions"]
    ]
    tables = {
        "left_out": PaperTable("Left out", ["Team", "Submission", "Why"], left_out, 3),
        "decisions": PaperTable(
            "The organizers' decisions", ["Team", "Decision", "Submission", "Reason"], decided, 4
        ),
        "errata": _moves(report["teams"]),
    }
    return {name: found for name, found in tables.items() if found.rows}


def ranking_text(report: Row) -> str:
    header, figures = _figures(report)
    rows = (
        [row["position"] or "-", row["team"], *cells, _prize(row)]
        for row, cells in zip(report["teams"], figures, strict=True)
    )
    parts = [text_table(["#", "Team", *header, "Prize"], rows)]
    parts += [f"{t.caption}:\n{text_table(t.header, t.rows)}" for t in rulings(report).values()]
    if report["fmr"]:
        parts.append(wrapped(f"Entries are ordered by {_ordered_by(report)}."))
    return "\n\n".join([*parts, " ".join([_winners(report), *_cautions(report), _cut_off(report)])])


def _flat(report: Row) -> list[Row]:
    def own(key: str, team: str, kind: str) -> str:
        return "; ".join(
            f"{r[kind]} ({r['submission'] or 'all'}): {r['reason']}"
            for r in report[key]
            if r["team"] == team
        )

    plain = ("team", "position", "average_rank", *SCORES, "chance_first", "eligible")
    return [
        {key: row[key] for key in plain}
        | dict(zip(("rank_low", "rank_high"), row["rank_interval"] or (None, None), strict=True))
        | {
            "reasons": "; ".join(row["reasons"]),
            "notes": " ".join(row["notes"]),
            "left_out": own("left_out", row["team"], "kind"),
            "decisions": own("decisions", row["team"], "decision"),
            "position_before_errata": (row["before_errata"] or [row])[0]["position"],
            "worst_fnmr": row["worst_fnmr"],
            "worst_group": row["worst_group"],
            "near_copies": "; ".join(row["near_copies"]),
            "winners_without": "; ".join(row["winners_without"] or ()),
            "worse_for_every_group_than": "; ".join(row["worse_for_every_group_than"]),
        }
        for row in report["teams"]
    ]


def write_ranking_csv(report: Row, path: Path, force: bool) -> None:
    rows = _flat(report)
    cells = (
        [spreadsheet_text(v) if isinstance(v, str) else v for v in row.values()] for row in rows
    )
    write_csv(path, list(rows[0]), cells, force=force)


def _drawn(report: Row) -> list[Row]:
    return [row for row in report["teams"] if row["rank_interval"]][:_DRAWN_TEAMS]


def _groups(report: Row) -> PaperTable:
    rows = [
        [
            row["side"],
            row["group"],
            f"{row['worst_in']} of {row['entries']}",
            number(row["median_shortfall"]),
        ]
        for row in report["groups"]
    ]
    return PaperTable(
        "The groups that ranked entries treat worst, under like conditions. The shortfall is in "
        "AUC, below an entry's best group. A small group can be worst by chance, in all entries at "
        "once.",
        ["Pairs", "Group", "Worst in", "Median shortfall"],
        rows,
        2,
    )


def write_ranking_paper(report: Row, folder: Path) -> None:
    from fairverify.report.figures import draw_trade_off

    from .figures import RANGES, draw_ranges, draw_worst_groups

    teams = report["teams"]
    header, figures = _figures(report, 6)
    rows = [
        [str(row["position"] or "-"), row["team"], *cells, "yes" if row["eligible"] else "no"]
        for row, cells in zip(teams, figures, strict=True)
    ]
    why = [[row["team"], reason] for row in teams for reason in row["reasons"]]
    doubts = " Read warnings.csv before you publish this." if report["warnings"] else ""
    tables = {
        "ranking": PaperTable(
            " ".join(["The final ranking.", _winners(report), *_cautions(report), _cut_off(report)])
            + doubts,
            ["#", "Team", *header, "Eligible"],
            rows,
            2,
        ),
        "reasons": PaperTable("Why entries cannot win a prize", ["Team", "Reason"], why, 2),
        "groups": _groups(report),
    } | rulings(report)
    systems = [row | {"name": row["team"]} for row in teams if row["position"]][:_NAMED_TEAMS]
    systems += [{"name": "Baseline", **report["baseline"]}] if report["baseline"] else []
    drawings: dict[str, tuple[str, Callable[[Any], None]]] = {
        key: (
            f"Accuracy against bias on {key.removeprefix('bias_')} pairs. Nearer the lower left is "
            "better.",
            partial(draw_trade_off, systems=systems, key=key),
        )
        for key in ("bias_positive", "bias_negative")
        if systems
    }
    if drawn := _drawn(report):
        drawings["ranges"] = (RANGES, partial(draw_ranges, teams=drawn))
    data = {"ranking": _flat(report)}
    if report["warnings"]:
        data["warnings"] = [{"warning": text} for text in report["warnings"]]
    if report["groups"]:
        caption = "In how many of the ranked entries each group has the lowest AUC."
        drawings["worst_groups"] = (caption, partial(draw_worst_groups, rows=report["groups"]))
        data["groups"] = report["groups"]
    write_paper(folder, {name: t for name, t in tables.items() if t.rows}, data, drawings)


def _stability(teams: list[Row]) -> Html:
    from fairverify.report.drawing import as_image, canvas

    from .figures import RANGES, draw_ranges

    with canvas(5.4, 1.0 + 0.32 * len(teams)) as figure:
        draw_ranges(figure, teams)
        return as_image(
            figure,
            "For each team, how often it takes each position when the people are resampled.",
            RANGES,
        )


def _as_html(found: PaperTable) -> Html:
    def left(cells: Sequence[str], name: str) -> list[object]:
        return [
            *(tag(name, text, cls="left") for text in cells[: found.labels]),
            *cells[found.labels :],
        ]

    return table(left(found.header, "div"), [left(row, "td") for row in found.rows])


def ranking_page(report: Row) -> str:
    teams = report["teams"]
    leaders = [row for row in teams if row["position"] == 1]
    finding = "No entry is ranked."
    if leaders:
        measure = "worst-group FNMR" if report["fmr"] else "mean rank"
        finding = f"First by {measure}: {' and '.join(row['team'] for row in leaders)}."
        if len(leaders) == 1 and leaders[0]["chance_first"] is not None:
            finding += (
                " With other people in the test, it would be first about "
                f"{leaders[0]['chance_first']:.0%} of the time."
            )
        finding = " ".join([_winners(report), finding, *_cautions(report)])
    header, figures = _figures(report)
    # The reasons go under the name, where a narrow screen has room for them.
    rows = [
        [row["position"] or "-", tag("td", row["team"], small(_prize(row)), cls="left"), *cells]
        for row, cells in zip(teams, figures, strict=True)
    ]
    drawn, groups = _drawn(report), _groups(report)
    baseline = ", ".join(
        f"{key} {number(value, 10)}" for key, value in (report["baseline"] or {}).items()
    )
    return page(
        "Final ranking",
        tag("p", finding, cls="finding"),
        table(["#", Html('<div class="left">Team and prize</div>'), *header], rows),
        join([tag("h2", "How firm is this order?"), _stability(drawn)]) if drawn else "",
        *(join([tag("h2", t.caption), _as_html(t)]) for t in rulings(report).values()),
        join(
            [
                tag("h2", "Who is treated worst?"),
                tag("p", groups.caption),
                _as_html(groups),
            ]
        )
        if groups.rows
        else "",
        tag("h2", "Rules"),
        tag(
            "p",
            f"{_cut_off(report)} A team's last valid submission counts. Entries more accurate than "
            f"the baseline are ordered by {_ordered_by(report)}. Once fact sheets are in, an entry "
            "without one is not ranked. A prize also needs a passed verification and independence "
            f"probe{'' if report['fmr'] else ', and both biases below those of the baseline'}.",
        ),
        tag(
            "p",
            f"Baseline: {baseline or 'none'}. Signature: {report['signature'] or 'unknown'}",
            cls="small",
        ),
        warning_notes(report["warnings"]),
    )
