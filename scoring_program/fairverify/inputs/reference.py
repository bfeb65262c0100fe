"""A phase's ground truth, prepared once and reused for every submission."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from ..errors import FaultyReferenceError, count, quote
from ..kit.outputs import PathLike
from ..kit.pair_files import PAIR_COLUMNS
from ..kit.paths import BASELINE, IMAGES, PAIRS
from ..metric.arrays import Array
from ..metric.design import Design, People
from .annotations import Annotations
from .baseline import Baseline
from .headers import ids_layout
from .ids import IdIndex
from .signature import reference_signature
from .tables import open_table
from .template import Template


def _read_pairs(path: Path, index: IdIndex) -> Template:
    layout = ids_layout(PAIR_COLUMNS, index.__contains__)
    reader = open_table(path, PAIR_COLUMNS, error=FaultyReferenceError, layout=layout)
    if reader.header.is_guessed and reader.skipped:  # the skipped line may be a faulty pair
        reader.fail(
            f"it starts with {quote(reader.skipped[0])}. Make that line {','.join(PAIR_COLUMNS)}."
        )
    table = reader.read()
    sides = {name: index.find(table.fields[name]) for name in PAIR_COLUMNS}
    unknown = {name: np.flatnonzero(codes < 0) for name, codes in sides.items()}
    if total := sum(map(len, unknown.values())):
        cited = "; ".join(table.cite(rows, name) for name, rows in unknown.items() if len(rows))
        reader.fail(
            f"{count(total, 'id')} not in {IMAGES}: {cited}. Add those images to {IMAGES}, or "
            "remove their pairs."
        )
    return Template(index, *sides.values())


@dataclass(frozen=True, eq=False, repr=False)
class Reference:
    """The labels of one phase. Make one with `Reference.load(folder)`."""

    images: Annotations
    template: Template
    baseline: Baseline | None = None

    @classmethod
    def load(cls, path: PathLike) -> "Reference":
        """Read `images.csv`, `pairs.csv` and, if present, `protocol.json` and `baseline.json`."""
        reference = cls.read(Path(path))
        try:
            reference.design.require_defined()
        except FaultyReferenceError as problem:
            raise FaultyReferenceError(
                "\n".join([f"{path}: {problem}", *reference.images.warnings])
            ) from None
        return reference

    @classmethod
    def read(cls, folder: Path) -> "Reference":
        """Like `load`, but accepts a reference on which the bias is undefined."""
        files = {path.name.lower(): path for path in sorted(folder.glob("*"))}
        if absent := [name for name in (IMAGES, PAIRS) if name not in files]:
            inner = sorted(folder.glob(f"*/{PAIRS}")) + sorted(folder.glob(f"*/*/{PAIRS}"))
            example = f", such as {inner[0].parent}" if inner else ""
            raise FaultyReferenceError(
                f"{folder}: no {' or '.join(absent)} here. Give one phase's reference "
                f"folder{example}."
            )
        images = Annotations.load(files[IMAGES])
        template = _read_pairs(files[PAIRS], IdIndex(images.ids))
        return cls(images, template, Baseline.load(files[BASELINE]) if BASELINE in files else None)

    def only(self, rows: Array) -> "Reference":
        """The same labels with fewer pairs. The bias may be undefined on them."""
        pairs = self.template
        return Reference(self.images, Template(pairs.index, pairs.first[rows], pairs.second[rows]))

    def __len__(self) -> int:
        return len(self.template)

    def __repr__(self) -> str:
        return f"<Reference of {len(self):,} pairs, {self.signature}>"

    @property
    def warnings(self) -> list[str]:
        if self.baseline and not self.baseline.fits(self.signature):
            stale = (
                f"{BASELINE} was scored on another reference or under other rules. Score the "
                "baseline again."
            )
            return [*self.images.warnings, stale]
        return self.images.warnings

    @cached_property
    def people(self) -> People:
        subjects, pairs = self.images.subjects, self.template
        return People(
            subjects.codes.take(pairs.first), subjects.codes.take(pairs.second), len(subjects.words)
        )

    @cached_property
    def design(self) -> Design:
        protocol, ends = self.images.protocol, (self.template.first, self.template.second)
        groups = self.images.classes(protocol.protected)
        stratum, stratum_names = self.images.classes(protocol.legitimate).pair_strata(*ends)
        return Design.of(
            self.people.first == self.people.second,
            groups.pair_groups(*ends),
            stratum,
            groups.labels,
            stratum_names,
            protocol.min_cell,
        )

    @cached_property
    def signature(self) -> str:
        return reference_signature(self.images, self.template, self.design.positive)
