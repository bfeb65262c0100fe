"""The Python interface: score, validate and pack a submission, or score plain arrays."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from numpy.typing import ArrayLike

from .errors import FairverifyError, FairverifyWarning
from .inputs.plain_arrays import check_arrays
from .inputs.reference import Reference
from .inputs.submission import Submission, clean_zip, read_predictions
from .inputs.template import Template
from .kit.outputs import PathLike, atomic_file, check_free, write_text
from .metric.scores import Measurement, measure
from .report.pages import full_report, notebook_view
from .report.text import summarize
from .result import Facts, Result
from .statistics.comparison import compare_predictions
from .statistics.evaluation import Evaluation, evaluate, score_facts, with_details, with_intervals


def _warn(messages: Iterable[str]) -> None:
    for message in messages:
        warnings.warn(message, FairverifyWarning, stacklevel=3)


def _prepared(reference: PathLike | Reference) -> Reference:
    return reference if isinstance(reference, Reference) else Reference.load(reference)


@dataclass(frozen=True)
class _Views:
    facts: Facts
    evaluation: Evaluation | None = None

    def text(self) -> str:
        return summarize(self.facts)

    def html(self) -> str:
        return notebook_view(self.facts)

    def write_report(self, path: PathLike, subtitle: str, force: bool) -> None:
        if self.evaluation is None:
            raise FairverifyError("A report needs to know the people, so it needs a reference.")
        write_text(Path(path), full_report(self.evaluation, subtitle), force=force)


def _result(measured: Measurement, views: _Views) -> Result:
    design, facts = measured.design, views.facts
    cells = [
        {
            "side": side.cells.name,
            "group": [design.group_names[code] for code in side.cells.groups[side.cells.group]],
            "stratum": [design.stratum_names[code] for code in side.cells.stratum],
            "pairs": side.cells.size,
            "auc": side.auc,
            "complete": side.cells.complete,
            "discrimination": side.shortfall,
        }
        for side in measured.sides
    ]
    return Result(
        **measured.scores,
        signature=facts["signature"],
        warnings=facts["warnings"],
        cells=pd.concat(map(pd.DataFrame, cells), ignore_index=True),
        _facts=facts,
        _views=views,
    )


def score(
    submission: Submission,
    reference: PathLike | Reference,
    *,
    intervals: bool = False,
    seed: int = 0,
    details: bool = False,
    threshold: float | None = None,
) -> Result:
    """Score a submission (a path or a DataFrame) against a reference (a folder or a `Reference`).

    `intervals` adds intervals, p-values and noise floors to `to_dict()`. `details` adds those,
    the error rates and the breakdown. `threshold` does too, with the rates at that score.

    Raises `SubmissionError` if the submission is refused, and `FaultyReferenceError` if the
    reference is at fault.
    """
    reference = _prepared(reference)
    evaluation = evaluate(read_predictions(submission, reference.template), reference)
    if details or threshold is not None:
        evaluation = with_details(evaluation, seed, threshold=threshold)
    elif intervals:
        evaluation = with_intervals(evaluation, seed)
    _warn(evaluation.facts["warnings"])
    return _result(evaluation.measured, _Views(evaluation.facts, evaluation))


def compare(a: Submission, b: Submission, reference: PathLike | Reference) -> dict[str, Any]:
    """The paired differences A - B of the three scores, as `fairverify compare --json` prints."""
    reference = _prepared(reference)
    first, second = (read_predictions(entry, reference.template) for entry in (a, b))
    return compare_predictions(first, second, reference)


def validate(submission: Submission, template: PathLike) -> int:
    """Check a submission against a phase's template, and return its number of pairs or images."""
    predictions = read_predictions(submission, Template.load(template))
    _warn(predictions.warnings)
    return len(predictions.scores)


def pack(
    predictions: Submission, template: PathLike | Template, out: PathLike, *, force: bool = False
) -> int:
    """Check predictions and write the zip to upload. Returns the number of pairs."""
    target = Path(out)
    if target.suffix.lower() != ".zip":
        raise FairverifyError(f"{target}: a submission's name must end in .zip.")
    check_free(target, force)
    pairs = template if isinstance(template, Template) else Template.load(template)
    checked = read_predictions(predictions, pairs)
    _warn(checked.warnings)
    with atomic_file(target, force=force) as draft:
        draft.write_bytes(clean_zip(checked, pairs))
    return len(pairs)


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
    facts = score_facts(measured, signature, [])
    _warn(facts["warnings"])
    return _result(measured, _Views(facts))
