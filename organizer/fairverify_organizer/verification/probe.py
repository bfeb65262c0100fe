"""Does a pair's score come from its two images alone? Run the entry again with most left out."""

from pathlib import Path
from typing import Any

import numpy as np

from fairverify import Reference
from fairverify.metric.arrays import Array

from .agreement import Tolerances, pair_agreement, spread
from .runner import Runner, StepFailedError

_MOST_PAIRS = 5000
_CHANCE = 1e-3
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


def _is_rescaling(full: Array, alone: Array, leeway: float) -> bool:
    if len(np.unique(alone)) < _PAIRS_FOR_A_LINE:
        return False
    centred = (alone - alone.mean()) / alone.std()
    slope = float(np.mean(centred * full))
    return slope > 0 and bool(np.abs(full.mean() + slope * centred - full).max() <= leeway / 10)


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
    full, leeway = scores[rows], allowed.pair * spread(scores)
    disguise = runner.disguise("probe", pairs, rows, photos)

    def differ(first: Array, second: Array) -> Array:
        return np.abs(first - second) > leeway

    try:
        alone = runner.answer("probe", disguise).scores
        moved, ends = differ(full, alone), np.column_stack([pairs.first[rows], pairs.second[rows]])
        finding = "independent"
        if 1 - moved.mean() < allowed.share or _is_helped(
            full, alone, reference.design.positive[rows], moved, ends
        ):
            finding = "rescaled" if _is_rescaling(full, alone, leeway) else "dependent"
        if finding == "dependent":  # or chance: the very same input shows which
            again = runner.answer("repeat", disguise).scores
            if differ(alone, again).sum() > moved.sum() / 2:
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
