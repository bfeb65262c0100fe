"""A phase's ground truth, prepared once and reused for every submission."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from ..errors import FaultyReferenceError, Notice, few_quoted, quote
from ..metrics.arrays import Array
from ..metrics.design import Design, People
from .annotations import Annotations
from .baseline import Baseline
from .columns import InputTable
from .failures import FailureRecord
from .headers import ids_layout
from .ids import IdIndex
from .journal import settle
from .outputs import PathLike
from .paths import BASELINE, FAILED, IMAGES, PAIRS, POOLING, WITHDRAWN, Kit, files_in
from .rules import PhaseRules
from .signature import reference_signature
from .tables import open_table, read_table
from .template import FOLD, PAIR_COLUMNS, Template

_UNKNOWN = {
    "people": Notice(
        "people-unknown",
        "The source does not say who is in each pair. So the figures have no interval and no "
        "test, and nothing shows whether a gap between groups is more than chance.",
    ),
    "groups": Notice(
        "groups-unknown",
        "The source has no groups, so these figures say nothing about bias. Where the people are "
        "known, import it with --subjects and --protected.",
    ),
}
_STALE_BASELINE = Notice(
    "stale-baseline",
    f"{BASELINE} was scored on another reference or under other rules. Score the baseline again.",
)


def _folds(table: InputTable) -> Array | None:
    if FOLD not in table:
        return None
    folds = table[FOLD].whole_numbers()
    return folds.codes if "" not in folds.words and len(folds.words) > 1 else None


def _known_ids(table: InputTable, index: IdIndex, name: str = "TEMPLATE_ID") -> Array:
    codes = index.find(table.fields[name])
    if len(unknown := np.flatnonzero(codes < 0)):
        table.only(unknown).ids(name)  # a blank or a rounded id has a better fix
        fix = f"Correct it, add the image to {IMAGES}, or remove the row."
        table.refuse(unknown, name, f"{name} is not in {IMAGES}", fix)
    return codes


def _read_pairs(path: Path, index: IdIndex) -> tuple[Template, Array | None]:
    """The pairs and, if the file deals them to two folds or more, the fold of each."""
    layout = ids_layout(PAIR_COLUMNS, index.__contains__)
    reader = open_table(path, PAIR_COLUMNS, error=FaultyReferenceError, layout=layout)
    if reader.header.is_guessed and reader.skipped:  # the skipped line may be a faulty pair
        reader.fail(
            f"it starts with {quote(reader.skipped[0])}. Make that line {','.join(PAIR_COLUMNS)}."
        )
    table = reader.read([FOLD])
    first, second = (_known_ids(table, index, name) for name in PAIR_COLUMNS)
    return Template(index, first, second), _folds(table)


def _read_pooling(path: Path, template: Template) -> pd.DataFrame:
    table = read_table(path, ["TEMPLATE_ID", "IMAGE", "MEDIA"], error=FaultyReferenceError)
    codes = _known_ids(table, template.index)
    if len(empty := np.setdiff1d(template.used, codes)):
        listed = few_quoted([template.ids[code] for code in empty])
        raise FaultyReferenceError(f"{path}: no image for {listed}. Add a row for each.")
    images, media = table.filled("IMAGE").tolist(), table.filled("MEDIA").codes
    return pd.DataFrame({"template": codes, "image": images, "media": media.astype(np.int64)})


def _read_withdrawn(path: Path, index: IdIndex) -> Array:
    layout = ids_layout(["TEMPLATE_ID"], index.__contains__)
    reader = open_table(path, ["TEMPLATE_ID"], error=FaultyReferenceError, layout=layout)
    is_empty = next(reader.rows(), None) is None
    return np.empty(0, int) if is_empty else _known_ids(reader.read(), index)


@dataclass(frozen=True, eq=False, repr=False)
class Reference:
    """The labels of one phase. Make one with `Reference.load(folder)`."""

    images: Annotations
    template: Template
    baseline: Baseline | None = None
    folds: Array | None = None  # for each pair
    rules: PhaseRules = field(default_factory=PhaseRules)
    failures: FailureRecord | None = field(default=None, kw_only=True)

    @classmethod
    def load(cls, path: PathLike) -> "Reference":
        """Read `images.csv`, `pairs.csv` and, if present, `protocol.json` and `baseline.json`."""
        reference = cls.read(Path(path))
        return reference._scorable(path, for_bias=bool(reference.images.protocol.protected))

    @classmethod
    def load_with_groups(cls, folder: Path) -> "Reference":
        """For a challenge. `load` also accepts a benchmark that says that it has no groups."""
        return cls.read(folder)._scorable(folder, for_bias=True)

    def _scorable(self, path: PathLike, for_bias: bool) -> "Reference":
        try:
            if for_bias:
                self.design.require_defined()
            else:
                self.design.require_both_kinds()
        except FaultyReferenceError as problem:
            message = "\n".join([f"{path}: {problem}", *self.images.warnings])
            raise FaultyReferenceError(message) from None
        return self

    @classmethod
    def read(cls, folder: Path) -> "Reference":
        """Like `load`, but accepts a reference on which the bias is undefined."""
        settle(Kit.around(folder))
        files = files_in(folder)
        if absent := [name for name in (IMAGES, PAIRS) if name not in files]:
            inner = sorted(folder.glob(f"*/{PAIRS}")) + sorted(folder.glob(f"*/*/{PAIRS}"))
            example = f", such as {inner[0].parent}" if inner else ""
            raise FaultyReferenceError(
                f"{folder}: no {' or '.join(absent)} here. Give one phase's reference "
                f"folder{example}."
            )
        images = Annotations.load(files[IMAGES])
        template, folds = _read_pairs(files[PAIRS], IdIndex(images.ids))
        if POOLING in files:
            members = _read_pooling(files[POOLING], template)
            template = replace(
                template, pooling=members, pools_raw=images.protocol.pooling == "raw"
            )
        baseline = Baseline.load(files[BASELINE]) if BASELINE in files else None
        failures = FailureRecord.load(files[FAILED]) if FAILED in files else None
        reference = cls(images, template, baseline, folds, PhaseRules.of(folder), failures=failures)
        if WITHDRAWN in files:
            return reference.without(_read_withdrawn(files[WITHDRAWN], template.index))
        return reference

    def without(self, images: Array) -> "Reference":
        """With these images withdrawn: their pairs may be in a submission, and do not count."""
        rest = self.only(~self.template.touching(images))
        template = replace(rest.template, withdrawn=images)
        return replace(rest, template=template, baseline=self.baseline)

    def only(self, rows: Array) -> "Reference":
        """The same labels with fewer pairs. The bias may be undefined on them."""
        folds = None if self.folds is None else self.folds[rows]
        return replace(self, template=self.template.only(rows), baseline=None, folds=folds)

    def __len__(self) -> int:
        return len(self.template)

    def __repr__(self) -> str:
        return f"<Reference of {len(self):,} pairs, {self.signature}>"

    @property
    def warnings(self) -> list[Notice]:
        is_stale = self.baseline is not None and not self.baseline.fits(self.signature)
        return [*self.images.warnings, *self.limits, *[_STALE_BASELINE] * is_stale]

    @property
    def unknowns(self) -> list[Notice]:
        """What the source of an imported benchmark did not say, and what is lost by that."""
        return [_UNKNOWN[what] for what in self.images.protocol.unknown]

    @property
    def limits(self) -> list[Notice]:
        """What these labels cannot show."""
        return self.unknowns + self.one_sided_groups()

    def one_sided_groups(self) -> list[Notice]:
        """A group that drops out of a bias can make a system look far fairer than it is."""
        design, warnings = self.design, []
        codes = self.images.classes(self.images.protocol.protected).codes
        present = np.unique(codes[self.template.used])
        for cells in design.sides:
            if len(lost := np.setdiff1d(present[present >= 0], cells.groups)):
                names = few_quoted([design.group_names[code] for code in lost])
                text = (
                    f"No {cells.name} pairs within {names}, so bias_{cells.name} leaves "
                    f"{'that group' if len(lost) == 1 else 'those groups'} out, and may be too "
                    "low. Add such pairs, with known conditions."
                )
                warnings.append(Notice("group-without-pairs", text))
        return warnings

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
