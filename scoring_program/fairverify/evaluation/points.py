"""One system's errors on every pair, at one threshold."""

from collections.abc import Sequence

import numpy as np

from ..metrics.arrays import Array, rows_by_code, unordered_key
from ..metrics.rates import gini, highest_over_geomean, highest_over_lowest
from ..metrics.shapes import PerError
from ..metrics.sweep.every_pair import EveryPair
from ..metrics.sweep.identification import search
from ..metrics.sweep.tail import ScoredPairs
from ..stats.tallies import Tally, count_by_person, tally
from .results import GroupPoint, GroupSearches, Identification, Point, WorstPairs, WrongPair

_SHOWN_PAIRS, _SEARCHED_PAIRS = 8, 100_000


def _cross(pairs: EveryPair, cut: float) -> dict[str, dict[str, float | None]]:
    population, matches = pairs.population, pairs.errors("fmr", cut)
    names, size = population.group_names, len(population.group_names) + 1
    code = population.group.astype(np.int32) + 1  # 0 is no group
    cells = np.bincount(code[matches.first] * size + code[matches.second], minlength=size**2)
    one_way = cells.reshape(size, size)[1:, 1:]
    errors = one_way + one_way.T - np.diag(np.diag(one_way))
    return {
        name: {other: e / n if n else None for other, e, n in zip(names, row, sizes, strict=True)}
        for name, row, sizes in zip(
            names, errors.tolist(), population.cross_negatives.tolist(), strict=True
        )
    }


def _counts(groups: Tally) -> list[int]:
    return groups.errors.astype(int).tolist()


def point_at(
    pairs: EveryPair, tallies: PerError[Tally], cut: float, target: float | None, threshold: float
) -> Point:
    everyone, fmr, fnmr = pairs.ranked.everyone, tallies.fmr, tallies.fnmr
    columns = _counts(fmr), _counts(fnmr), fmr.rates, fnmr.rates, fmr.intervals(), fnmr.intervals()
    counts = PerError.of(lambda kind: (tallies[kind].errors, tallies[kind].pairs))
    return Point(
        target=target,
        threshold=threshold,
        false_matches=everyone.false_matches(cut),
        false_non_matches=everyone.false_non_matches(cut),
        fmr=everyone.rate("fmr", cut) or 0.0,
        fnmr=everyone.rate("fnmr", cut) or 0.0,
        fmr_interval=tally([everyone], "fmr", cut).intervals()[0],
        fnmr_interval=tally([everyone], "fnmr", cut).intervals()[0],
        highest_over_lowest=PerError.of(lambda kind: highest_over_lowest(*counts[kind])),
        highest_over_geomean=PerError.of(lambda kind: highest_over_geomean(*counts[kind])),
        gini=PerError.of(lambda kind: gini(*counts[kind])),
        cross=_cross(pairs, cut),
        groups=list(map(GroupPoint, fmr.names, *columns)),
    )


def identification_at(pairs: EveryPair, cut: float, point: Point) -> Identification:
    population, searches = pairs.population, search(pairs, cut)
    names, person = population.group_names, population.person[searches.images]
    members = rows_by_code(population.group[searches.images], len(names))
    fpir, fnir = (
        Tally.of(
            names, [count_by_person(person[rows], person[rows[wrong[rows]]]) for rows in members]
        )
        for wrong in (searches.false_positive, searches.false_negative)
    )
    counts = map(len, members), _counts(fpir), _counts(fnir)
    rates = fpir.rates, fnir.rates, fpir.intervals(), fnir.intervals()
    return Identification(
        target=point.target,
        threshold=point.threshold,
        enrolled=len(population.photos),
        searches=len(searches.images),
        fpir=float(searches.false_positive.mean()),
        fnir=float(searches.false_negative.mean()),
        groups=list(map(GroupSearches, names, *counts, *rates)),
    )


def worst_pairs(
    pairs: EveryPair, cut: float, ids: Sequence[str], people: Sequence[str], sign: int
) -> WorstPairs:
    """One for each person or couple, since one wrong label would otherwise fill the list."""
    person = pairs.population.person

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
