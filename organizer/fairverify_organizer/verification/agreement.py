"""Do two runs agree: a re-run with the submission, and a probe with the entry's own rounding?

A probe's change is measured by the number of the entry's scores that it passes, which is all that
the metric sees. Its size means nothing, since the scale is the team's to choose.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import scipy  # its parts load on first use

from fairverify.metrics.arrays import Array
from fairverify.metrics.shapes import SCORES, Scores

_CHANCE = 1e-4  # of a false alarm, for each of the tests
_ROUNDING_QUANTILE, _MARGIN = 0.95, 4  # about 8 standard deviations, if rounding is normal
# Less than this is never a change: single precision moves a score by a few places in 100,000.
_FEW_PLACES, _FEW_PLACES_SHARE = 5, 1e-4
_STANDS_OUT, _LONE_SHARE = 10, 1e-3  # times its images' usual move, and of all scores
_PAIRS_FOR_A_LINE = 5
_NEIGHBOURS = 61  # in order, among which a pair's rounding is measured
SIGNS = {
    "most": "most pairs changed by more than its own rounding",
    "many": "more pairs moved far than its own rounding explains",
    "lone": "some pairs changed, though the other pairs of their images did not",
    "helpful": "the changes lean toward the labels",
    "image": "an image's scores changed twice among other images, and not among the same ones",
}


@dataclass(frozen=True)
class Tolerances:
    accuracy: float = 1e-4
    bias: float = 1e-3
    pair: float = 0.01  # of the scores' interquartile range, or of their percentile rank
    share: float = 0.99  # of pairs that must agree


@dataclass(frozen=True)
class Agreement:
    """Shares of the pairs."""

    share: float
    share_by_value: float
    identical: float
    largest_difference: float
    rank_correlation: float | None


def _percentiles(scores: Array) -> Array:
    return (pd.Series(scores).rank().to_numpy() - 0.5) / len(scores)


def pair_agreement(first: Array, second: Array, tolerance: float) -> Agreement:
    """A pair agrees if its score has barely moved, or if its rank has.

    Values forgive the ties that rounding makes or breaks. Ranks forgive a rescaling, which
    changes none of the three scores.
    """
    gap = np.abs(first - second)
    ranks = _percentiles(first), _percentiles(second)
    near = gap <= tolerance * np.ptp(np.quantile(first, [0.25, 0.75]))
    varies = all(np.ptp(rank) > 0 for rank in ranks)
    return Agreement(
        share=float((near | (np.abs(ranks[0] - ranks[1]) <= tolerance)).mean()),
        share_by_value=float(near.mean()),
        identical=float((gap == 0).mean()),
        largest_difference=float(min(gap.max(), np.finfo(float).max)),
        rank_correlation=float(np.corrcoef(*ranks)[0, 1]) if varies else None,
    )


def disagreements(claimed: Scores, rerun: Scores, share: float, allowed: Tolerances) -> list[str]:
    reasons = []
    for key in SCORES:
        limit = allowed.accuracy if key == "accuracy" else allowed.bias
        if (gap := abs(claimed[key] - rerun[key])) > limit:
            reasons.append(f"{key} differs by {gap:.3g}, over the tolerance of {limit:g}")
    if share < allowed.share:
        reasons.append(f"only {share:.2%} of pairs agree, and {allowed.share:.2%} must")
    return reasons


@dataclass(frozen=True)
class Changes:
    """Some pairs, in random order, with their scores in two runs."""

    before: Array
    after: Array
    ends: Array  # the two images of each
    positive: Array
    ordered: Array  # all the entry's scores, sorted

    @cached_property
    def places(self) -> Array:
        """The scores strictly between the two, so that rounding to the next level passes none."""
        low, high = np.minimum(self.before, self.after), np.maximum(self.before, self.after)
        passed = np.searchsorted(self.ordered, high) - np.searchsorted(self.ordered, low, "right")
        return passed.clip(0)

    @cached_property
    def shift(self) -> Array:
        """The change of rank. Unlike `places`, it sees a step to the next level of ties."""
        before, after = (
            np.searchsorted(self.ordered, run) + np.searchsorted(self.ordered, run, "right")
            for run in (self.before, self.after)
        )
        return np.abs(after - before) / 2

    @property
    def keeps_order(self) -> bool:
        return not (self.shift >= 1).any()

    def moved(self, share: float) -> Array:
        """The pairs that passed more than this share of all the scores."""
        return self.places > max(share * len(self.ordered), _FEW_PLACES)

    def apart(self, chosen: Array) -> Array:
        """Rows of the chosen pairs with no image in common.

        One image can move all its pairs, as when a GPU finds its face elsewhere. It counts once.
        """
        seen: set[int] = set()
        rows = []
        columns = np.flatnonzero(chosen).tolist(), *self.ends[chosen].T.tolist()
        for row, first, second in zip(*columns, strict=True):
            if first not in seen and second not in seen:
                seen.update((first, second))
                rows.append(row)
        return np.array(rows, int)

    def disagree(self, allowed: Tolerances, excused: float = 0) -> bool:
        """Did more pairs move far than may, beyond an `excused` share of them?"""
        moved = self.moved(allowed.pair)
        return bool(moved.mean() > 1 - allowed.share + excused) and len(self.apart(moved)) > 2

    def on_one_scale(self, target: Array) -> "Changes":
        """With `after` shifted and scaled to fit `target`, if an increasing line does that."""
        fitted, rows = self.after, np.arange(len(target))
        for _ in range(2):  # again without the worst pairs, which must not bend the line
            if len(np.unique(self.after[rows])) < _PAIRS_FOR_A_LINE:
                break
            centred = (self.after - self.after[rows].mean()) / self.after[rows].std()
            if not (slope := np.mean(centred[rows] * target[rows])) > 0:
                break
            fitted = target[rows].mean() + slope * centred
            misfit = np.abs(fitted - target)
            rows = np.flatnonzero(misfit <= np.quantile(misfit, _ROUNDING_QUANTILE))
        return replace(self, before=target, after=fitted)


class Rounding:
    """What changes when an entry is given all but the same input, in other batches.

    It is measured at each place in the order: noise among the easy pairs costs an entry nothing,
    and must not excuse the hard ones.
    """

    def __init__(self, control: Changes) -> None:
        order = np.argsort(control.before, kind="stable")
        self.control, self._scores = control, control.before[order]
        places, shift, high = control.places[order], control.shift[order], 100 * _ROUNDING_QUANTILE
        self._places = scipy.ndimage.percentile_filter(places, high, _NEIGHBOURS)
        self._shift = scipy.ndimage.percentile_filter(shift, high, _NEIGHBOURS)
        self._median_shift = scipy.ndimage.percentile_filter(shift, 50, _NEIGHBOURS)

    def _near(self, changes: Changes, usual: Array) -> Array:
        """For each pair, the most that rounding explains at its place."""
        return _MARGIN * usual.take(np.searchsorted(self._scores, changes.before), mode="clip")

    def exceeded_by(self, changes: Changes) -> Array:
        is_larger = changes.places > self._near(changes, self._places) + _FEW_PLACES
        return is_larger & changes.moved(_FEW_PLACES_SHARE)

    def changed_most(self, changes: Changes, tolerance: float) -> bool:
        # A smaller run than the control may be one odd batch, like the one that moved most there.
        is_smaller = len(np.unique(changes.ends)) < len(np.unique(self.control.ends))
        odd_batch = min(2 * self.control.places.max(), tolerance * len(changes.ordered))
        least = max(is_smaller * odd_batch, _FEW_PLACES_SHARE * len(changes.ordered))
        is_changed = changes.places > self._near(changes, self._places).clip(least)
        return bool(is_changed.mean() > 0.5) and len(changes.apart(is_changed)) > 1

    def far(self, changes: Changes, tolerance: float) -> int:
        least = self._near(changes, self._shift) + _FEW_PLACES
        return len(changes.apart(changes.shift > least.clip(tolerance * len(changes.ordered))))

    def lone(self, changes: Changes) -> int:
        """Changed pairs of two images whose other pairs stayed. No image's rounding does so."""
        # By the median, which a few odd images in the control do not sway.
        relative = changes.shift / (3 * self._near(changes, self._median_shift) + _FEW_PLACES)
        by_image = pd.Series(np.repeat(relative, 2)).groupby(changes.ends.ravel())
        usual = by_image.transform("quantile", 0.75, "lower").to_numpy().reshape(-1, 2).max(axis=1)
        pairs = np.bincount(changes.ends.ravel())[changes.ends].min(axis=1)
        stands_out = (relative > _STANDS_OUT * usual) & (pairs > 2)
        is_lone = stands_out & self.exceeded_by(changes) & changes.moved(_LONE_SHARE)
        return len(changes.apart(is_lone))


