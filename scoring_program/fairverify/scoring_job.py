"""One run of the scorer on Codabench or CodaLab, where every output is public."""

import html
import sys
from pathlib import Path

from .errors import FaultyReferenceError, SubmissionError
from .inputs.reference import Reference
from .inputs.submission import read_predictions
from .kit.outputs import write_text
from .report.pages import public_report
from .statistics.evaluation import evaluate, with_breakdown, with_intervals

_NOT_YOURS = "This is not a fault of your submission: please tell the organizers."


def _say(message: str) -> None:
    # CodaLab puts stderr into its page as HTML, and a worker's locale may be ASCII.
    safe = html.escape(message, quote=False).encode("ascii", "backslashreplace").decode()
    print(safe, file=sys.stderr)


def _score(inputs: Path, output: Path) -> None:
    for stale in ("scores.txt", "scores.json", "detailed_results.html"):
        (output / stale).unlink(missing_ok=True)
    reference = Reference.load(inputs / "ref")
    if not (inputs / "res").is_dir():
        raise SubmissionError("The submission is empty. Upload a zip that holds predictions.csv.")
    predictions = read_predictions(inputs / "res", reference.template, "The submission")
    evaluation = evaluate(predictions, reference, public=True)
    text = "".join(f"{key}: {value:.10f}\n" for key, value in evaluation.measured.scores.items())
    write_text(output / "scores.txt", text)
    print(f"{text}Signature: {reference.signature}")
    for warning in evaluation.facts["warnings"]:
        _say(f"Warning: {warning}")
    try:
        page = public_report(with_breakdown(with_intervals(evaluation, seed=0)).facts)
        write_text(output / "detailed_results.html", page)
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
