"""`evaluate`, as users' programs call it."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from ..errors import warn
from ..io.arguments import optional_path, rates, real, whole
from ..io.outputs import PathLike
from ..labels.relabelling import Relabelling
from ..metrics.sweep import gpu as gpu_sweep
from .checking import checked_study
from .entrants import check_labelled, is_distance
from .planning import Plan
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
    corrections: PathLike | None = None,
) -> Evaluation:
    """Measure errors by group on every pair of images and, given several systems, choose one.

    `embeddings` is an array with a vector for each image, or a dict of such arrays by name. A row
    of NaN is a photo with no face. `people`, `groups` and `given` (the conditions) have a row for
    each image, in the same order; the last two may have several columns, and None for unknown.
    `against` names the old release among the systems, and the others are tested for regressions.
    `corrections` is a CSV of rulings on the labels.
    """
    targets, threshold = rates("fmr", fmr), real("threshold", threshold)
    seed, by_distance = whole("seed", seed, least=0), is_distance(metric)
    images, entrants = check_labelled(embeddings, people, groups, given)
    labels = Relabelling.read(images, optional_path("corrections", corrections))
    plan_for = partial(Plan.of, targets, threshold, by_distance, entrants, against, False)
    plan_for(labels.result()[0])  # what is past a limit is refused before any work
    sweep = gpu_sweep.pick_sweep(device, len(images.ids))
    checked = checked_study(labels, entrants, plan_for, sweep, seed)
    warn(checked.study.warnings)
    return Evaluation(checked)
