"""`evaluate` and `compare_all`, which the commands and users' programs call."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..errors import FairverifyError, SubmissionError, warn
from ..io.arguments import rate, rates, real, whole
from ..io.outputs import PathLike
from ..io.reference import Reference
from ..io.terminal import progress
from ..metrics.sweep import gpu as gpu_sweep
from ..scoring.local.api import reference_of
from ..scoring.submission import Submission, read_predictions
from .comparison import compare_systems, with_twin_warnings
from .comparison_view import Comparison
from .entrants import check_labelled, is_distance
from .planning import Plan
from .roster import system_names
from .study import study
from .view import Evaluation


def compare_all(
    systems: Mapping[str, Submission] | Sequence[Submission],
    reference: PathLike | Reference,
    *,
    fmr: float | None = None,
) -> Comparison:
    """Set two or more submissions side by side. In a list, files go by their own names."""
    if isinstance(systems, Mapping):
        named = {str(name): submission for name, submission in systems.items()}
    elif isinstance(systems, list | tuple):
        named = dict(zip(system_names(systems), systems, strict=True))
    else:
        raise TypeError(f"systems is a list or a dict, not {type(systems).__name__}.")
    if len(named) < 2:
        raise FairverifyError("A comparison needs two systems or more. For one, use `score`.")
    fmr, reference = rate("fmr", fmr), reference_of(reference)
    entries = {}
    for name, submission in progress(named.items(), "Reading"):
        try:
            predictions = read_predictions(submission, reference.template)
        except SubmissionError as problem:
            if isinstance(submission, str | os.PathLike):  # the message names its file
                raise
            raise SubmissionError(f"{name}: {problem}") from None
        # Many systems' vectors would fill the memory, and only their scores are needed.
        entries[name] = replace(predictions, embeddings=None)
    comparison = Comparison(with_twin_warnings(compare_systems(entries, reference, fmr)))
    warn(comparison.warnings)
    return comparison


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
) -> Evaluation:
    """Measure errors by group on every pair of images and, given several systems, choose one.

    `embeddings` is an array with a vector for each image, or a dict of such arrays by name. A row
    of NaN is a photo with no face. `people`, `groups` and `given` (the conditions) have a row for
    each image, in the same order; the last two may have several columns, and None for unknown.
    """
    targets, threshold = rates("fmr", fmr), real("threshold", threshold)
    seed, by_distance = whole("seed", seed, least=0), is_distance(metric)
    images, entrants = check_labelled(embeddings, people, groups, given)
    plan = Plan.of(images, targets, threshold, by_distance, len(entrants))
    studied = study(images, plan, entrants, gpu_sweep.pick_sweep(device, len(images.ids)), seed)
    warn(studied.warnings)
    return Evaluation(studied)
