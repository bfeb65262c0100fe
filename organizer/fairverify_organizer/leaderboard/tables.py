"""The final ranking's sentences and tables, which its text, its page and its paper share."""

from datetime import datetime

from fairverify.errors import in_series, quote
from fairverify.metrics.shapes import SCORES
from fairverify.report.formats import TITLES, number
from fairverify.report.table import Row, Table

from .results import Ranking, Standing
from .times import show_time


def figures(ranking: Ranking, digits: int = 10) -> Table:
    """The columns of figures, with a row for each team."""
    header = ["Worst-group FNMR", "Worst group"] if ranking.fmr else ["Mean rank"]
    header += TITLES.values()
    has_ranges = sum(bool(row.rank_interval) for row in ranking.teams) > 1
    header += ["95% range", "Chance of first"] if has_ranges else []

    def deciding(row: Standing) -> list[str]:
        if not ranking.fmr:
            return [number(row.average_rank, 2) if row.position else ""]
        if row.worst_fnmr is None:
            return ["", ""]
        return [f"{row.worst_fnmr:.3%}", row.worst_group or "none"]

    def cells(row: Standing) -> list[str]:
        scores = ["" if own is None else number(own, digits) for own in row.scores.values()]
        firmness = ["", ""] if has_ranges else []
        if has_ranges and row.rank_interval:
            firmness = ["{} to {}".format(*row.rank_interval), f"{row.chance_first:.0%}"]
        return deciding(row) + scores + firmness

    return Table(header, list(map(cells, ranking.teams)))


def position(row: Standing) -> str:
    return str(row.position or "-")


def prize(row: Standing) -> str:
    return "; ".join(row.reasons) or "eligible"


def winners(ranking: Ranking) -> str:
    if ranking.shortlist:
        return "This is a shortlist, with no winner. The final decides the prize."
    if ranking.undecided:
        return f"There is no winner until {' and '.join(ranking.undecided)} can be run."
    if not ranking.winners:
        return "No entry meets every condition for a prize yet."
    return f"First among those that can win a prize: {' and '.join(ranking.winners)}."


def cautions(ranking: Ranking) -> list[str]:
    """What a reader must know beside the winner's name."""
    found = [
        f"{row.team} is clearly worse than {' and '.join(better)} for some group, and better for "
        "none. These terms have no condition against such levelling down."
        for row in ranking.teams
        if (better := row.worse_for_every_group_than)
        and (row.position == 1 or row.team in ranking.winners)
        and not (ranking.shortlist or ranking.bars_levelling)
    ]
    if close := ranking.too_close:
        found.append(
            f"With {ranking.people:,} people, the {'reserve' if ranking.is_final else 'phase'} is "
            f"too small to tell {in_series(close, len(close))} apart."
        )
    for row in ranking.teams:
        if others := row.winners_without:
            found.append(f"Without {row.team}, the lead would go to {' and '.join(others)}.")
    if ranking.groups_left_out:
        groups = " and ".join(map(quote, ranking.groups_left_out))
        found.append(f"The order says nothing of {groups}, with too few pairs for this FMR.")
    return found


def ordered_by(ranking: Ranking) -> str:
    if not ranking.fmr:
        return f"their mean rank over the three scores, with {ranking.ties} ranks for ties"
    return (
        "the highest group's FNMR, at the loosest threshold that holds every group's FMR to "
        f"{ranking.fmr:g}. The mean of the groups' own AUCs breaks a tie"
    )


def cut_off(ranking: Ranking) -> str:
    if ranking.sealed and not (ranking.is_final and ranking.admitted.deadline):
        return "Every entry is a sealed run, made by the organizers."
    deadline, last_id = ranking.admitted.deadline, ranking.admitted.last_id
    text = "No deadline is known."
    if deadline:
        text = f"The deadline was {show_time(datetime.fromisoformat(deadline))}."
    if last_id is not None:
        return f"{text} The last submission id that counts is {last_id}."
    return text if deadline else f"{text} So late entries count."


def _moves(teams: list[Standing]) -> Table:
    header = [f"Before erratum {n + 1}" for n in range(len(teams[0].before_errata))]
    rows = []
    for row in teams:
        if not row.before_errata:
            continue
        both = zip(row.before_errata[0].scores.values(), row.scores.values(), strict=True)
        changes = [
            f"{now - then:+z.7f}" for then, now in both if then is not None and now is not None
        ]
        if changes:
            earlier = [str(state.position or "-") for state in row.before_errata]
            rows.append([row.team, *earlier, position(row), *changes])
    titles = [f"{title}, change" for title in TITLES.values()]
    return Table(["Team", *header, "Now", *titles], rows, "What the errata moved")


def rulings(ranking: Ranking) -> dict[str, Table]:
    """What was left out, decided or moved. Every form of the ranking shows these."""
    admitted = ranking.admitted
    left_out = [
        [own.team, own.submission, f"{own.kind}: {own.reason}"] for own in admitted.left_out
    ]
    decided = [
        [own.team, own.decision, own.submission or "all", own.reason] for own in admitted.decisions
    ]
    header = ["Team", "Decision", "Submission", "Reason"]
    tables = {
        "left_out": Table(["Team", "Submission", "Why"], left_out, "Left out", labels=3),
        "decisions": Table(header, decided, "The organizers' decisions", labels=4),
        "errata": _moves(ranking.teams),
    }
    return {name: found for name, found in tables.items() if found.rows}


def groups(ranking: Ranking) -> Table:
    rows = [
        [own.side, own.group, f"{own.worst_in} of {own.entries}", number(own.median_shortfall)]
        for own in ranking.groups
    ]
    caption = (
        "The groups that ranked entries treat worst, under like conditions. The shortfall is in "
        "AUC, below an entry's best group. A small group can be worst by chance, in all entries at "
        "once."
    )
    return Table(["Pairs", "Group", "Worst in", "Median shortfall"], rows, caption, labels=2)


def csv_row(ranking: Ranking, row: Standing) -> Row:
    left_out = (
        f"{own.kind} ({own.submission}): {own.reason}"
        for own in ranking.admitted.left_out
        if own.team == row.team
    )
    decisions = (
        f"{own.decision} ({own.submission or 'all'}): {own.reason}"
        for own in ranking.admitted.decisions
        if own.team == row.team
    )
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
        "left_out": "; ".join(left_out),
        "decisions": "; ".join(decisions),
        "position_before_errata": first_position,
        "worst_fnmr": row.worst_fnmr,
        "worst_group": row.worst_group,
        "near_copies": "; ".join(row.near_copies),
        "winners_without": "; ".join(row.winners_without or ()),
        "worse_for_every_group_than": "; ".join(row.worse_for_every_group_than),
    }
