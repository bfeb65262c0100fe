"""Score face verification entries for accuracy and causal bias. See docs/python.md."""

from .api import compare, pack, score, score_arrays, validate
from .errors import FairverifyError, FairverifyWarning, FaultyReferenceError, SubmissionError
from .inputs.reference import Reference
from .kit.version import __version__
from .result import Result

__all__ = [
    "FairverifyError",
    "FairverifyWarning",
    "FaultyReferenceError",
    "Reference",
    "Result",
    "SubmissionError",
    "__version__",
    "compare",
    "pack",
    "score",
    "score_arrays",
    "validate",
]
