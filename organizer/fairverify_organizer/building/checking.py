"""What an organizer should know about a reference before anyone is scored on it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import NormalDist

import numpy as np

from fairverify import FaultyReferenceError, Reference
from fairverify.encoding import Inline
from fairverify.errors import Notice, count, few_quoted, first_few, quote
from fairverify.io.annotations import Annotations
from fairverify.metrics.arrays import Array, factorize, rank_within
from fairverify.metrics.cells import Cells
from fairverify.metrics.design import People
from fairverify.metrics.shapes import SIDES, PerSide, SideName
from fairverify.report.document import DETAILS, Block, Document, Paragraph, Table, only, tight
from fairverify.report.formats import times
from fairverify.report.result import Reported
from fairverify.scoring.matching import sort_pairs
from fairverify.stats.clusters import Clusters
from fairverify.stats.disparity import smallest_shifts
from fairverify.stats.inference import Inference
from fairverify.stats.influence import FEW_PEOPLE
from fairverify.stats.significance import POWER

from .leaks import Exposure, is_private_split

_RARE_SHARE = 0.001
_EXAMPLE_RATE = 0.01
_SMALLEST_GAP = (
    f"The smallest gap is about the least that `score` would find {POWER:.0%} of the time: a shift "
    "of the group's scores in standard deviations, and its effect where other groups' error rate "
    f"is {_EXAMPLE_RATE:.0%}."
)
_WHY_NO_LEAK = {
    "nothing": "`split` made this reference for your own use, so it has no one to leak to. Do not "
    "run a challenge on it: `fairverify build` makes lists for that.",
    "ids": "Participants are given no list of pairs, so only the ids and the photos can leak.",
}
_NOISY = Notice(
    "few-effective-people",
    f"Some groups rest on fewer than {FEW_PEOPLE} effective people, so the bias will be noisy.",
)


def _listed(heading: str, lines: Iterable[str]) -> Paragraph:
    return Paragraph("\n- ".join([heading, *lines]), wrap=False)


@dataclass(frozen=True)
class SmallestGap:
    """A shift of the scores, and what it would do to an error rate if scores were normal."""

    shift: float
    times_the_errors: float


@dataclass(frozen=True)
class GroupCoverage:
    """The last three are about people, and so are None where there can be no inference."""

    group: str
    pairs: int
    strata: int
    effective_people: float | None
    largest_share: float | None
    smallest_gap: SmallestGap | None

    def cells(self) -> list[str]:
        people, gap = ["", ""], "none"
        if self.effective_people is not None:
            people = [f"{self.effective_people:.0f}", f"{self.largest_share:.0%}"]
        if least := self.smallest_gap:
            gap = f"{least.shift:.2f} sd, or {times(least.times_the_errors)} times the errors"
        return [self.group, f"{self.pairs:,}", str(self.strata), *people, gap]


@dataclass(frozen=True)
class StratumCoverage:
    stratum: str
    complete: bool
    pairs: dict[str, int]  # by group


@dataclass(frozen=True)
class SideCoverage:
    complete_strata: int
    groups: list[GroupCoverage]
    strata: list[StratumCoverage]

    def blocks(self, side: SideName) -> Iterator[Block]:
        people = ["Effective people", "Top person's share of a cell", "Smallest gap"]
        yield tight(
            f"{side.capitalize()} pairs: {self.complete_strata:,} of {len(self.strata):,} strata "
            "hold every group",
            Table(["Group", "Pairs", "Strata", *people], [row.cells() for row in self.groups]),
        )
        strata = [[*map(str, row.pairs.values()), row.stratum] for row in self.strata]
        yield only(DETAILS, Table([*(row.group for row in self.groups), "Stratum"], strata))


@dataclass(frozen=True)
class Oddity:
    kind: str
    count: int
    message: str


@dataclass(frozen=True)
class Check(Reported):
    pairs: int
    sides: PerSide[SideCoverage]
    oddities: list[Oddity]
    exposure: Inline[Exposure]
    fault: str | None  # why it cannot be scored
    signature: str
    warnings: list[Notice]

    def document(self) -> Document:
        blocks = [block for side in SIDES for block in self.sides[side].blocks(side)]
        oddities, exposure = [oddity.message for oddity in self.oddities], self.exposure
        blocks += [_SMALLEST_GAP, _listed("Oddities:", oddities) if oddities else "Oddities: none"]
        if exposure.given_out != "nothing":
            probes = [
                [name, f"{probe.auc:.3f}", "LEAK" if probe.leak else "ok"]
                for name, probe in exposure.probes.items()
            ]
            blocks.append(Table(["Leak probe", "AUC", ""], probes))
        blocks.append(_WHY_NO_LEAK.get(exposure.given_out, ""))
        if exposure.fix:
            leaks = _listed("What participants get gives labels away:", exposure.leaks)
            blocks.append(tight(leaks, exposure.fix))
        if self.fault:
            blocks.append(Paragraph(f"Its bias cannot be scored. {self.fault}", wrap=False))
        return Document("Check of a reference", blocks)


def _largest_shares(cells: Cells, people: People) -> Array:
    """For each cell, the share of its pairs that its most frequent person is in."""
    ends = (people.first,) if cells.positive else (people.first, people.second)
    cell_keys = cells.cell.astype(np.int64) * people.size
    keys, codes = factorize(np.concatenate([cell_keys + end[cells.rows] for end in ends]))
    most = np.zeros(len(cells.size))
    np.maximum.at(most, keys // people.size, np.bincount(codes, minlength=len(keys)))
    return most / cells.size


def _smallest_gap(shift: float | None) -> SmallestGap | None:
    if shift is None:
        return None
    rate = NormalDist().cdf(NormalDist().inv_cdf(_EXAMPLE_RATE) + shift)
    return SmallestGap(shift, rate / _EXAMPLE_RATE)


def _groups(cells: Cells, names: list[str], clusters: Clusters | None) -> list[GroupCoverage]:
    unknown: Sequence[float | None] = [None] * len(names)
    people = shares = unknown
    if clusters and cells.complete.any():
        people = clusters.effective_people((cells.complete / cells.size)[cells.cell]).tolist()
        by_group = _largest_shares(cells, clusters.people)[cells.grid.T]
        shares = [float(row.mean()) for row in by_group]
    gaps = map(_smallest_gap, smallest_shifts(clusters) if clusters and names else unknown)
    pairs = np.bincount(cells.group, cells.size).astype(int).tolist()
    strata = np.bincount(cells.group).tolist()
    return list(map(GroupCoverage, names, pairs, strata, people, shares, gaps))


def _coverage(cells: Cells, reference: Reference, clusters: Clusters | None) -> SideCoverage:
    names, titles = reference.design.names(cells), reference.design.stratum_names
    strata: dict[int, StratumCoverage] = {}
    for stratum, place, size, complete in zip(
        cells.stratum, cells.group, cells.size.tolist(), cells.complete.tolist(), strict=True
    ):
        empty = StratumCoverage(titles[stratum], complete, dict.fromkeys(names, 0))
        strata.setdefault(stratum, empty).pairs[names[place]] = size
    return SideCoverage(len(cells.grid), _groups(cells, names, clusters), list(strata.values()))


def _label_oddities(images: Annotations) -> Iterator[Oddity]:
    for name, column in images.attributes.items():
        known = np.array([bool(word) for word in column.words])[column.codes]
        if name in images.protocol.protected:
            width, person = len(column.words), images.subjects.codes[known].astype(np.int64)
            keys, _ = factorize(person * width + column.codes[known])
            mixed = np.flatnonzero(np.bincount(keys // width) > 1)
            listed = few_quoted([images.subjects.words[code] for code in mixed])
            text = f"{count(len(mixed), 'person', 'people')} with several {name} codes: {listed}"
            yield Oddity("several_codes", len(mixed), text)
        blanks = int((~known).sum())
        yield Oddity("blank", blanks, f"{name} is blank on {count(blanks, 'image')}")
        for word, size in zip(column.words, np.bincount(column.codes).tolist(), strict=True):
            if word and (size < _RARE_SHARE * len(known) or size == 1):
                text = f"{name} is {quote(word)} on only {count(size, 'image')}"
                yield Oddity("rare_code", size, text)


def _pair_oddities(reference: Reference) -> Iterator[Oddity]:
    pairs = reference.template
    keys, order = sort_pairs(pairs.first, pairs.second, len(pairs.ids))
    with_itself = np.flatnonzero(pairs.first == pairs.second)
    for kind, noun, how, rows in (
        ("self_pair", "pair", "of an image with itself", with_itself),
        ("repeat", "repeated pair", "in either order", np.sort(order[rank_within(keys) > 0])),
    ):
        listed = first_few((f"({pairs.describe(row)})" for row in rows.tolist()), len(rows))
        yield Oddity(kind, len(rows), f"{count(len(rows), noun)} {how}: {listed}")
    for notice in reference.one_sided_groups():
        yield Oddity("one_sided_group", 1, notice.removesuffix("."))
    outside = len(reference) - sum(len(cells.rows) for cells in reference.design.sides)
    text = f"{count(outside, 'pair')} in no cell, being mixed or having a blank"
    yield Oddity("no_cell", outside, text)


def check_reference(folder: Path) -> Check:
    reference = Reference.read(folder)
    fault = None
    try:
        reference.design.require_defined()
    except FaultyReferenceError as problem:
        fault = str(problem)
    inference = Inference.of(reference)
    sides = [
        _coverage(cells, reference, inference.sides[place] if inference else None)
        for place, cells in enumerate(reference.design.sides)
    ]
    sizes = (group.effective_people for side in sides for group in side.groups)
    is_noisy = any(size is not None and size < FEW_PEOPLE for size in sizes)
    oddities = *_label_oddities(reference.images), *_pair_oddities(reference)
    return Check(
        pairs=len(reference),
        sides=PerSide(*sides),
        oddities=[oddity for oddity in oddities if oddity.count],
        exposure=Exposure.of(folder, reference, is_given_out=not is_private_split(folder)),
        fault=fault,
        signature=reference.signature,
        warnings=reference.warnings + [_NOISY] * is_noisy,
    )
