"""Probes that try to tell the labels from the template alone."""

from pathlib import Path
from typing import Any

import numpy as np

from fairverify import Reference
from fairverify.kit.paths import earlier_states
from fairverify.metric.arrays import Array
from fairverify.metric.placements import Placements

TOLERANCE = 0.05
_SAMPLED_PAIRS = 20_000
FIXES = {
    "id_distance": "one person's ids are close together",
    "row_position": "the rows are not shuffled",
    "id_frequency": "how often an id occurs depends on the label",
    "frequency_gap": "the two ids of a pair occur about equally often in one class",
    "shared_partners": "one person's images form a cluster in the list of pairs",
}


def probe(positive: Array, values: Array) -> dict[str, Any]:
    """A leak is an AUC further from 0.5 than the tolerance, and than chance on so few pairs."""
    auc = Placements.of(positive, values.astype(float)).auc()
    chance = 3.3 * np.sqrt((len(positive) + 1) / (12 * positive.sum() * (~positive).sum()))
    return {"auc": auc, "leak": bool(abs(auc - 0.5) > max(TOLERANCE, chance))}


def _id_places(ids: list[str]) -> Array:
    """Integer ids by value, and text ids by their place in alphabetical order."""
    if all(word.isascii() and word.isdigit() and len(word) < 16 for word in ids):
        return np.array(ids, float)
    return np.argsort(np.argsort(ids)).astype(float)


def _shared_partners(first: Array, second: Array, size: int, rows: Array) -> Array:
    from scipy.sparse import csr_matrix

    links = csr_matrix(
        (np.ones(2 * len(first), bool), (np.r_[first, second], np.r_[second, first])), (size, size)
    )
    return np.concatenate(
        [
            links[first[part]].multiply(links[second[part]]).getnnz(axis=1)
            for part in np.array_split(rows, len(rows) // 2000 + 1)
        ]
    )


def leak_probes(reference: Reference) -> dict[str, dict[str, Any]]:
    positive, first, second = (
        reference.design.positive,
        reference.template.first,
        reference.template.second,
    )
    if positive.all() or not positive.any():
        return {}
    size = len(reference.images.ids)
    place = _id_places(reference.images.ids)
    occurs = np.bincount(first, minlength=size) + np.bincount(second, minlength=size)
    rng = np.random.default_rng(0)
    rows = np.concatenate(
        [
            rng.permutation(np.flatnonzero(positive == side))[: _SAMPLED_PAIRS // 2]
            for side in (True, False)
        ]
    )
    return {
        "id_distance": probe(positive, -np.abs(place[first] - place[second])),
        "row_position": probe(positive, np.arange(len(positive))),
        "id_frequency": probe(positive, occurs[first] + occurs[second]),
        "frequency_gap": probe(positive, -np.abs(occurs[first] - occurs[second])),
        "shared_partners": probe(positive[rows], _shared_partners(first, second, size, rows)),
    }


def describe_leaks(probes: dict[str, dict[str, Any]]) -> list[str]:
    return [
        f"{name} has AUC {found['auc']:.3f}: {FIXES[name]}"
        for name, found in probes.items()
        if found["leak"]
    ]


def as_published(folder: Path, reference: Reference) -> Reference:
    """An amendment leaves the list of pairs as participants have it, so that is what is probed."""
    earlier = earlier_states(folder)
    return Reference.read(earlier[0]) if earlier else reference
