"""How the order would differ: on the re-runs' scores, before an erratum, or without others."""

from itertools import product
from typing import Any

from fairverify import Reference
from fairverify.inputs.baseline import Baseline
from fairverify.metric.scores import SCORES

from ..verification.probe import PASSING
from ..verification.records import Record
from .rule import GROUP_AUC, WORST_FNMR, Rule
from .standings import in_the_running, is_ranked, score_reasons
from .teams import Contender

Row = dict[str, Any]


def _scores(row: Row) -> dict[str, float]:
    return {key: row[key] for key in (*SCORES, WORST_FNMR, GROUP_AUC) if row[key] is not None}


def winners(rows: list[Row], places: dict[str, int] | None = None) -> list[str]:
    """The first among those that can win a prize."""
    eligible: dict[str, Any] = {
        row["team"]: (places or {}).get(row["team"], row["position"])
        for row in rows
        if row["eligible"]
    }
    return [team for team, place in eligible.items() if place == min(eligible.values())]


def order_warnings(
    rows: list[Row], records: dict[str, Record], bar: Baseline | None, rule: Rule
) -> list[str]:
    """Also fills in each row's `rerun_position`."""
    ranked = [row for row in rows if row["position"]]
    again = {row["team"]: _scores(row) for row in ranked}
    warnings = []
    for team, scores in again.items():
        record = records.get(team)
        if record and record.verdict == "reproduced" and record.rerun and record.scores:
            for key in SCORES:  # as a difference, since the labels may have been amended since
                scores[key] += record.rerun[key] - record.scores[key]
            if rule.fmr and record.worst_change and record.worst_change.fmr == rule.fmr:
                scores[WORST_FNMR] += record.worst_change.fnmr
            elif rule.fmr and not record.is_exact:
                warnings.append(
                    f"{record.path} has no worst-group FNMR at this FMR, so it does not show that "
                    f"{team}'s code gives the one that is ranked. Put the rule in the reference's "
                    "phase.json, and verify again."
                )
    places = rule.positions(again)
    for row in rows:
        row["rerun_position"] = places.get(row["team"])
    if moved := [row for row in ranked if row["rerun_position"] != row["position"]]:
        moves = ", ".join(
            f"{r['team']} from {r['position']} to {r['rerun_position']}" for r in moved
        )
        warnings.append(
            f"The re-runs' scores, though within the tolerances, would change the order: {moves}."
        )
    warnings += [
        f"On its re-run's scores, {row['team']} would not beat the baseline."
        for row in ranked
        if bar and row["eligible"] and score_reasons(again[row["team"]], bar, rule)
    ]
    sound = {
        row["team"]: _scores(row)
        for row in ranked
        if row["verification"] in (None, "reproduced") and row["probe"] in (None, *PASSING)
    }
    if (others := winners(rows, rule.positions(sound))) != winners(rows):
        warnings.append(
            "Entries that failed verification shift the others' ranks. Without them, the prize "
            f"would go to {' and '.join(others)}. To take one out, exclude it in --decisions."
        )
    return warnings


def _first(scores: dict[str, dict[str, float]], hopefuls: list[str], rule: Rule) -> list[str]:
    places = rule.positions(scores)
    best = min(places[team] for team in hopefuls if team in places)
    return sorted(team for team in hopefuls if places.get(team) == best)


def _lies_between(own: dict[str, float], first: dict[str, float], second: dict[str, float]) -> bool:
    return any(min(first[k], second[k]) <= own[k] <= max(first[k], second[k]) for k in SCORES)


def pivot_warnings(rows: list[Row], rule: Rule) -> list[str]:
    """Entries that decide between others. Also fills in each row's `winners_without`.

    Until some entry meets every condition for a prize, first place stands for it.
    """
    scores = {row["team"]: _scores(row) for row in rows if row["position"]}
    eligible = [row["team"] for row in rows if row["eligible"]]
    hopefuls, what = eligible or list(scores), "the prize" if eligible else "first place"
    leaders = _first(scores, hopefuls, rule) if scores else []
    warnings, explained = [], set(leaders)
    for row in rows:
        row["winners_without"], team = None, row["team"]
        if team in scores and team not in leaders:
            rest = {other: own for other, own in scores.items() if other != team}
            if (others := _first(rest, hopefuls, rule)) != leaders:
                row["winners_without"] = others
                explained.update(others)
                warnings.append(
                    f"Without {team}, {what} would go to {' and '.join(others)}, and not to "
                    f"{' and '.join(leaders)}{' alone' if set(leaders) < set(others) else ''}."
                )
    # Several entries can together do what none does alone.
    for rival, leader in product(hopefuls, leaders[:1]):
        two = {team: scores[team] for team in (rival, leader)}
        if rival not in explained and _first(two, list(two), rule) == [rival]:
            between = [
                t for t in scores if t not in two and _lies_between(scores[t], *two.values())
            ]
            warnings.append(
                f"By themselves, {rival} would beat {leader}. {leader} is ahead only through the "
                f"entries that lie between their scores: {', '.join(between)}."
            )
    return warnings


def add_history(
    rows: list[Row], entries: list[Contender], earlier: list[Reference], rule: Rule
) -> None:
    """Each row's position and scores before each amendment, under the baseline of that time."""
    for row in rows:
        row["before_errata"] = []
    running = {entry.team for entry in in_the_running(entries)}
    for number, state in enumerate(earlier):
        scores = {e.team: own for e in entries if e.earlier and (own := e.earlier[number])}
        places = rule.positions(
            {t: own for t, own in scores.items() if t in running and is_ranked(own, state.baseline)}
        )
        for row in rows:
            then: Row = scores.get(row["team"]) or dict.fromkeys(SCORES)
            row["before_errata"].append({"position": places.get(row["team"]), **then})
