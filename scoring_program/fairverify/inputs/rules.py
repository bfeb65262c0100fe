"""`phase.json`: what participants upload, and whether the platform may hold the labels."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from ..errors import FaultyReferenceError, quote
from ..kit.paths import RULES
from .documents import check_format, check_keys, read_json

CHOICES = {"submit": ("pairs", "embeddings"), "scores": ("blind", "live")}


@dataclass(frozen=True)
class PhaseRules:
    submit: str = "pairs"
    scores: str = "live"

    @property
    def wants_embeddings(self) -> bool:
        return self.submit == "embeddings"

    @property
    def is_blind(self) -> bool:
        return self.scores == "blind"

    def to_dict(self) -> dict[str, Any]:
        return {"format": 1, **asdict(self)}

    @classmethod
    def of(cls, reference: Path) -> "PhaseRules":
        found = sorted(path for path in reference.glob("*") if path.name.lower() == RULES)
        if not found:
            return cls()
        path = found[-1]
        given = read_json(path, FaultyReferenceError)
        check_format(given, path, FaultyReferenceError)
        check_keys(given, ("format", *CHOICES), path, FaultyReferenceError)
        given.pop("format", None)
        for key, value in given.items():
            if value not in CHOICES[key]:
                raise FaultyReferenceError(
                    f'{path}: "{key}" is {quote(value)}. Write {" or ".join(CHOICES[key])}.'
                )
        return cls(**given)
