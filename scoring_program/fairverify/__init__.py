"""Score face verification entries for accuracy and causal bias. See docs/python.md."""

from importlib import import_module
from typing import TYPE_CHECKING

from .errors import FairverifyError, FairverifyWarning, FaultyReferenceError, SubmissionError
from .version import __version__

if TYPE_CHECKING:
    from .evaluation.api import evaluate
    from .evaluation.comparing import compare_all
    from .evaluation.view import Evaluation
    from .faces.api import embed
    from .io.embeddings import Embeddings
    from .io.reference import Reference
    from .mitigation.api import mitigate
    from .scoring.local.api import pack, score, score_arrays, validate
    from .scoring.local.view import Result
else:
    # A room loads on first use: the platform's bundle has only some, and each delays the start.
    _HOMES = {
        "evaluation.api": ("evaluate",),
        "evaluation.comparing": ("compare_all",),
        "evaluation.view": ("Evaluation",),
        "faces.api": ("embed",),
        "io.embeddings": ("Embeddings",),
        "io.reference": ("Reference",),
        "mitigation.api": ("mitigate",),
        "scoring.local.api": ("pack", "score", "score_arrays", "validate"),
        "scoring.local.view": ("Result",),
    }

    def __getattr__(name: str) -> object:
        for module, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f".{module}", __name__), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__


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
    "compare_all",
    "embed",
    "evaluate",
    "mitigate",
    "pack",
    "score",
    "score_arrays",
    "validate",
]
