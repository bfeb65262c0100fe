"""What a file from `embed` says of how its vectors were made."""

from dataclasses import dataclass

from .embedding import Doubt, EmbeddingSettings
from .encoding import Hidden


@dataclass(frozen=True)
class Origin:
    preprocessing: EmbeddingSettings | None  # None: that part of the record is damaged
    doubts: list[Doubt]  # with any, the figures may not be the model's own
    no_face: list[str]  # of the images that are scored
    doubtful: int  # how many of those
    unread: int  # files in the folder that were unreadable or skipped
    warnings: Hidden[list[str]]
