"""The ranking's tables."""

from collections.abc import Iterator
from dataclasses import replace

from fairverify.metrics.shapes import SCORES
from fairverify.report.document import HTML, PAPER, TEXT, Cell, Noted, Row, Section, Table, only
from fairverify.report.formats import TITLES, number

from .results import Admitted, GroupTreatment, Standing, resampled


def _position(position: int | None) -> str:
    return str(position or "-")


def standings(teams: list[Standing], is_by_group: bool, caption: str) -> list[Section]:
    """A page puts the reasons under the name, where a narrow screen has room for them. A paper
    has less room still, and so fewer digits, and a table of reasons.
    """
    has_ranges = bool(resampled(teams))
    titles = ["Worst-group FNMR", "Worst group"] if is_by_group else ["Mean rank"]
    titles += [*TITLES.values(), *["95% range", "Chance of first"] * has_ranges]

    def figures(row: Standing, digits: int) -> list[str]:
        cells = [""] * (1 + is_by_group)
        if row.worst_fnmr is not None:
            cells = [f"{row.worst_fnmr:.3%}", row.worst_group or "none"]
        elif row.average_rank:
            cells = [number(row.average_rank, 2)]
        cells += ["" if score is None else number(score, digits) for score in row.scores.values()]
        if has_ranges and row.rank_interval:
            return [*cells, "{} to {}".format(*row.rank_interval), f"{row.chance_first:.0%}"]
        return cells + ["", ""] * has_ranges

    text, page, paper = list[list[Cell]](), list[list[Cell]](), list[list[Cell]]()
    for row in teams:
        place, prize = _position(row.position), "; ".join(row.reasons) or "eligible"
        text.append([place, row.team, *figures(row, 10), prize])
        page.append([place, Noted(row.team, prize), *figures(row, 10)])
        paper.append([place, row.team, *figures(row, 6), "yes" if row.eligible else "no"])
    why = [[row.team, reason] for row in teams for reason in row.reasons]
    reasons = Table(["Team", "Reason"], why, "Why entries cannot win a prize", 2, "reasons")
    printed = Table(["#", "Team", *titles, "Eligible"], paper, caption, 2, "ranking")
    return [
        only(TEXT, Table(["#", "Team", *titles, "Prize"], text)),
        only(HTML, Table(["#", "Team and prize", *titles], page, labels=2)),
        only(PAPER, printed, reasons),
    ]


def moves(teams: list[Standing]) -> Table:
    rows = []
    for row in teams:
        first = row.before_errata[0].scores.values() if row.before_errata else []
        both = zip(first, row.scores.values(), strict=False)
        if changes := [f"{b - a:+z.7f}" for a, b in both if a is not None and b is not None]:
            earlier = [_position(state.position) for state in row.before_errata]
            rows.append([row.team, *earlier, _position(row.position), *changes])
    states = [f"Before erratum {n + 1}" for n in range(len(teams[0].before_errata))]
    header = ["Team", *states, "Now", *(f"{title}, change" for title in TITLES.values())]
    return Table(header, rows, "What the errata moved", name="errata")


def rulings(teams: list[Standing], admitted: Admitted) -> Iterator[Section]:
    """What was left out, decided or moved. A page has each caption as a heading."""
    left_out = [[o.team, o.submission, f"{o.kind}: {o.reason}"] for o in admitted.left_out]
    decided = [[r.team, r.decision, r.submission or "all", r.reason] for r in admitted.decisions]
    header = ["Team", "Decision", "Submission", "Reason"]
    for table in (
        Table(["Team", "Submission", "Why"], left_out, "Left out", 3, "left_out"),
        Table(header, decided, "The organizers' decisions", 4, "decisions"),
        moves(teams),
    ):
        yield Section(table.caption, [only(HTML, replace(table, caption="")), only(~HTML, table)])


def groups(treatments: list[GroupTreatment]) -> Table:
    rows = [
        [row.side, row.group, f"{row.worst_in} of {row.entries}", number(row.median_shortfall)]
        for row in treatments
    ]
    caption = (
        "The groups that ranked entries treat worst, under like conditions. The shortfall is in "
        "AUC, below an entry's best group. A small group can be worst by chance, in all entries at "
        "once."
    )
    return Table(["Pairs", "Group", "Worst in", "Median shortfall"], rows, caption, 2, "groups")


def csv_row(row: Standing, admitted: Admitted) -> Row:
    left_out = (o for o in admitted.left_out if o.team == row.team)
    ruled = (r for r in admitted.decisions if r.team == row.team)
    low, high = row.rank_interval or (None, None)
    first_position = row.before_errata[0].position if row.before_errata else row.position
    return {
        "team": row.team,
        "position": row.position,
        "average_rank": row.average_rank,
        **{key: row.scores[key] for key in SCORES},
        "chance_first": row.chance_first,
        "eligible": row.eligible,
        "rank_low": low,
        "rank_high": high,
        "reasons": "; ".join(row.reasons),
        "notes": " ".join(row.notes),
        "left_out": "; ".join(f"{o.kind} ({o.submission}): {o.reason}" for o in left_out),
        "decisions": "; ".join(
            f"{r.decision} ({r.submission or 'all'}): {r.reason}" for r in ruled
        ),
        "position_before_errata": first_position,
        "worst_fnmr": row.worst_fnmr,
        "worst_group": row.worst_group,
        "near_copies": "; ".join(row.near_copies),
        "winners_without": "; ".join(row.winners_without or ()),
        "worse_for_every_group_than": "; ".join(row.worse_for_every_group_than),
    }
