"""What an organizer should know about a reference before anyone is scored on it."""

from pathlib import Path
from statistics import NormalDist
from typing import Literal

import numpy as np

from fairverify import FaultyReferenceError, Reference
from fairverify.errors import count, first_few, quote
from fairverify.metrics.arrays import Array, factorize, rank_within
from fairverify.metrics.cells import Cells
from fairverify.metrics.shapes import PerSide
from fairverify.scoring.matching import sort_pairs
from fairverify.stats.clusters import Clusters
from fairverify.stats.disparity import smallest_shifts
from fairverify.stats.inference import Inference
from fairverify.stats.influence import FEW_PEOPLE, effective_people, person_totals

from .leaks import Exposure, is_own_split
from .results import Check, GroupCoverage, Oddity, SideCoverage, SmallestGap, StratumCoverage

_RARE_SHARE = 0.001
EXAMPLE_RATE = 0.01


def largest_shares(cells: Cells, reference: Reference) -> Array:
    """For each cell, the share of its pairs that its most frequent person is in."""
    people = reference.people
    sides = (people.first,) if cells.positive else (people.first, people.second)
    keys, codes = factorize(
        np.concatenate(
            [cells.cell.astype(np.int64) * people.size + side[cells.rows] for side in sides]
        )
    )
    most = np.zeros(len(cells.size))
    np.maximum.at(most, keys // people.size, np.bincount(codes, minlength=len(keys)))
    return most / cells.size


def _smallest_gap(shift: float | None) -> SmallestGap | None:
    if shift is None:
        return None
    rate = NormalDist().cdf(NormalDist().inv_cdf(EXAMPLE_RATE) + shift)
    return SmallestGap(shift, rate / EXAMPLE_RATE)


def _groups(cells: Cells, reference: Reference, clusters: Clusters | None) -> list[GroupCoverage]:
    names, shares = reference.design.names(cells), largest_shares(cells, reference)
    shifts = smallest_shifts(clusters) if clusters and names else [None] * len(names)
    groups = []
    for place, name in enumerate(names):
        own, people, share = cells.group == place, None, None
        if clusters and cells.complete.any():
            weight = (own & cells.complete)[cells.cell] / cells.size[cells.cell]
            load = person_totals(clusters.people, cells.rows, weight, cells.positive)
            people, share = effective_people(load), float(shares[own & cells.complete].mean())
        pairs, gap = int(cells.size[own].sum()), _smallest_gap(shifts[place])
        groups.append(GroupCoverage(name, pairs, int(own.sum()), people, share, gap))
    return groups


def _coverage(cells: Cells, reference: Reference, clusters: Clusters | None) -> SideCoverage:
    names, titles = reference.design.names(cells), reference.design.stratum_names
    strata: dict[int, StratumCoverage] = {}
    for stratum, place, size, complete in zip(
        cells.stratum, cells.group, cells.size.tolist(), cells.complete.tolist(), strict=True
    ):
        empty = StratumCoverage(titles[stratum], complete, dict.fromkeys(names, 0))
        strata.setdefault(stratum, empty).pairs[names[place]] = size
    return SideCoverage(len(cells.grid), _groups(cells, reference, clusters), list(strata.values()))


def _oddities(reference: Reference) -> list[Oddity]:
    images, template = reference.images, reference.template
    found = []

    def add(kind: str, size: int, text: str) -> None:
        if size:
            found.append(Oddity(kind, size, text))

    for name, column in images.attributes.items():
        known = np.array([bool(word) for word in column.words])[column.codes]
        if name in images.protocol.protected:
            width = len(column.words)
            keys, _ = factorize(
                images.subjects.codes[known].astype(np.int64) * width + column.codes[known]
            )
            people = np.flatnonzero(np.bincount(keys // width) > 1)
            listed = first_few((quote(images.subjects.words[p]) for p in people), len(people))
            add(
                "several_codes",
                len(people),
                f"{count(len(people), 'person', 'people')} with several {name} codes: {listed}",
            )
        blanks = int((~known).sum())
        add("blank", blanks, f"{name} is blank on {count(blanks, 'image')}")
        for word, size in zip(column.words, np.bincount(column.codes).tolist(), strict=True):
            if word and (size < _RARE_SHARE * len(known) or size == 1):
                add("rare_code", size, f"{name} is {quote(word)} on only {count(size, 'image')}")
    keys, rows = sort_pairs(template.first, template.second, len(template.ids))
    for kind, noun, chosen in (
        ("self_pair", "pair", np.flatnonzero(template.first == template.second)),
        ("repeat", "repeated pair", np.sort(rows[rank_within(keys) > 0])),
    ):
        listed = first_few(
            (f"({template.describe(r)})" for r in chosen.tolist()),
            len(chosen),
        )
        what = "of an image with itself" if kind == "self_pair" else "in either order"
        add(kind, len(chosen), f"{count(len(chosen), noun)} {what}: {listed}")
    for text in reference.one_sided_groups():
        add("one_sided_group", 1, text.removesuffix("."))
    outside = len(reference) - sum(len(cells.rows) for cells in reference.design.sides)
    add("no_cell", outside, f"{count(outside, 'pair')} in no cell, being mixed or having a blank")
    return found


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
    is_private = is_own_split(folder)
    listed: Literal["ids", "pairs"] = "ids" if reference.rules.wants_embeddings else "pairs"
    exposure = Exposure.of(folder, reference, not is_private)
    sizes = [group.effective_people for side in sides for group in side.groups]
    warnings = list(reference.warnings)
    if any(size is not None and size < FEW_PEOPLE for size in sizes):
        warnings.append(
            f"Some groups rest on fewer than {FEW_PEOPLE} effective people, so the bias will be "
            "noisy."
        )
    return Check(
        pairs=len(reference),
        sides=PerSide(*sides),
        oddities=_oddities(reference),
        given_out="nothing" if is_private else listed,
        probes=exposure.probes,
        leak=bool(exposure.leaks),
        leaks=exposure.leaks,
        fix=exposure.fix if exposure.leaks else None,
        fault=fault,
        signature=reference.signature,
        warnings=warnings,
    )
