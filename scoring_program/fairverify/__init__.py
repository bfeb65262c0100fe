"""Score face verification entries for accuracy and causal bias. See docs/python.md."""

from .api import (
    compare,
    compare_all,
    embed,
    evaluate,
    mitigate,
    pack,
    score,
    score_arrays,
    validate,
)
from .errors import FairverifyError, FairverifyWarning, FaultyReferenceError, SubmissionError
from .inputs.embeddings import Embeddings
from .inputs.reference import Reference
from .kit.version import __version__
from .views.evaluation import Evaluation
from .views.result import Result

__all__ = [
    "Embeddings",
    "Evaluation",
    "FairverifyError",
    "FairverifyWarning",
    "FaultyReferenceError",
    "Reference",
    "Result",
    "SubmissionError",
    "__version__",
    "compare",
    "compare_all",
    "embed",
    "evaluate",
    "mitigate",
    "pack",
    "score",
    "score_arrays",
    "validate",
]
