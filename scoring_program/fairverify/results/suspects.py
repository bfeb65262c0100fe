"""The labels most likely to be wrong. The JSON is what `fairverify suspects --json` prints."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from .common import PerScore, Scores

Removal: TypeAlias = Literal["images", "people", "duplicates", "all"]


@dataclass(frozen=True)
class WrongPhoto:
    id: str
    person: str
    likeness: float
    pairs: int
    compared_with: list[str]
    looks_like: str | None
    share_of_loss: float


@dataclass(frozen=True)
class DoubledPerson:
    people: tuple[str, str]
    likeness: float
    pairs: int
    ids: tuple[str, str]  # the most alike of their images
    share_of_loss: float


@dataclass(frozen=True)
class NearDuplicate:
    ids: tuple[str, str]
    likeness: float
    same_person: bool


@dataclass(frozen=True)
class Effect:
    """The scores with some pairs left out, and the share of each that those pairs explain."""

    pairs: int
    scores: Scores | None  # None: too few pairs are left
    share: PerScore[float | None] | None


@dataclass(frozen=True)
class Witness:
    name: str
    scores: Scores
    without: dict[Removal, Effect]


@dataclass(frozen=True)
class Suspects:
    images: list[WrongPhoto]
    people: list[DoubledPerson]
    duplicates: list[NearDuplicate]
    submissions: list[Witness]
    searched: Literal["listed pairs", "all images"]
    signature: str
    warnings: list[str]
