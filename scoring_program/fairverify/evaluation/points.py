"""One system's errors on every pair, at one threshold.

A threshold or a score is a cosine or a distance, as the user would write it.
"""

from dataclasses import dataclass

import numpy as np

from ..encoding import Hidden, Inline
from ..io.annotations import Annotations
from ..metrics.arrays import Array, rows_by_code, unordered_key
from ..metrics.ranked import Decisions
from ..metrics.rates import gini, highest_over_geomean, highest_over_lowest
from ..metrics.shapes import ErrorName, Interval, PerError
from ..metrics.sweep.every_pair import EveryPair
from ..metrics.sweep.tail import ScoredPairs
from ..stats.tallies import Tally, count_by_person, tally

_SHOWN_PAIRS, _SEARCHED_PAIRS = 8, 100_000


@dataclass(frozen=True)
class GroupPoint:
    group: str
    false_matches: int
    false_non_matches: int
    fmr: float | None  # None: the group has no such pairs
    fnmr: float | None
    fmr_interval: Interval | None
    fnmr_interval: Interval | None
    decisions: Inline[Decisions | None]  # where any image failed


@dataclass(frozen=True)
class Point:
    target: float | None  # None: the threshold was given
    threshold: float
    false_matches: int
    false_non_matches: int
    fmr: float
    fnmr: float
    fmr_interval: Interval | None
    fnmr_interval: Interval | None
    decisions: Inline[Decisions | None]
    highest_over_lowest: PerError[float | None]
    highest_over_geomean: PerError[float | None]
    gini: PerError[float | None]
    cross: dict[str, dict[str, float | None]]
    groups: list[GroupPoint]
    typed_threshold: Hidden[str]


@dataclass(frozen=True)
class GroupSearches:
    group: str
    searches: int
    false_positives: int
    false_negatives: int
    fpir: float | None
    fnir: float | None
    fpir_interval: Interval | None
    fnir_interval: Interval | None


@dataclass(frozen=True)
class Identification:
    target: float | None
    threshold: float
    enrolled: int
    searches: int
    fpir: float
    fnir: float
    groups: list[GroupSearches]


@dataclass(frozen=True)
class WrongPair:
    ids: tuple[str, str]
    people: tuple[str, str]
    score: float


@dataclass(frozen=True)
class WorstPairs:
    false_matches: list[WrongPair]
    false_non_matches: list[WrongPair]


def _cross(pairs: EveryPair, cut: float) -> dict[str, dict[str, float | None]]:
    population, matches = pairs.population, pairs.errors("fmr", cut)
    names, size = population.group_names, len(population.group_names) + 1
    scored = population.only(pairs.works)
    code = population.group.astype(np.int32) + 1  # 0 is no group
    cells = np.bincount(code[matches.first] * size + code[matches.second], minlength=size**2)
    one_way = cells.reshape(size, size)[1:, 1:]
    errors = one_way + one_way.T - np.diag(np.diag(one_way))
    return {
        name: {other: e / n if n else None for other, e, n in zip(names, row, sizes, strict=True)}
        for name, row, sizes in zip(
            names, errors.tolist(), scored.cross_negatives.tolist(), strict=True
        )
    }


def _counts(groups: Tally) -> list[int]:
    return groups.errors.astype(int).tolist()


