"""One run of the scorer on Codabench or CodaLab, where every output is public."""

import html
import sys
from pathlib import Path

from ..errors import FaultyReferenceError, SubmissionError
from ..io.outputs import write_text
from ..io.paths import BLIND_TEMPLATE, EMBEDDINGS, PREDICTIONS, WITHDRAWN
from ..io.reference import Reference
from ..io.rules import PhaseRules
from ..io.tables import read_table
from ..io.template import Template
from ..metrics.shapes import SCORES
from ..report.document import Document, Warnings
from ..report.page import write_page
from .assessment import assess_entry, with_breakdown, with_intervals
from .sections import public_document
from .submission import Predictions, read_predictions

RECEIVED = (
    "Your submission was received, and is valid. This phase is blind: the organizers score it "
    "after the deadline."
)
_NOT_YOURS = "This is not a fault of your submission: please tell the organizers."


def _say(message: str) -> None:
    # CodaLab puts stderr into its page as HTML, and a worker's locale may be ASCII.
    safe = html.escape(message, quote=False).encode("ascii", "backslashreplace").decode()
    print(safe, file=sys.stderr)


def _submission(inputs: Path, template: Template, rules: PhaseRules) -> Predictions:
    if not (inputs / "res").is_dir():
        wanted = EMBEDDINGS if rules.wants_embeddings else PREDICTIONS
        raise SubmissionError(f"The submission is empty. Upload a zip that holds {wanted}.")
    return read_predictions(
        inputs / "res", template, "The submission", vectors_only=rules.wants_embeddings
    )


def _receive(inputs: Path, output: Path, rules: PhaseRules) -> None:
    """A blind phase has no labels here, so it can only check the entry."""
    template = Template.load(inputs / "ref" / BLIND_TEMPLATE)
    if (withdrawn := inputs / "ref" / WITHDRAWN).exists():
        table = read_table(withdrawn, ["TEMPLATE_ID"], error=FaultyReferenceError)
        template = template.withdrawing(table.unique("TEMPLATE_ID"))
    warnings = _submission(inputs, template, rules).warnings
    # The worker needs a scores file. This key is no leaderboard column, so no score is shown.
    write_text(output / "scores.txt", "received: 1\n")
    print(RECEIVED)
    for warning in warnings:
        _say(f"Warning: {warning}")
    receipt = Document("Received", [RECEIVED, Warnings(warnings)])
    write_page(receipt, output / "detailed_results.html")


def _score(inputs: Path, output: Path) -> None:
    for stale in ("scores.txt", "scores.json", "detailed_results.html"):
        (output / stale).unlink(missing_ok=True)
    if (inputs / "ref" / BLIND_TEMPLATE).exists() and (
        rules := PhaseRules.of(inputs / "ref")
    ).is_blind:
        _receive(inputs, output, rules)
        return
    reference = Reference.load_with_groups(inputs / "ref")
    predictions = _submission(inputs, reference.template, reference.rules)
    assessed = assess_entry(predictions, reference, public=True)
    text = "".join(f"{key}: {assessed.measured.scores[key]:.10f}\n" for key in SCORES)
    write_text(output / "scores.txt", text)
    print(f"{text}Signature: {reference.signature}")
    for warning in assessed.assessment.warnings:
        _say(f"Warning: {warning}")
    try:
        report = public_document(with_breakdown(with_intervals(assessed, seed=0)).assessment)
        write_page(report, output / "detailed_results.html")
    except Exception as problem:
        _say(f"The report could not be drawn ({type(problem).__name__}). The scores stand.")


def run(inputs: Path, output: Path) -> int:
    """Score `inputs/res` against `inputs/ref`, and return the exit status."""
    try:
        _score(inputs, output)
    except SubmissionError as problem:
        _say(str(problem))
        return 1
    except FaultyReferenceError:
        # The real message may quote the reference.
        _say(f"The reference data is faulty. {_NOT_YOURS} `fairverify check` shows them the cause.")
        return 2
    except Exception as problem:  # so may a traceback
        _say(f"Scoring failed with {type(problem).__name__}. {_NOT_YOURS}")
        return 2
    return 0
