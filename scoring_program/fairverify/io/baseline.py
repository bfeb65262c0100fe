"""`baseline.json`: the scores that an entry must beat."""

from dataclasses import dataclass
from pathlib import Path

from ..errors import FaultyReferenceError
from ..metrics.shapes import SCORES, PerScore, Scores
from .documents import is_number, read_reference_json
from .signature import comparable


@dataclass(frozen=True)
class Baseline:
    scores: Scores
    signature: str | None = None

    @classmethod
    def load(cls, path: Path) -> "Baseline":
        document = read_reference_json(path)
        for key in SCORES:
            if not is_number(document.get(key)) or not 0 <= document[key] <= 1:
                raise FaultyReferenceError(
                    f'{path}: "{key}" must be a number from 0 to 1. '
                    "Write the file with `fairverify score --json`."
                )
        signature = document.get("signature")
        scores = PerScore.of(lambda key: float(document[key]))
        return cls(scores, str(signature) if signature else None)

    def beaten(self, scores: Scores) -> PerScore[bool]:
        """Strictly better, at the ten decimals that a leaderboard stores."""
        gain = PerScore.of(lambda key: round(scores[key], 10) - round(self.scores[key], 10))
        return PerScore(gain.accuracy > 0, gain.bias_positive < 0, gain.bias_negative < 0)

    def fits(self, signature: str) -> bool:
        """Was it scored under these rules on this reference, as far as the file tells?"""
        return comparable(self.signature, signature)