def point_at(
    pairs: EveryPair, tallies: PerError[Tally], cut: float, target: float | None, threshold: float
) -> Point:
    system, everyone, fmr, fnmr = pairs.ranked, pairs.everyone, tallies.fmr, tallies.fnmr
    columns = _counts(fmr), _counts(fnmr), fmr.rates, fnmr.rates, fmr.intervals(), fnmr.intervals()
    counts = PerError.of(lambda kind: (tallies[kind].errors, tallies[kind].pairs))
    decisions = (system.decisions(group, cut) for group in system.groups)
    return Point(
        target=target,
        threshold=threshold,
        false_matches=everyone.false_matches(cut),
        false_non_matches=everyone.false_non_matches(cut),
        fmr=everyone.rate("fmr", cut) or 0.0,
        fnmr=everyone.rate("fnmr", cut) or 0.0,
        fmr_interval=tally([everyone], "fmr", cut).intervals()[0],
        fnmr_interval=tally([everyone], "fnmr", cut).intervals()[0],
        decisions=system.decisions(everyone, cut),
        highest_over_lowest=PerError.of(lambda kind: highest_over_lowest(*counts[kind])),
        highest_over_geomean=PerError.of(lambda kind: highest_over_geomean(*counts[kind])),
        gini=PerError.of(lambda kind: gini(*counts[kind])),
        cross=_cross(pairs, cut),
        groups=list(map(GroupPoint, fmr.names, *columns, decisions)),
        typed_threshold=system.typed_threshold(cut, threshold),
    )


def identification_at(pairs: EveryPair, cut: float, point: Point) -> Identification:
    """1:N search. Each person's first image is enrolled, and the other images search."""
    population, names = pairs.population, pairs.population.group_names
    is_enrolled = np.zeros(len(population.person), bool)
    is_enrolled[np.unique(population.person, return_index=True)[1]] = True

    def has_error(kind: ErrorName) -> Array:
        """For each search: whether someone else's entry is accepted, or its own is not."""
        first, second, _ = pairs.errors(kind, cut)
        is_wrong = np.zeros_like(is_enrolled)
        is_wrong[first[is_enrolled[second]]] = is_wrong[second[is_enrolled[first]]] = True
        return is_wrong[~is_enrolled]

    is_false_positive, is_false_negative = has_error("fmr"), has_error("fnmr")
    person = population.person[~is_enrolled]
    members = rows_by_code(population.group[~is_enrolled], len(names))
    works = pairs.works[~is_enrolled]  # a search that failed can find no one, and is in no FPIR

    def by_group(counted: list[Array], is_wrong: Array) -> Tally:
        trials = ((np.bincount(person[r]), np.bincount(person[r], is_wrong[r])) for r in counted)
        return Tally.of(names, [count_by_person(*trial) for trial in trials])

    fpir = by_group([rows[works[rows]] for rows in members], is_false_positive)
    fnir = by_group(members, is_false_negative)
    counts = map(len, members), _counts(fpir), _counts(fnir)
    rates = fpir.rates, fnir.rates, fpir.intervals(), fnir.intervals()
    return Identification(
        target=point.target,
        threshold=point.threshold,
        enrolled=int(is_enrolled.sum()),
        searches=len(person),
        fpir=float(is_false_positive.sum() / max(works.sum(), 1)),
        fnir=float(is_false_negative.sum() / max(len(person), 1)),
        groups=list(map(GroupSearches, names, *counts, *rates)),
    )


def worst_pairs(pairs: EveryPair, cut: float, images: Annotations) -> WorstPairs:
    """One for each person or couple, since one wrong label would otherwise fill the list."""
    ids, person, people = images.ids, images.subjects.codes, images.subjects.words
    sign = -1 if pairs.matcher.is_distance else 1

    def distinct(wrong: ScoredPairs) -> list[WrongPair]:
        wrong = wrong.only(np.flatnonzero(np.isfinite(wrong.scores))[:_SEARCHED_PAIRS])
        couple: Array = unordered_key(person[wrong.first], person[wrong.second], len(people))
        shown = wrong.only(np.sort(np.unique(couple, return_index=True)[1])[:_SHOWN_PAIRS])
        return [
            # Far from a threshold, a score has only single precision.
            WrongPair((ids[a], ids[b]), (people[person[a]], people[person[b]]), float(f"{s:.5g}"))
            for a, b, s in zip(shown.first, shown.second, sign * shown.scores, strict=True)
        ]

    return WorstPairs(distinct(pairs.errors("fmr", cut)), distinct(pairs.errors("fnmr", cut)))
