"""What an organizer should know about a reference before anyone is scored on it."""

from pathlib import Path
from statistics import NormalDist
from typing import Any

import numpy as np

from fairverify import FaultyReferenceError, Reference
from fairverify.errors import count, first_few, quote
from fairverify.inputs.matching import sort_pairs
from fairverify.kit.terminal import text_table, wrapped
from fairverify.metric.arrays import Array, factorize, rank_within
from fairverify.metric.cells import Cells
from fairverify.report.formats import times
from fairverify.statistics.clusters import Clusters
from fairverify.statistics.disparity import POWER, smallest_shifts
from fairverify.statistics.influence import FEW_PEOPLE, effective_people, person_totals

from .leaks import Exposure, is_own_split

_RARE_SHARE = 0.001
_EXAMPLE_RATE = 0.01
_GIVEN_OUT = {"pairs": "pairs", "embeddings": "ids"}
_WHY_NO_LEAK = {
    "nothing": "`split` made this reference for your own use, so it has no one to leak to. Do not "
    "run a challenge on it: `fairverify build` makes lists for that.",
    "ids": "Participants are given no list of pairs, so only id_distance can leak.",
}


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


def _smallest_gap(shift: float | None) -> dict[str, float] | None:
    """A shift of the scores, and what it would do to an error rate if scores were normal."""
    if shift is None:
        return None
    rate = NormalDist().cdf(NormalDist().inv_cdf(_EXAMPLE_RATE) + shift)
    return {"shift": shift, "times_the_errors": rate / _EXAMPLE_RATE}


def _describe_gap(gap: dict[str, float] | None) -> str:
    return (
        f"{gap['shift']:.2f} sd, or {times(gap['times_the_errors'])} times the errors"
        if gap
        else "none"
    )


def _coverage(cells: Cells, reference: Reference) -> dict[str, Any]:
    names, shares = reference.design.names(cells), largest_shares(cells, reference)
    shifts = smallest_shifts(Clusters(cells, reference.people)) if names else []
    groups = []
    for place, name in enumerate(names):
        own = cells.group == place
        row = {
            "group": name,
            "pairs": int(cells.size[own].sum()),
            "strata": int(own.sum()),
            "effective_people": None,
            "largest_share": None,
            "smallest_gap": _smallest_gap(shifts[place]),
        }
        if cells.complete.any():
            weight = (own & cells.complete)[cells.cell] / cells.size[cells.cell]
            load = person_totals(reference.people, cells.rows, weight, cells.positive)
            row |= {
                "effective_people": effective_people(load),
                "largest_share": float(shares[own & cells.complete].mean()),
            }
        groups.append(row)
    strata: dict[int, dict[str, Any]] = {}
    for stratum, place, size, complete in zip(
        cells.stratum, cells.group, cells.size.tolist(), cells.complete.tolist(), strict=True
    ):
        empty = {
            "stratum": reference.design.stratum_names[stratum],
            "complete": complete,
            "pairs": dict.fromkeys(names, 0),
        }
        strata.setdefault(stratum, empty)["pairs"][names[place]] = size
    return {"complete_strata": len(cells.grid), "groups": groups, "strata": list(strata.values())}


def _oddities(reference: Reference) -> list[dict[str, Any]]:
    images, template = reference.images, reference.template
    found = []

    def add(kind: str, size: int, text: str) -> None:
        if size:
            found.append({"kind": kind, "count": size, "message": text})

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


def check_reference(folder: Path) -> dict[str, Any]:
    reference = Reference.read(folder)
    fault = None
    try:
        reference.design.require_defined()
    except FaultyReferenceError as problem:
        fault = str(problem)
    sides = {cells.name: _coverage(cells, reference) for cells in reference.design.sides}
    is_private = is_own_split(folder)
    exposure = Exposure.of(folder, reference, not is_private)
    sizes = [g["effective_people"] for facts in sides.values() for g in facts["groups"]]
    warnings = list(reference.warnings)
    if any(size is not None and size < FEW_PEOPLE for size in sizes):
        warnings.append(
            f"Some groups rest on fewer than {FEW_PEOPLE} effective people, so the bias will be "
            "noisy."
        )
    return {
        "pairs": len(reference),
        "sides": sides,
        "oddities": _oddities(reference),
        "given_out": "nothing" if is_private else _GIVEN_OUT[reference.rules.submit],
        "probes": exposure.probes,
        "leak": bool(exposure.leaks),
        "leaks": exposure.leaks,
        "fix": exposure.fix if exposure.leaks else None,
        "fault": fault,
        "signature": reference.signature,
        "warnings": warnings,
    }


def describe_check(report: dict[str, Any], all_strata: bool) -> str:
    parts = []
    for side, facts in report["sides"].items():
        rows = (
            [g["group"], f"{g['pairs']:,}", g["strata"]]
            + (
                ["", ""]
                if g["largest_share"] is None
                else [f"{g['effective_people']:.0f}", f"{g['largest_share']:.0%}"]
            )
            + [_describe_gap(g["smallest_gap"])]
            for g in facts["groups"]
        )
        parts.append(
            f"{side.capitalize()} pairs: {facts['complete_strata']:,} of {len(facts['strata']):,} "
            "strata hold every group\n"
            + text_table(
                [
                    "Group",
                    "Pairs",
                    "Strata",
                    "Effective people",
                    "Top person's share of a cell",
                    "Smallest gap",
                ],
                rows,
            )
        )
        if all_strata:
            strata = ([*row["pairs"].values(), row["stratum"]] for row in facts["strata"])
            parts.append(text_table([*(g["group"] for g in facts["groups"]), "Stratum"], strata))
    parts.append(
        wrapped(
            f"The smallest gap is about the least that `score` would find {POWER:.0%} of the time: "
            "a shift of the group's scores in standard deviations, and its effect where other "
            f"groups' error rate is {_EXAMPLE_RATE:.0%}."
        )
    )
    parts.append(
        "Oddities:" + ("".join(f"\n- {row['message']}" for row in report["oddities"]) or " none")
    )
    probes = (
        [name, f"{p['auc']:.3f}", "LEAK" if p["leak"] else "ok"]
        for name, p in report["probes"].items()
    )
    if report["given_out"] != "nothing":
        parts.append(text_table(["Leak probe", "AUC", ""], probes))
    if why := _WHY_NO_LEAK.get(report["given_out"]):
        parts.append(wrapped(why))
    if report["leak"]:
        causes = "".join(f"\n- {leak}" for leak in report["leaks"])
        parts.append(f"The template gives labels away:{causes}\n{wrapped(report['fix'])}")
    return "\n\n".join(
        parts + ([f"It cannot be scored. {report['fault']}"] if report["fault"] else [])
    )
