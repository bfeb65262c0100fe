"""What `fairverify import` and `fairverify split` made."""

from dataclasses import dataclass

from .common import PerSide
from .encoding import Hidden, IfAny, Inline


@dataclass(frozen=True)
class Census:
    images: int
    people: int
    people_by_group: dict[str, int]


@dataclass(frozen=True)
class ImportedPhotos:
    annotations: str
    image_folder: str
    census: Inline[Census]
    warnings: list[str]
    protected: Hidden[tuple[str, ...]]
    legitimate: Hidden[tuple[str, ...]]


@dataclass(frozen=True)
class ImportedList:
    reference: str
    predictions: IfAny[str]  # the first of `systems`
    systems: IfAny[dict[str, str]]  # each column of scores, and its file
    layout: str
    people_from: str
    unknown: tuple[str, ...]
    pairs: int
    folds: int
    absent_pairs: PerSide[int]
    census: Inline[Census]
    warnings: list[str]


@dataclass(frozen=True)
class FoldSize:
    people: int
    images: int
    pairs: int
    training_images: int


@dataclass(frozen=True)
class HeldOut:
    reference: str
    size: Inline[FoldSize]


@dataclass(frozen=True)
class Split:
    out: str
    references: list[HeldOut]
    warnings: list[str]
