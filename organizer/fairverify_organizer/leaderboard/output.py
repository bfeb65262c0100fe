"""The final ranking as a table, a CSV and a page."""

from pathlib import Path
from typing import Any

from fairverify.kit.outputs import spreadsheet_text, write_csv
from fairverify.kit.terminal import text_table
from fairverify.metric.scores import SCORES
from fairverify.report.formats import TITLES, number
from fairverify.report.markup import Html, join, page, small, table, tag, warning_notes

Row = dict[str, Any]
_DRAWN_TEAMS = 25


def _figures(teams: list[Row]) -> tuple[list[str], list[list[str]]]:
    """The titles of the columns of figures, and each team's cells under them."""
    header = ["Mean rank", *TITLES.values()]
    rows = [
        [
            number(row["average_rank"], 2) if row["position"] else "",
            *("" if row[key] is None else number(row[key], 10) for key in SCORES),
        ]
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


def ranking_text(report: Row) -> str:
    header, figures = _figures(report["teams"])
    rows = (
        [row["position"] or "-", row["team"], *cells, _prize(row)]
        for row, cells in zip(report["teams"], figures, strict=True)
    )
    return text_table(["#", "Team", *header, "Prize"], rows)


def write_ranking_csv(report: Row, path: Path, force: bool) -> None:
    plain = ("position", "average_rank", *SCORES, "chance_first", "eligible")
    rows = (
        [
            spreadsheet_text(row["team"]),
            *(row[key] for key in plain),
            *(row["rank_interval"] or (None, None)),
            spreadsheet_text("; ".join(row["reasons"])),
        ]
        for row in report["teams"]
    )
    write_csv(path, ["team", *plain, "rank_low", "rank_high", "reasons"], rows, force=force)


def _stability(teams: list[Row]) -> Html:
    from fairverify.report.drawing import COLOURS, as_image, canvas, label

    last = max(row["rank_interval"][1] for row in teams)
    with canvas(5.4, 1.0 + 0.32 * len(teams)) as figure:
        axes = figure.subplots()
        for y, row in enumerate(teams):
            shares = row["position_shares"][:last]
            axes.plot(row["rank_interval"], [y, y], color="#4f5b6b", lw=0.8, zorder=1)
            axes.scatter(
                range(1, last + 1), [y] * last, [330 * s for s in shares], COLOURS[5], linewidths=0
            )
            axes.plot(row["position"], y, "x", color="black")
        axes.set_yticks(range(len(teams)), [label(row["team"], 24) for row in teams])
        axes.set_xticks(range(1, last + 1, -(-last // 15)))
        axes.set(xlim=(0.4, last + 0.6), ylim=(len(teams) - 0.4, -0.6), xlabel="Position")
        return as_image(
            figure,
            "For each team, how often it takes each position when the people are resampled.",
            "A cross is the official position. A disc's area is how often the team would land "
            "there with other people in the test; the line covers 95% of those draws.",
        )


def ranking_page(report: Row) -> str:
    teams = report["teams"]
    leaders = [row for row in teams if row["position"] == 1]
    finding = "No entry is accurate enough to be ranked."
    if leaders:
        finding = f"First by mean rank: {' and '.join(row['team'] for row in leaders)}."
        if len(leaders) == 1 and leaders[0]["chance_first"] is not None:
            finding += (
                " With other people in the test, it would be first about "
                f"{leaders[0]['chance_first']:.0%} of the time."
            )
        eligible = [row for row in teams if row["eligible"]]
        best = " and ".join(
            row["team"] for row in eligible if row["position"] == eligible[0]["position"]
        )
        finding += (
            f" First among those that can win a prize: {best}."
            if best
            else " No entry meets every condition for a prize yet."
        )
    header, figures = _figures(teams)
    # The reasons go under the name, where a narrow screen has room for them.
    rows = [
        [row["position"] or "-", tag("td", row["team"], small(_prize(row)), cls="left"), *cells]
        for row, cells in zip(teams, figures, strict=True)
    ]
    drawn = [row for row in teams if row["rank_interval"]][:_DRAWN_TEAMS]
    baseline = ", ".join(
        f"{key} {number(value, 10)}" for key, value in (report["baseline"] or {}).items()
    )
    return page(
        "Final ranking",
        tag("p", finding, cls="finding"),
        table(["#", Html('<div class="left">Team and prize</div>'), *header], rows),
        join([tag("h2", "How firm is this order?"), _stability(drawn)]) if drawn else "",
        tag("h2", "Rules"),
        tag(
            "p",
            "A team's last valid submission counts. Entries more accurate than the baseline are "
            "ordered by their "
            f"mean rank over the three scores, with {report['ties']} ranks for ties. A prize also "
            "needs both biases below the baseline's, a passed verification and a fact sheet.",
        ),
        tag(
            "p",
            f"Baseline: {baseline or 'none'}. Signature: {report['signature'] or 'unknown'}",
            cls="small",
        ),
        warning_notes(report["warnings"]),
    )
