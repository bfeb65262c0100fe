"""A list's scores: which way they run, whether they bear its layout out, and those that failed."""

from dataclasses import replace

import numpy as np

from ..errors import FairverifyError, first_few, quote
from ..io.failures import FailedComparisons, GroupFailed, Treatment
from ..metrics.arrays import Array
from ..metrics.design import Classes
from ..metrics.placements import Placements
from .pair_list import PairList
from .sheet import FEW_VALUES

_TELLS_APART = 0.7  # the AUC from which a column that nothing names may pass for scores
_FEWEST_STAND_INS = 5
_BELOW = 0.1  # of the scores' range: how far below them all a failed comparison is put


def _auc(positive: Array, scores: Array) -> float | None:
    if (failed := np.isnan(scores)).any():
        positive, scores = positive[~failed], scores[~failed]
    return Placements.of(positive, scores).auc() if 0 < positive.sum() < len(positive) else None


def _stand_in_warnings(title: str, scores: Array, positive: Array) -> list[str]:
    """Some programs write -1, 0 or 999 for a failure. Pairs of both kinds then share that end."""
    for end in (np.nanmin(scores), np.nanmax(scores)):
        at_end, others = scores == end, scores[:: len(scores) // 2000 + 1]
        others = others[(others != end) & ~np.isnan(others)]
        is_fine = len(np.unique(others)) > len(others) / 4 > _FEWEST_STAND_INS
        if is_fine and at_end.sum() >= _FEWEST_STAND_INS and 0 < positive[at_end].mean() < 1:
            return [
                f"{title} is exactly {end:g} for {at_end.sum():,} pairs, of one person and of two. "
                "If that stands for a failed comparison, write nan in its place."
            ]
    return []


def oriented(
    pairs: PairList, positive: Array, distances: bool | None
) -> tuple[PairList, dict[str, float | None]]:
    """With distances negated; and each system's AUC."""
    scores, aucs, negated, warnings = {}, {}, [], []
    for name, own in pairs.scores.items():
        if np.isnan(own).all():
            raise FairverifyError(
                f"{pairs.name}: every comparison of {quote(name)} failed, so it has no scores."
            )
        auc = _auc(positive, own)
        title = quote(
            pairs.read_as.score if len(pairs.scores) == 1 and pairs.read_as.header else name
        )
        # A name alone does not turn round scores that are higher for the same person.
        is_named = name in pairs.distances and (pairs.distances[name] or (auc or 0) <= 0.5)
        if is_distance := is_named if distances is None else distances:
            negated.append(title)
        elif distances is None and name in pairs.distances:
            warnings.append(
                f"{title} is named as a distance, but is higher where the label says one person, "
                "so it was not negated. Check that the label 1 means the same person."
            )
        warnings += _stand_in_warnings(title, own, positive)
        scores[name] = -own if is_distance else own
        aucs[name] = auc = 1 - auc if is_distance and auc is not None else auc
        if auc is not None and auc < 0.5:
            fix = "--similarities" if is_distance else "--distances"
            warnings.append(
                f"{title} is lower for the same person than for strangers, so every figure "
                f"will be upside down. If that is its way, import again with {fix}."
            )
    if negated and distances is None:
        warnings.insert(
            0, f"Read as distances, and so negated: {first_few(negated, len(negated))}."
        )
    said = pairs.read_as.score
    if negated:
        said = f"{said} ({'all' if len(negated) == len(scores) else 'some'} negated, as distances)"
    found = replace(pairs, scores=scores, warnings=pairs.warnings + warnings)
    return replace(found, read_as=replace(pairs.read_as, score=said)), aucs


def require_borne_out(
    pairs: PairList, aucs: dict[str, float | None], knows_people: bool, distances: bool | None
) -> None:
    is_inverted = any(own is not None and own < 1 - _TELLS_APART for own in aucs.values())
    for doubt in pairs.doubts:
        unproven = aucs if doubt.layout and not knows_people else doubt.scores
        weak = [own for name in unproven if (own := aucs[name]) is not None and own < _TELLS_APART]
        # Folds or codes that are 0 for two people part the two kinds without an error.
        codes = [
            n
            for n in doubt.scores
            if aucs[n] == 1 and len(np.unique(pairs.scores[n])) <= FEW_VALUES
        ]
        if codes:
            reason = "what would be the score has few values, and only repeats the label"
        elif doubt.label and not knows_people:
            reason = f"no people are known who would bear out {doubt.label} as the label"
        elif doubt.layout and is_inverted and distances is None:
            raise FairverifyError(
                f"{doubt.opening} what would be the score is lower for the same person than for "
                "strangers. If it is a distance, give --distances. If not, check the labels. "
                f"{doubt.preview}"
            )
        elif weak:
            reason = f"what would be the score hardly tells people apart (AUC {weak[0]:.2f})"
        else:
            continue
        raise FairverifyError(f"{doubt.opening} {reason}. {doubt.fix} {doubt.preview}")


def failures(
    pairs: PairList, positive: Array, groups: Classes, treatment: Treatment
) -> list[FailedComparisons]:
    """Of each system that has any."""
    found = []
    for name, scores in pairs.scores.items():
        if (failed := np.isnan(scores)).any():
            group, names = groups.pair_groups(*pairs.samples.codes) + 1, [None, *groups.labels]
            counts = (
                np.bincount(own, minlength=len(names)).tolist()
                for own in (group, group[failed], group[failed & positive])
            )
            rest, *rows = map(GroupFailed, names, *counts)
            rows = [own for own in (*rows, rest) if own.pairs]
            found.append(FailedComparisons(name, treatment, len(pairs), int(failed.sum()), rows))
    return found


def as_rejections(scores: Array) -> Array:
    if not np.isnan(scores).any():
        return scores
    low, high = np.nanmin(scores), np.nanmax(scores)
    below = min(low - _BELOW * (high - low or 1), np.nextafter(low, -np.inf))
    return np.where(np.isnan(scores), below, scores)
