"""Who wins, and how that would differ: with other people, before an erratum, without others."""

from dataclasses import replace

from fairverify import Reference
from fairverify.metrics.shapes import NO_SCORES

from .results import BeforeErratum, Standing
from .rule import Rule
from .standings import is_ranked
from .teams import Contender


def _first(places: dict[str, int], hopefuls: list[str]) -> list[str]:
    best = min((places[team] for team in hopefuls if team in places), default=0)
    return [team for team in hopefuls if places.get(team) == best]


def _hopefuls(rows: list[Standing]) -> list[Standing]:
    return [row for row in rows if row.eligible] or [row for row in rows if row.position]


def winners(rows: list[Standing]) -> list[str]:
    """The first among those that can win a prize."""
    places = {row.team: row.position for row in rows if row.position and row.eligible}
    return _first(places, list(places))


def too_close(rows: list[Standing]) -> list[str]:
    """The leader, and those who could take its place had other people been tested; or nobody."""
    hopefuls = _hopefuls(rows)
    close = [
        row.team
        for row in hopefuls
        if not row.rank_interval or row.rank_interval[0] <= (hopefuls[0].position or 0)
    ]
    return close if len(close) > 1 else []


def with_pivots(rows: list[Standing], rule: Rule) -> list[Standing]:
    """Who would win without each entry, where that is someone else.

    Until some entry meets every condition for a prize, first place stands for it.
    """
    merits = {row.team: row.merit for row in rows if row.position and row.merit}
    hopefuls = [row.team for row in _hopefuls(rows)]
    leaders, without = sorted(_first(rule.positions(merits), hopefuls)), {}
    for team in (team for team in merits if team not in leaders):
        rest = {other: merit for other, merit in merits.items() if other != team}
        if (others := sorted(_first(rule.positions(rest), hopefuls))) != leaders:
            without[team] = others
    return [replace(row, winners_without=without.get(row.team)) for row in rows]


def with_history(
    rows: list[Standing],
    entries: list[Contender],
    running: set[str],
    earlier: list[Reference],
    rule: Rule,
) -> list[Standing]:
    """Each one's position and scores before each amendment, under the baseline of that time."""
    history: dict[str, list[BeforeErratum]] = {row.team: [] for row in rows}
    for number, state in enumerate(earlier):
        merits = {e.team: then for e in entries if e.earlier and (then := e.earlier[number])}
        beats = (team for team in merits if is_ranked(merits[team].scores, state.baseline))
        places = rule.positions({team: merits[team] for team in beats if team in running})
        for team, states in history.items():
            if merit := merits.get(team):
                states.append(BeforeErratum(places.get(team), merit.scores, merit.by_group))
            else:
                states.append(BeforeErratum(None, NO_SCORES))
    return [replace(row, before_errata=history[row.team]) for row in rows]
