"""What `fairverify import` and `fairverify split` made."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ..encoding import Hidden, IfAny, Inline
from ..io.failures import FailedComparisons
from ..metrics.shapes import PerSide


@dataclass(frozen=True)
class Account:
    """`read` is `used` and all that was left out."""

    read: int
    used: int
    left_out: dict[str, int]  # by reason
    unit: Hidden[str]

    @classmethod
    def of(cls, used: int, left_out: Mapping[str, int], unit: str) -> "Account":
        reasons = {reason: size for reason, size in left_out.items() if size}
        return cls(used + sum(reasons.values()), used, reasons, unit)


@dataclass(frozen=True, kw_only=True)
class ReadAs:
    """Where each thing was found, in the user's words. None: the source has no such thing."""

    format: str | None = None  # the layout's name
    files: list[str] = field(default_factory=list)  # where several were joined
    header: str | None = None
    templates: str | None = None
    samples: str | None = None
    person: str | None = None
    score: str | None = None
    label: str | None = None
    failure: str | None = None
    folds: str | None = None
    vector: str | None = None
    key: str | None = None  # of the table of people or images
    attributes: dict[str, str] = field(default_factory=dict)
    unused: list[str] = field(default_factory=list)  # columns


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
    account: Inline[Account]
    read_as: ReadAs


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
    account: Inline[Account]
    read_as: ReadAs
    failed: IfAny[list[FailedComparisons]]  # of each system that has any
    image_folder: IfAny[str]  # where the list itself held the images


@dataclass(frozen=True)
class ImportedVectors:
    out: str
    images: int
    dimensions: int
    warnings: list[str]
    account: Inline[Account]
    read_as: ReadAs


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
