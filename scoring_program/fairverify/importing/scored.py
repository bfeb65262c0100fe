"""A list's scores: which way they run, what looks wrong with them, and those that failed."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..errors import FairverifyError, Notice, first_few, quote
from ..io.failures import FailedComparisons, GroupFailed, Treatment
from ..metrics.arrays import Array
from ..metrics.design import Classes
from ..metrics.placements import Placements
from .pair_list import PairList

_UPSIDE_DOWN = 0.3  # an AUC below this is no weak system's, so the user must say the direction
_TELLS_APART = 0.7  # below this AUC, a column with no title may be the wrong one
_DIRECTIONS = ("--distances", "--similarities")
_FEWEST_STAND_INS = 5
_FEWEST_JUDGED = 50  # pairs. Fewer may well have two values, or no error
_BELOW = 0.1  # of the scores' range: how far below them all a failed comparison is put


def _auc(positive: Array, scores: Array) -> float | None:
    positive, scores = positive[~np.isnan(scores)], scores[~np.isnan(scores)]
    return Placements.of(positive, scores).auc() if 0 < positive.sum() < len(positive) else None


def _value_warnings(title: str, scores: Array, positive: Array) -> Iterator[Notice]:
    low, high, sample = np.nanmin(scores), np.nanmax(scores), scores[:: len(scores) // 2000 + 1]
    if len(scores) >= _FEWEST_JUDGED and not ((low < scores) & (scores < high)).any():
        text = f"{title} has at most two values, as decisions have. Give the scores behind them."
        yield Notice("scores-like-decisions", text)
    # Some programs write -1, 0 or 999 for a failure. Pairs of both kinds then share that end.
    for end in (low, high):
        at_end, others = scores == end, sample[(sample != end) & ~np.isnan(sample)]
        is_fine = len(np.unique(others)) > len(others) / 4 > _FEWEST_STAND_INS
        if is_fine and at_end.sum() >= _FEWEST_STAND_INS and 0 < positive[at_end].mean() < 1:
            yield Notice(
                "failure-stand-in",
                f"{title} is exactly {end:g} for {at_end.sum():,} pairs, of one person and of two. "
                "If that stands for a failed comparison, write nan in its place.",
            )
            return


def _auc_warnings(
    title: str, auc: float, turn: str, pairs: PairList, knows_people: bool
) -> Iterator[Notice]:
    if auc < 0.5:
        yield Notice(
            "scores-upside-down",
            f"{title} is lower for the same person than for strangers, so every figure will be "
            f"upside down. If that is its way, import again with {turn}.",
        )
    elif auc < _TELLS_APART and pairs.has_ids and not pairs.read_as.header:
        text = f"{title} hardly tells people apart (AUC {auc:.2f}). Check that it is the score."
        yield Notice("scores-near-chance", text)
    elif auc == 1 and not knows_people and len(pairs) >= _FEWEST_JUDGED:
        yield Notice(
            "labels-like-decisions",
            f"{title} makes no error, and no people are known who bear the labels out. If the "
            "labels are the system's own decisions, every figure is meaningless.",
        )


def oriented(
    pairs: PairList, positive: Array, distances: bool | None, knows_people: bool
) -> PairList:
    """With distances negated. An option or a title says which they are, and the AUC only checks."""
    scores, negated, warnings = {}, [], list[Notice]()
    for name, values in pairs.scores.items():
        if np.isnan(values).all():
            raise FairverifyError(
                f"{pairs.name}: every comparison of {quote(name)} failed, so it has no scores."
            )
        is_titled = len(pairs.scores) == 1 and pairs.read_as.header
        title = quote(pairs.read_as.score if is_titled else name)
        warnings += _value_warnings(title, values, positive)
        is_distance = name in pairs.distances if distances is None else distances
        if is_distance:
            negated.append(title)
        scores[name] = -values if is_distance else values
        if (auc := _auc(positive, scores[name])) is None:
            continue
        turn, keep = _DIRECTIONS[is_distance], _DIRECTIONS[not is_distance]
        if auc < _UPSIDE_DOWN and distances is None:
            kind, way = ("a distance", "higher") if is_distance else ("a similarity", "lower")
            raise FairverifyError(
                f"{pairs.name}: {title} would be read as {kind}, but is {way} for the same person "
                f"than for strangers. If that is its way, give {turn}. If not, check that the "
                f"label 1 means the same person, or give {keep} to import it as it is."
            )
        warnings += _auc_warnings(title, auc, turn, pairs, knows_people)
    said = pairs.read_as.score
    if negated:
        said = f"{said} ({'all' if len(negated) == len(scores) else 'some'} negated, as distances)"
    if negated and distances is None:
        text = f"Read as distances, and so negated: {first_few(negated, len(negated))}."
        warnings.insert(0, Notice("distances-negated", text))
    read_as = replace(pairs.read_as, score=said)
    return replace(pairs, scores=scores, read_as=read_as, warnings=[*pairs.warnings, *warnings])


def failures(
    pairs: PairList, positive: Array, groups: Classes, treatment: Treatment
) -> Iterator[FailedComparisons]:
    """Of each system that has any."""
    group, names = groups.pair_groups(*pairs.samples.codes) + 1, [None, *groups.labels]
    for name, scores in pairs.scores.items():
        if (failed := np.isnan(scores)).any():
            counts = (
                np.bincount(codes, minlength=len(names)).tolist()
                for codes in (group, group[failed], group[failed & positive])
            )
            rest, *rows = map(GroupFailed, names, *counts)
            rows = [row for row in (*rows, rest) if row.pairs]
            yield FailedComparisons(name, treatment, len(pairs), int(failed.sum()), rows)


def as_rejections(scores: Array) -> Array:
    low, high = np.nanmin(scores), np.nanmax(scores)
    below = min(low - _BELOW * (high - low or 1), np.nextafter(low, -np.inf))
    return np.where(np.isnan(scores), below, scores)
