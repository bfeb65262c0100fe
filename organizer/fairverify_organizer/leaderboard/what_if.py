"""Who wins, and how that would differ: on the re-runs' scores, before an erratum, without others.

Each function that asks such a question returns the standings with its answer filled in.
"""

from dataclasses import replace

from fairverify import Reference
from fairverify.inputs.baseline import Baseline
from fairverify.results.common import NO_SCORES, SCORES, PerScore, Scores

from ..verification.probe import PASSING
from ..verification.records import Record
from .results import BeforeErratum, Merit, Standing
from .rule import Rule
from .standings import in_the_running, is_ranked, score_reasons
from .teams import Contender


def _merits(rows: list[Standing]) -> dict[str, Merit]:
    return {row.team: row.merit for row in rows if row.position and row.merit}


def _first(places: dict[str, int], hopefuls: list[str]) -> list[str]:
    placed = [team for team in hopefuls if team in places]
    best = min((places[team] for team in placed), default=None)
    return [team for team in placed if places[team] == best]


def _eligible(rows: list[Standing]) -> list[str]:
    return [row.team for row in rows if row.eligible]


def winners(rows: list[Standing]) -> list[str]:
    """The first among those that can win a prize."""
    return _first({row.team: row.position for row in rows if row.position}, _eligible(rows))


def _as_rerun(merit: Merit, record: Record, rule: Rule) -> Merit:
    """By what the re-run changed, since the labels may have been amended since."""
    claimed, rerun, by_group = record.scores, record.rerun, merit.by_group
    if not (claimed and rerun):
        return merit
    scores = PerScore.of(lambda key: merit.scores[key] + (rerun[key] - claimed[key]))
    if by_group and rule.fmr and (change := record.change_at(rule.fmr)) is not None:
        by_group = replace(by_group, worst_fnmr=by_group.worst_fnmr + change)
    return Merit(scores, by_group)


def with_reruns(
    rows: list[Standing], records: dict[str, Record], bar: Baseline | None, rule: Rule
) -> tuple[list[Standing], list[str]]:
    """Where each would stand on its re-run's scores, and warnings."""
    again, warnings = _merits(rows), []
    for team, merit in again.items():
        record = records.get(team)
        if not record or record.verdict != "reproduced":
            continue
        again[team] = _as_rerun(merit, record, rule)
        if rule.fmr and not (record.is_exact or record.change_at(rule.fmr) is not None):
            warnings.append(
                f"{record.path} has no worst-group FNMR at this FMR, so it does not show that "
                f"{team}'s code gives the one that is ranked. Put the rule in the reference's "
                "phase.json, and verify again."
            )
    places = rule.positions(again)
    rows = [replace(row, rerun_position=places.get(row.team)) for row in rows]
    if moved := [row for row in rows if row.rerun_position != row.position]:
        moves = ", ".join(f"{r.team} from {r.position} to {r.rerun_position}" for r in moved)
        warnings.append(
            f"The re-runs' scores, though within the tolerances, would change the order: {moves}."
        )
    warnings += [
        f"On its re-run's scores, {team} would not beat the baseline."
        for team in _eligible(rows)
        if score_reasons(again[team].scores, bar, rule)
    ]
    return rows, warnings


def failure_warnings(rows: list[Standing], rule: Rule) -> list[str]:
    """Entries that failed verification are still ranked, and so can decide between others."""
    sound = [
        row
        for row in rows
        if row.verification in (None, "reproduced") and row.probe in (None, *PASSING)
    ]
    others = _first(rule.positions(_merits(sound)), _eligible(rows))
    if others == winners(rows):
        return []
    return [
        "Entries that failed verification shift the others' ranks. Without them, the prize "
        f"would go to {' and '.join(others)}. To take one out, exclude it in --decisions."
    ]


def _lies_between(own: Scores, first: Scores, second: Scores) -> bool:
    return any(min(first[k], second[k]) <= own[k] <= max(first[k], second[k]) for k in SCORES)


def _ahead_through_others(merits: dict[str, Merit], rival: str, leader: str, rule: Rule) -> str:
    """A warning, or nothing. Several entries can together do what none does alone."""
    two = {team: merits[team] for team in (rival, leader)}
    if _first(rule.positions(two), [rival, leader]) != [rival]:
        return ""
    ends = merits[rival].scores, merits[leader].scores
    others = (team for team in merits if team not in two)
    between = [team for team in others if _lies_between(merits[team].scores, *ends)]
    return (
        f"By themselves, {rival} would beat {leader}. {leader} is ahead only through the "
        f"entries that lie between their scores: {', '.join(between)}."
    )


def with_pivots(rows: list[Standing], rule: Rule) -> tuple[list[Standing], list[str]]:
    """Who would win without each entry, where that is someone else; and warnings.

    Until some entry meets every condition for a prize, first place stands for it.
    """
    merits, eligible = _merits(rows), _eligible(rows)
    hopefuls = eligible or list(merits)
    what = "the prize" if eligible else "first place"
    leaders = sorted(_first(rule.positions(merits), hopefuls))
    without, warnings = {}, []
    for team in (team for team in merits if team not in leaders):
        rest = {other: own for other, own in merits.items() if other != team}
        if (others := sorted(_first(rule.positions(rest), hopefuls))) != leaders:
            without[team] = others
            warnings.append(
                f"Without {team}, {what} would go to {' and '.join(others)}, and not to "
                f"{' and '.join(leaders)}{' alone' if set(leaders) < set(others) else ''}."
            )
    explained = set(leaders).union(*without.values())
    for rival in (team for team in hopefuls if team not in explained):
        if warning := _ahead_through_others(merits, rival, leaders[0], rule):
            warnings.append(warning)
    return [replace(row, winners_without=without.get(row.team)) for row in rows], warnings


def with_history(
    rows: list[Standing], entries: list[Contender], earlier: list[Reference], rule: Rule
) -> list[Standing]:
    """Each one's position and scores before each amendment, under the baseline of that time."""
    running = {entry.team for entry in in_the_running(entries)}
    history: dict[str, list[BeforeErratum]] = {row.team: [] for row in rows}
    for number, state in enumerate(earlier):
        then = {entry.team: entry.earlier[number] for entry in entries if entry.earlier}
        merits = {team: own for team, own in then.items() if own}
        ranked = {
            team: own
            for team, own in merits.items()
            if team in running and is_ranked(own.scores, state.baseline)
        }
        places = rule.positions(ranked)
        for team, states in history.items():
            if own := merits.get(team):
                states.append(BeforeErratum(places.get(team), own.scores, own.by_group))
            else:
                states.append(BeforeErratum(None, NO_SCORES))
    return [replace(row, before_errata=history[row.team]) for row in rows]
