"""What an organizer should know about a reference before anyone is scored on it."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import NormalDist

import numpy as np

from fairverify import FaultyReferenceError, Reference
from fairverify.errors import Notice, count, few_quoted, first_few, quote
from fairverify.io.annotations import Annotations
from fairverify.metrics.arrays import Array, factorize, rank_within
from fairverify.metrics.cells import Cells
from fairverify.metrics.design import People
from fairverify.metrics.shapes import PerSide
from fairverify.scoring.matching import sort_pairs
from fairverify.stats.clusters import Clusters
from fairverify.stats.disparity import smallest_shifts
from fairverify.stats.inference import Inference
from fairverify.stats.influence import FEW_PEOPLE

from .leaks import Exposure, is_private_split
from .results import (
    EXAMPLE_RATE,
    Check,
    GroupCoverage,
    Oddity,
    SideCoverage,
    SmallestGap,
    StratumCoverage,
)

_RARE_SHARE = 0.001
_NOISY = Notice(
    "few-effective-people",
    f"Some groups rest on fewer than {FEW_PEOPLE} effective people, so the bias will be noisy.",
)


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
    rate = NormalDist().cdf(NormalDist().inv_cdf(EXAMPLE_RATE) + shift)
    return SmallestGap(shift, rate / EXAMPLE_RATE)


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
