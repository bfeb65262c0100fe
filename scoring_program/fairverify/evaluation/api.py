"""`evaluate` and `compare_all`, which the commands and users' programs call."""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..errors import FairverifyError, FairverifyWarning, SubmissionError, warn
from ..faces.api import embed_photo_set
from ..io.arguments import rate, rates, real, whole
from ..io.outputs import PathLike
from ..io.paths import PROTOCOL
from ..io.reference import Reference
from ..io.terminal import progress
from ..labels.photos import skipped_warnings
from ..labels.table import Labelling
from ..metrics.sweep import gpu as gpu_sweep
from ..scoring.local.api import reference_of
from ..scoring.submission import Submission, read_predictions
from .comparison import compare_systems, with_twin_warnings
from .comparison_view import Comparison
from .entrants import check_labelled, is_distance
from .planning import Plan
from .roster import Roster, Systems, system_names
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


def evaluate_files(
    systems: Sequence[str],
    *,
    images: Path | None,
    labels: Path | None,
    by: Sequence[str],
    given: Sequence[str],
    key: str | None,
    person: str | None,
    per: str | None,
    person_depth: int | None,
    fmr: Sequence[float],
    threshold: float | None,
    metric: str,
    device: str,
    seed: int,
    shows_photos: bool,
    outputs: Sequence[Path | None],
    **embedding: Any,
) -> Evaluation:
    """`evaluate`, from files and models. Only the command offers it.

    All that can be refused is checked before any model runs.
    """
    labelling = Labelling(labels, by, given, key, person, per, person_depth)
    sources = Systems.open(
        systems, images, [labels, labels and labels.with_name(PROTOCOL), *outputs]
    )
    if not sources.models and (unused := [k for k, v in embedding.items() if v is not None]):
        raise FairverifyError(f"--{unused[0]} is for a model, and no SYSTEM is one. Leave it out.")
    roster = Roster.of(sources, labelling)
    entrants = {name: roster.stored(vectors) for name, vectors in sources.stored.items()}
    plan = Plan.of(roster.images, rates("fmr", fmr), threshold, is_distance(metric), len(systems))
    sweep = gpu_sweep.pick_sweep(
        "auto" if sources.models and device == "cuda" else device, len(roster.images.ids)
    )
    for name, model in sources.models.items():
        with warnings.catch_warnings(record=True, action="always") as said:
            vectors = embed_photo_set(model, roster.photo_set(), None, device=device, **embedding)
        told = [w.message.args[0] for w in said or () if isinstance(w.message, FairverifyWarning)]
        vectors = replace(vectors, name=model, warnings=told, copy=False)
        entrants[name] = roster.embedded(vectors)
    studied = study(
        roster.images, plan, {name: entrants[name] for name in sources.names}, sweep, seed
    )
    if not sources.models:  # or their vectors bring these along
        passed = sources.listing.warnings + skipped_warnings(roster.skipped)
        openings = [text.partition(". ")[0] for text in passed]
        others = [text for text in studied.warnings if not any(start in text for start in openings)]
        studied = replace(studied, warnings=passed + others)
    warn(studied.warnings)
    return Evaluation(studied, roster.photos if shows_photos else {})
