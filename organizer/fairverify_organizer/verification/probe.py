"""Does a pair's score come from its two images alone? Run the entry again with most left out."""

from pathlib import Path
from typing import Any

import numpy as np

from fairverify import Reference
from fairverify.metric.arrays import Array

from .agreement import Tolerances, pair_agreement, spread
from .runner import Runner, StepFailedError

_MOST_PAIRS = 5000
_CHANCE = 5e-4
_FEW_PLACES = 5  # in a small reference, rounding can move a pair this far
_PAIRS_FOR_A_LINE = 5
FINDINGS = {
    "independent": "its scores stayed the same when most images and pairs were left out",
    "rescaled": "its scores were only shifted or scaled when most images and pairs were left "
    "out, which changes none of the three scores",
    "dependent": "its scores depend on the other pairs or the other images",
    "random": "its scores are random: two runs on the same input differ",
    "failed": "its code failed when most images and pairs were left out, so its independence "
    "is not shown",
}
PASSING = ("independent", "rescaled")


def _sample(reference: Reference, with_neighbours: bool) -> Array:
    """Pairs that hold at most a quarter of the images, and so seldom share one."""
    pairs = reference.template
    size = min(_MOST_PAIRS, max(len(pairs.used) // 8, 2), len(pairs))
    rows = np.random.default_rng().choice(len(pairs), size, replace=False)
    if with_neighbours:  # vectors give the other pairs among those images at no cost
        images = pairs.only(rows).used
        return np.flatnonzero(np.isin(pairs.first, images) & np.isin(pairs.second, images))
    return rows


def _has_moved(first: Array, second: Array, ordered: Array, tolerance: float) -> Array:
    """By place among all the entry's scores, which is all that the metric sees.

    Their scale is the team's to choose: a wide one would hide any change, and a steep one would
    make rounding look like one.
    """
    low, high = np.minimum(first, second), np.maximum(first, second)
    between = np.searchsorted(ordered, high, "left") - np.searchsorted(ordered, low, "right")
    return between > max(tolerance * len(ordered), _FEW_PLACES)


def _is_rescaling(full: Array, alone: Array, ordered: Array, tolerance: float) -> bool:
    if len(np.unique(alone)) < _PAIRS_FOR_A_LINE:
        return False
    centred = (alone - alone.mean()) / alone.std()
    slope = float(np.mean(centred * full))
    line = full.mean() + slope * centred
    is_close = np.abs(line - full).max() <= tolerance * spread(ordered) / 10
    return slope > 0 and is_close and not _has_moved(full, line, ordered, tolerance / 10).any()


def _is_helped(full: Array, alone: Array, positive: Array, moved: Array, ends: Array) -> bool:
    """Rounding has no direction. An entry that mends only its few hardest pairs has one.

    One image can move all its pairs one way, so only pairs with no image in common are counted.
    """
    from scipy.stats import binom

    seen: set[int] = set()
    gains = []
    for row in np.flatnonzero(moved):
        if seen.isdisjoint(ends[row]):
            seen.update(ends[row])
            gains.append((full[row] > alone[row]) == positive[row])
    return bool(binom.sf(sum(gains) - 1, len(gains), 0.5) < _CHANCE)


def probe(
    runner: Runner,
    reference: Reference,
    photos: dict[int, Path],
    scores: Array,
    allowed: Tolerances,
) -> dict[str, Any]:
    pairs = reference.template
    rows = _sample(reference, runner.entry.embeds)
    full, ordered = scores[rows], np.sort(scores)
    disguise = runner.disguise("probe", pairs, rows, photos)

    try:
        alone = runner.answer("probe", disguise).scores
        moved = _has_moved(full, alone, ordered, allowed.pair)
        ends = np.column_stack([pairs.first[rows], pairs.second[rows]])
        # Large changes are tested by themselves too, so that rounding cannot drown them.
        changes = (moved | (np.abs(full - alone) > allowed.pair * spread(scores)), full != alone)
        positive, finding = reference.design.positive[rows], "independent"
        if 1 - moved.mean() < allowed.share or any(
            _is_helped(full, alone, positive, changed, ends) for changed in changes
        ):
            finding = "dependent"
        if changes[0].any() and _is_rescaling(full, alone, ordered, allowed.pair):
            finding = "rescaled"
        if finding == "dependent":  # or chance: the very same input shows which
            again = runner.answer("repeat", disguise).scores
            if _has_moved(alone, again, ordered, allowed.pair).sum() > moved.sum() / 2:
                finding = "random"
    except StepFailedError as failure:
        found = {"depends_on_other_images": None, "reason": str(failure)}
        return {"pairs": len(rows), "finding": "failed", **found}
    return {
        "pairs": len(rows),
        "finding": finding,
        "depends_on_other_images": finding != "independent",
        "moved": int(moved.sum()),
        **pair_agreement(full, alone, allowed.pair),
    }
