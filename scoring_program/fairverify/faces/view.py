"""What `embed` and `mitigate` return: embeddings, with how they came about."""

from dataclasses import dataclass
from typing import Any

from ..encoding import to_json
from ..io.embeddings import Embeddings
from .results import EmbeddingRun
from .sections import describe_run


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Embedded(Embeddings):
    """Embeddings, with an account of the photos."""

    _run: EmbeddingRun

    def to_dict(self) -> dict[str, Any]:
        """What `fairverify embed --json` prints."""
        return to_json(self._run)

    def __str__(self) -> str:
        return describe_run(self._run)