def _outnumbers(these: int, those: int) -> bool:
    return bool(scipy.stats.binom.sf(these - 1, these + those, 0.5) < _CHANCE)


def _is_helped(changes: Changes, chosen: Array) -> bool:
    """Rounding has no direction. An entry that gains from the other images has one.

    Each kind of pair is tested by itself, since the negative ones are far more.
    """
    is_gain = (changes.before > changes.after) == changes.positive
    sides = (is_gain[changes.apart(chosen & (changes.positive == side))] for side in (True, False))
    return any(_outnumbers(int(gains.sum()), int((~gains).sum())) for gains in sides)


def sign_of_dependence(changes: Changes, rounding: Rounding, allowed: Tolerances) -> str | None:
    """The first of `SIGNS` that the changes show. `before` is the run on the whole phase."""
    control, exceeding = rounding.control, rounding.exceeded_by(changes)
    if rounding.changed_most(changes, allowed.pair):
        return "most"
    if rounding.lone(changes) >= 2 + 2 * rounding.lone(control):
        return "lone"
    by_chance = control.moved(allowed.pair).mean()
    is_gross = changes.disagree(allowed, excused=min(3 * by_chance, by_chance + 0.2))
    if is_gross or _outnumbers(*(rounding.far(run, allowed.pair) for run in (changes, control))):
        return "many"
    # Large changes are tested by themselves too, so that rounding cannot drown them.
    if _is_helped(changes, exceeding) or _is_helped(changes, changes.shift >= 1):
        return "helpful"
    return None
