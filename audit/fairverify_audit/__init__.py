"""The trustworthiness audit of face classifiers and verifiers. See docs/audit.md."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .api import audit_classifier, audit_verifier
    from .data.dataset import Dataset
    from .data.loading import load_dataset
    from .report.aggregate import aggregate

__all__ = ["Dataset", "aggregate", "audit_classifier", "audit_verifier", "load_dataset"]
_HOMES = {
    "Dataset": "data.dataset",
    "load_dataset": "data.loading",
    "aggregate": "report.aggregate",
    "audit_classifier": "api",
    "audit_verifier": "api",
}


def __getattr__(name: str) -> Any:
    """Loaded on use, so that `aggregate` and `--help` need no torch."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
