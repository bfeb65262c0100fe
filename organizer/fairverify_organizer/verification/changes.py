"""Are the changes between two runs of an entry more than its own rounding?

A change is measured by value, and by the number of the entry's scores that it passes. The second
is all that the metric sees, and is needed because the scale is the team's to choose: a wide one
would hide any change, and a steep one would make rounding look like one.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fairverify.metric.arrays import Array

from .agreement import Tolerances, spread

_CHANCE = 1e-4  # of a false alarm, for each of the tests
_ROUNDING_QUANTILE, _MARGIN = 0.95, 4  # about 8 standard deviations, if rounding is normal
# Less than this is never a change: single precision moves a score by a few places in 100,000.
_FEW_PLACES, _FEW_PLACES_SHARE = 5, 1e-4
_SAME_VALUE, _SMALL_VALUE = 1e-6, 1e-4  # of the scores' spread
_STANDS_OUT = 20  # times the rounding
_PAIRS_FOR_A_LINE = 5
SIGNS = {
    "most": "most pairs changed by more than its own rounding",
    "many": "more pairs moved far than its own rounding explains",
    "lone": "some pairs changed, though the other pairs of their images did not",
    "helpful": "the changes lean toward the labels",
}


@dataclass(frozen=True)
class Changes:
    """Some pairs, in random order, with their scores in two runs."""

    before: Array
    after: Array
    ends: Array  # the two images of each
    positive: Array
    ordered: Array  # all the entry's scores, sorted

    @cached_property
    def sizes(self) -> Array:
        return np.abs(self.after - self.before)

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
            np.searchsorted(self.ordered, own) + np.searchsorted(self.ordered, own, "right")
            for own in (self.before, self.after)
        )
        return np.abs(after - before) / 2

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


@dataclass(frozen=True)
class Rounding:
    """What changes when an entry is given all but the same input, in other batches."""

    control: Changes
    size: float
    places: float

    @classmethod
    def of(cls, control: Changes) -> "Rounding":
        size, places = np.quantile([control.sizes, control.places], _ROUNDING_QUANTILE, axis=1)
        return cls(control, _MARGIN * float(size), _MARGIN * float(places))

    def exceeded_by(self, changes: Changes) -> Array:
        is_larger = (changes.sizes > self.size) | (changes.places > self.places + _FEW_PLACES)
        return is_larger & changes.moved(_FEW_PLACES_SHARE)

    def changed_most(self, changes: Changes, tolerance: float) -> bool:
        scale = spread(changes.ordered)
        # A smaller run than the control may be one odd batch, like the one that moved most there.
        is_smaller = len(np.unique(changes.ends)) < len(np.unique(self.control.ends))
        odd_batch = is_smaller * min(2 * self.control.sizes.max(), tolerance * scale)
        is_changed = (changes.sizes > max(self.size, odd_batch, _SMALL_VALUE * scale)) | (
            self.exceeded_by(changes) & changes.moved(tolerance)
        )
        return bool(is_changed.mean() > 0.5) and len(changes.apart(is_changed)) > 1

    def far(self, changes: Changes, tolerance: float) -> int:
        ordered = changes.ordered
        is_far = (changes.shift > tolerance * len(ordered)) | (
            changes.sizes > tolerance * spread(ordered)
        )
        is_step = (changes.sizes > self.size) & (changes.shift > _FEW_PLACES)
        return len(changes.apart(is_far & (self.exceeded_by(changes) | is_step)))

    def lone(self, changes: Changes) -> int:
        """Changed pairs of two images that kept their other scores. No image's rounding does so."""
        least = max(self.size, _SAME_VALUE * spread(changes.ordered))
        images = changes.ends.ravel()
        same = np.bincount(images, np.repeat(changes.sizes <= least, 2))
        is_steady = (same >= 2) & (2 * same > np.bincount(images))
        stands_out = self.exceeded_by(changes) & (changes.sizes > _STANDS_OUT * least)
        return len(changes.apart(stands_out & is_steady[changes.ends].all(axis=1)))


def _outnumbers(these: int, those: int) -> bool:
    from scipy.stats import binom

    return bool(binom.sf(these - 1, these + those, 0.5) < _CHANCE)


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
    if rounding.lone(changes) >= 2 + 3 * rounding.lone(control):
        return "lone"
    moved, by_chance = changes.moved(allowed.pair), control.moved(allowed.pair).mean()
    usual = min(3 * by_chance, by_chance + 0.2)
    is_gross = moved.mean() > 1 - allowed.share + usual and len(changes.apart(moved)) > 2
    if is_gross or _outnumbers(*(rounding.far(own, allowed.pair) for own in (changes, control))):
        return "many"
    # Large changes are tested by themselves too, so that rounding cannot drown them.
    if _is_helped(changes, exceeding) or _is_helped(changes, changes.shift >= 1):
        return "helpful"
    return None


def is_random(control: Changes, allowed: Tolerances) -> bool:
    moved = control.moved(allowed.pair)
    return bool(moved.mean() > 1 - allowed.share) and len(control.apart(moved)) > 2
