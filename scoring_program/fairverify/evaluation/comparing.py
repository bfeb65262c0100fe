"""`compare_all`: several systems scored on the same pairs, and the choice between them."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from ..errors import FairverifyError, SubmissionError, warn
from ..io.arguments import rate
from ..io.outputs import PathLike
from ..io.reference import Reference
from ..io.terminal import progress
from ..metrics.shapes import SCORES
from ..scoring.assessment import Assessed, assess_entry, with_intervals, with_rates
from ..scoring.local.api import reference_of
from ..scoring.results import System
from ..scoring.submission import Predictions, Submission, read_predictions
from ..stats.choice import Choice, choose
from ..stats.concentration import concentration_warnings
from ..stats.inference import Inference
from ..stats.significance import ALPHA
from .cautions import merged_warnings, pipeline_warnings, twin_warnings
from .comparison import Comparison
from .differences import pairings_of
from .roster import system_names


def _choice(systems: Mapping[str, Assessed]) -> Choice | None:
    points = [system.assessment.every_group for system in systems.values()]
    measured = [point for point in points if point and point.worst_fnmr is not None]
    if len(points) < 2 or not measured:
        return None
    merits = {name: one.performance.merits() for name, one in systems.items() if one.performance}
    choice = choose(merits, measured[0].target)
    failed = systems[choice.best].assessment.failed or ()
    has_dropped = any(row.is_own and row.treatment == "drop" for row in failed)
    return replace(choice, failures_dropped=has_dropped or None)


def compare_systems(
    entries: Mapping[str, Predictions], reference: Reference, fmr: float | None = None
) -> Comparison:
    """With three systems or more, the intervals hold for all differences at once (Bonferroni)."""
    inference, assessed = Inference.of(reference), {}
    for name, entry in entries.items():
        # Who is in which cell is the same for every system, so it is worked out once.
        scored = replace(assess_entry(entry, reference), inference=inference, systems=len(entries))
        assessed[name] = with_rates(with_intervals(scored, 0), fmr)
    systems = [System(name, one.assessment, one.measured) for name, one in assessed.items()]
    alpha = ALPHA / (len(SCORES) * math.comb(len(systems), 2) if len(systems) > 2 else 1)
    warnings = merged_warnings({system.name: system.assessment.warnings for system in systems})
    warnings += pipeline_warnings({system.name: system.assessment.embedding for system in systems})
    if inference:
        warnings += concentration_warnings([one.measured.placements for one in systems], inference)
    pairings = pairings_of(systems, inference, alpha) if inference else []
    return Comparison(
        systems, pairings, 1 - alpha, reference.signature, warnings, _choice(assessed)
    )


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
    comparison = compare_systems(entries, reference, fmr)
    orders = {system.name: system.measured.placements.level for system in comparison.systems}
    twins = twin_warnings(orders, np.array_equal, "put all the pairs in the same order")
    comparison.warnings.extend(twins)
    warn(comparison.warnings)
    return comparison
