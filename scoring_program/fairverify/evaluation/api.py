"""`evaluate`, as users' programs call it."""

from collections.abc import Sequence
from typing import Any

from ..errors import warn
from ..io.arguments import rates, real, whole
from ..metrics.sweep import gpu as gpu_sweep
from .entrants import check_labelled, is_distance
from .planning import Plan
from .study import study
from .view import Evaluation


def evaluate(
    embeddings: Any,
    *,
    people: Any,
    groups: Any,
    given: Any = None,
    fmr: float | Sequence[float] | None = None,
    threshold: float | None = None,
    metric: str = "cosine",
    device: str = "auto",
    seed: int = 0,
    against: str | None = None,
) -> Evaluation:
    """Measure errors by group on every pair of images and, given several systems, choose one.

    `embeddings` is an array with a vector for each image, or a dict of such arrays by name. A row
    of NaN is a photo with no face. `people`, `groups` and `given` (the conditions) have a row for
    each image, in the same order; the last two may have several columns, and None for unknown.
    `against` names the old release among the systems, and the others are tested for regressions.
    """
    targets, threshold = rates("fmr", fmr), real("threshold", threshold)
    seed, by_distance = whole("seed", seed, least=0), is_distance(metric)
    images, entrants = check_labelled(embeddings, people, groups, given)
    plan = Plan.of(images, targets, threshold, by_distance, entrants, against)
    studied = study(images, plan, entrants, gpu_sweep.pick_sweep(device, len(images.ids)), seed)
    warn(studied.warnings)
    return Evaluation(studied)
