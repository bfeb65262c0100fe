"""What a ranking points out. None of it changes the order."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from fairverify import Reference
from fairverify.errors import Notice, quote
from fairverify.metrics.arrays import Array
from fairverify.metrics.design import Design
from fairverify.metrics.shapes import NO_SCORES

from .results import BeforeErratum, Contender, GroupTreatment, Standing
from .standings import Rule, is_ranked

_COMPARISONS = 20_000  # for each kind of pair
_FEW_COMPARISONS = 200
_ALIKE = 0.95  # two real face models order about 70% alike
_CLOSE = 0.02  # of each figure's distance from its best value
_BEST = np.array([1, 0, 0])


def _hopefuls(rows: list[Standing]) -> list[Standing]:
    return [row for row in rows if row.eligible] or [row for row in rows if row.position]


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

    def leaders_without(absent: str | None) -> list[str]:
        places = rule.positions({team: merit for team, merit in merits.items() if team != absent})
        best = min((places[team] for team in hopefuls if team in places), default=0)
        return sorted(team for team in hopefuls if places.get(team) == best)

    leaders = leaders_without(None)
    without = {team: leaders_without(team) for team in merits if team not in leaders}
    pivots = {team: others for team, others in without.items() if others != leaders}
    return [replace(row, winners_without=pivots.get(row.team)) for row in rows]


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
                figures = merit.scores, merit.worst_fnmr, merit.mean_group_auc
                states.append(BeforeErratum(places.get(team), *figures))
            else:
                states.append(BeforeErratum(None, NO_SCORES))
    return [replace(row, before_errata=history[row.team]) for row in rows]


class Sketcher:
    """Some pairs, each with another of its own group and label. Any good system tells the labels
    apart; only a copy also orders such like pairs as another does, however it was shifted or cut.
    """

    def __init__(self, design: Design) -> None:
        rng, firsts, seconds = np.random.default_rng(0), [], []
        for side in (True, False):
            rows = rng.permutation(np.flatnonzero(design.positive == side))[:_COMPARISONS]
            rows = rows[np.argsort(design.group[rows], kind="stable")]
            is_like = design.group[rows[1:]] == design.group[rows[:-1]]
            firsts.append(rows[1:][is_like])
            seconds.append(rows[:-1][is_like])
        self.first, self.second = np.concatenate(firsts), np.concatenate(seconds)

    def sketch(self, scores: Array) -> Array:
        first, second = scores[self.first], scores[self.second]
        return (first > second).astype(np.int8) - (first < second)


def _are_alike(first: Contender, second: Contender) -> bool:
    if first.sketch is not None and second.sketch is not None:
        agreement = first.sketch * second.sketch  # 0 where either has a tie
        compared, agreed = int(np.count_nonzero(agreement)), int((agreement > 0).sum())
        is_alike = compared >= _FEW_COMPARISONS and agreed >= _ALIKE * compared
        return is_alike or first.fingerprint == second.fingerprint
    if not (first.scores and second.scores):
        return False
    ours, theirs = (np.abs(scores.values() - _BEST) for scores in (first.scores, second.scores))
    return bool((np.abs(ours - theirs) <= _CLOSE * np.maximum(ours, theirs)).all())


def near_copies(entries: list[Contender]) -> list[Notice]:
    """A warning for each family of copies. Also fills in each entry's `near_copies`."""
    family = {entry.team: entry.team for entry in entries}
    for first, second in combinations(entries, 2):
        if _are_alike(first, second):
            first.near_copies.append(second.team)
            second.near_copies.append(first.team)
            old, new = family[second.team], family[first.team]
            family = {team: new if name == old else name for team, name in family.items()}
    warnings: list[Notice] = []
    for name in dict.fromkeys(family.values()):
        members = [entry for entry in entries if family[entry.team] == name]
        if len(members) < 2:
            continue
        how = (
            f"puts {_ALIKE:.0%} or more of like pairs in the same order as another"
            if members[0].fingerprint
            else f"has three scores within {_CLOSE:.0%} of another's"
        )
        text = (
            f"The scores of {' and '.join(quote(entry.team) for entry in members)} are copies, "
            f"or near copies: each {how}. They may be one team, or may share a public model."
        )
        warnings.append(Notice("near-copies", text))
    return warnings


def worst_groups(entries: list[Contender], reference: Reference) -> list[GroupTreatment]:
    """For each side and group: the entries in which it has the lowest AUC, and its shortfall."""
    known = [entry.group_means for entry in entries if entry.group_means]
    rows = []
    for place, cells in enumerate(reference.design.sides if known else ()):
        means = np.array([sides[place] for sides in known])
        shortfall = means.max(axis=1, keepdims=True) - means
        is_worst = (shortfall > 0) & (shortfall == shortfall.max(axis=1, keepdims=True))
        rows += [
            GroupTreatment(
                side=cells.name,
                group=reference.design.group_names[cells.groups[column]],
                worst_in=int(is_worst[:, column].sum()),
                entries=len(known),
                median_shortfall=float(np.median(shortfall[:, column])),
            )
            for column in np.argsort(-is_worst.sum(axis=0), kind="stable")
        ]
    return rows
