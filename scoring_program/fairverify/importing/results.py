"""What `fairverify import` made."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field

from ..encoding import Hidden, IfAny, Inline
from ..errors import Notice, count, first_few
from ..io.failures import FailedComparisons
from ..metrics.shapes import PerSide
from ..report.document import Blocks, Document, Paragraph, Table, Warnings, tight
from ..report.formats import share
from ..report.result import Reported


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

    def __str__(self) -> str:
        reasons = "; ".join(f"{reason}: {size:,}" for reason, size in self.left_out.items())
        lost = f"{self.read - self.used:,} left out ({reasons})" if reasons else "none left out"
        return f"{count(self.read, self.unit)} read, {self.used:,} used, {lost}."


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

    def table(self) -> Table:
        places = {
            "Layout": self.format,
            "Files": first_few(self.files, len(self.files)),
            "Header": self.header,
            "Templates": self.templates,
            "Samples": self.samples,
            "Person": self.person,
            "Label": self.label,
            "Score": self.score,
            "Failed": self.failure and f"{self.failure} is not 0",
            "Folds": self.folds,
            "Vector": self.vector,
            "Key": self.key,
        }
        rows = [*places.items(), *self.attributes.items(), ("Not used", ", ".join(self.unused))]
        return Table(["What", "Read from"], [[what, place] for what, place in rows if place])


@dataclass(frozen=True)
class Census:
    images: int
    people: int
    people_by_group: dict[str, int]

    def table(self) -> Table:
        rows = [[group, str(size)] for group, size in self.people_by_group.items()]
        return Table(["Group", "People"], rows)


def _failures(failed: FailedComparisons) -> Table:
    rows = []
    for row in failed.groups:
        figures = f"{row.pairs:,}", f"{row.failed:,}", share(row.rate), f"{row.positive:,}"
        rows.append([row.group or "mixed, or no group", *figures])
    effect = "left out" if failed.treatment == "drop" else "counted as rejections"
    header = ["Group", "Pairs", "Failed", "Rate", "Of one person"]
    return Table(header, rows, f"Failed comparisons of {failed.system}, {effect}:")


def _document(
    made: "ImportedPhotos | ImportedList | ImportedVectors",
    what: str,
    tables: list[Table],
    steps: str,
) -> Document:
    opening: Blocks = [tight(f"Imported {what}.", str(made.account)), Warnings(made.warnings)]
    ending = Paragraph(f"Next: {steps}", wrap=False)
    return Document("Import", [*opening, made.read_as.table(), *tables, ending])


@dataclass(frozen=True)
class ImportedPhotos(Reported):
    annotations: str
    image_folder: str
    census: Inline[Census]
    warnings: list[Notice]
    protected: Hidden[tuple[str, ...]]
    legitimate: Hidden[tuple[str, ...]]
    account: Inline[Account]
    read_as: ReadAs

    def document(self) -> Document:
        evaluate = ["evaluate", "embeddings.npz", "--images", self.image_folder]
        evaluate += ["--labels", self.annotations, "--by", ",".join(self.protected)]
        evaluate += ["--given", ",".join(self.legitimate)] if self.legitimate else []
        build = ["build", self.annotations, "--images", self.image_folder, "--out", "kit"]
        steps = (
            f"fairverify {shlex.join(evaluate)}\n"
            "In place of embeddings.npz, give your own vectors or models, one or several.\n"
            f"Or, for a challenge: fairverify {shlex.join(build)}"
        )
        what = f"{self.census.images:,} samples of {self.census.people:,} people"
        return _document(self, what, [self.census.table()], steps)


@dataclass(frozen=True)
class ImportedList(Reported):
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
    warnings: list[Notice]
    account: Inline[Account]
    read_as: ReadAs
    failed: IfAny[list[FailedComparisons]]  # of each system that has any
    image_folder: IfAny[str]  # where the list itself held the images

    def document(self) -> Document:
        entries = list(self.systems.values()) if self.systems else ["embeddings.npz"]
        # The scores alone give no finding, so one system's step asks for the details.
        command, details = ("score", ["--details"]) if len(entries) == 1 else ("compare", [])
        steps = shlex.join([command, *entries, "--reference", self.reference, *details])
        if folder := self.image_folder and shlex.quote(self.image_folder):
            embed = f"embed model.onnx {folder} --detector none --out embeddings.npz"
            steps = f"{embed}\nThen: fairverify {steps}"
        what = f"{self.pairs:,} pairs"
        what += "" if "people" in self.unknown else f" of {self.census.people:,} people"
        what += f", in {self.folds} folds" if self.folds else ""
        tables = [] if self.unknown else [self.census.table()]
        tables += map(_failures, self.failed or ())
        return _document(self, what, tables, f"fairverify {steps}")


@dataclass(frozen=True)
class ImportedVectors(Reported):
    out: str
    images: int
    dimensions: int
    warnings: list[Notice]
    account: Inline[Account]
    read_as: ReadAs

    def document(self) -> Document:
        what = f"{count(self.images, 'vector')} of {self.dimensions:,} numbers"
        steps = f"give {shlex.quote(self.out)} to `fairverify evaluate` or `fairverify score`."
        return _document(self, what, [], steps)
