"""`score`, `validate` and `pack`, which the commands and users' programs call."""

from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from ...errors import FairverifyError, warn
from ...io.arguments import path_text, rate, real, whole
from ...io.outputs import PathLike, atomic_file, check_free
from ...io.reference import Reference
from ...io.template import Template
from ...metrics.scores import measure
from ..assessment import Assessed, assess, assess_entry, with_details, with_intervals
from ..submission import Predictions, Submission, clean_zip, read_predictions
from .arrays import check_arrays
from .view import Result


def reference_of(reference: PathLike | Reference) -> Reference:
    if isinstance(reference, Reference):
        return reference
    return Reference.load(path_text("reference", reference, "a folder or a Reference"))


def _template(template: PathLike | Template) -> Template:
    return template if isinstance(template, Template) else Template.load(template)


def score(
    submission: Submission,
    reference: PathLike | Reference,
    *,
    intervals: bool = False,
    seed: int = 0,
    details: bool = False,
    threshold: float | None = None,
    fmr: float | None = None,
) -> Result:
    """Score a submission (a path, a DataFrame or `Embeddings`) against a reference.

    `intervals` adds intervals, p-values and noise floors to `to_dict()`. `details` adds those,
    the error rates and the breakdown. `threshold` and `fmr` do too: they set the score at which
    groups are compared, directly or else by the overall false match rate. `fmr` is also the target
    of the recommended threshold.

    Raises `SubmissionError` if the submission is refused, and `FaultyReferenceError` if the
    reference is at fault.
    """
    fmr, threshold = rate("fmr", fmr), real("threshold", threshold)
    if seed is not None:  # numpy takes None for a new seed each time
        seed = whole("seed", seed, least=0)
    reference = reference_of(reference)
    assessed = assess_entry(read_predictions(submission, reference.template), reference)
    # Without inference, the rates are most of what there is to say.
    if details or fmr is not None or threshold is not None or assessed.inference is None:
        assessed = with_details(assessed, seed, fmr, threshold)
    elif intervals:
        assessed = with_intervals(assessed, seed)
    warn(assessed.assessment.warnings)
    why_no_report = (
        f"A report needs to know the {' and the '.join(reference.images.protocol.unknown)}, and "
        "this reference does not. --details and --paper give the figures that can be had without "
        "them."
    )
    return Result(assessed, seed, why_no_report, details)


def score_arrays(
    *, labels: ArrayLike, scores: ArrayLike, groups: Any, strata: Any = None, min_cell: int = 1
) -> Result:
    """Score pairs that are already in memory. Each argument has one row per pair.

    `labels` is 1 or True for the same person and 0 or False otherwise. `groups` and `strata`
    are any values, in one column or several; None, NaN or "" keeps a pair out of every cell,
    which is how to mark a mixed pair. Without `strata` there is one stratum.
    """
    design, values, signature = check_arrays(labels, scores, groups, strata, min_cell)
    measured = measure(design, values)
    assessment = assess(measured, signature, [])
    warn(assessment.warnings)
    why_no_report = "A report needs to know the people, so it needs a reference."
    return Result(Assessed(measured, None, assessment), 0, why_no_report)


def check(submission: Submission, template: PathLike | Template) -> Predictions:
    """`validate`, with all that was read."""
    predictions = read_predictions(submission, _template(template))
    warn(predictions.warnings, depth=3)
    return predictions


def validate(submission: Submission, template: PathLike) -> int:
    """Check a submission against a phase's template, and return its number of pairs or images."""
    return len(check(submission, template).scores)


def pack(
    predictions: Submission, template: PathLike | Template, out: PathLike, *, force: bool = False
) -> int:
    """Check predictions and write the zip to upload. Returns the number of pairs."""
    target = Path(out)
    if target.suffix.lower() != ".zip":
        raise FairverifyError(f"{target}: a submission's name must end in .zip.")
    check_free(target, force)
    pairs = _template(template)
    checked = check(predictions, pairs)
    with atomic_file(target, force=force) as draft:
        draft.write_bytes(clean_zip(checked, pairs))
    return len(pairs)
