"""Where a bias comes from: by attribute, with and without adjustment, and by stratum."""

from typing import Any

import numpy as np

from ..inputs.reference import Reference
from ..metric.arrays import Array
from ..metric.cells import Cells, Side
from ..metric.placements import Placements
from .clusters import Clusters
from .disparity import disparity_test
from .influence import GroupMeans
from .intervals import bias_uncertainty

_TOP_STRATA = 5


def _bias(cells: Cells, placements: Placements, reference: Reference) -> dict[str, Any]:
    if not cells.defined:
        return dict.fromkeys(("bias", "interval", "p_value"))
    side = Side.measure(cells, placements)
    clusters = Clusters(cells, reference.people)
    found = bias_uncertainty(GroupMeans.of(side, placements, clusters), side.discrimination)
    verdict, _ = disparity_test(clusters, placements)
    return {"bias": side.bias, "interval": found.interval, "p_value": verdict.p_value}


def _top_strata(side: Side, reference: Reference) -> list[dict[str, Any]]:
    """The bias is the sum, over the complete strata, of these contributions."""
    cells = side.cells
    best, worst = (
        cells.grid[:, side.discrimination.argmin()],
        cells.grid[:, side.discrimination.argmax()],
    )
    shares = (side.auc[best] - side.auc[worst]) / len(best)
    return [
        {
            "stratum": reference.design.stratum_names[cells.stratum[best[x]]],
            "contribution": float(shares[x]),
            "pairs_best": int(cells.size[best[x]]),
            "pairs_worst": int(cells.size[worst[x]]),
        }
        for x in np.argsort(-shares, kind="stable")[:_TOP_STRATA]
        if shares[x] > 0
    ]


def _mean_row(total: float, pairs: int) -> dict[str, Any]:
    return {"auc": total / pairs if pairs else None, "pairs": pairs}


def _conditions(
    cells: Cells, placements: Placements, attributes: dict[str, tuple[Array, list[str]]]
) -> list[dict[str, Any]]:
    """AUC under each value of each legitimate attribute, overall and for each group."""
    shares = placements.shares(cells.rows, cells.positive)
    group, width = cells.group.take(cells.cell), len(cells.groups)
    rows = []
    for attribute, (codes, names) in attributes.items():
        key = codes.take(cells.rows).astype(np.int64) * width + group
        sums = np.bincount(key, shares, len(names) * width).reshape(-1, width).tolist()
        sizes = np.bincount(key, minlength=len(names) * width).reshape(-1, width).tolist()
        rows += [
            {
                "attribute": attribute,
                "condition": name,
                **_mean_row(sum(totals), sum(counts)),
                "groups": list(map(_mean_row, totals, counts)),
            }
            for name, totals, counts in zip(names, sums, sizes, strict=True)
            if any(counts)
        ]
    return rows


def breakdown(
    sides: tuple[Side, ...], placements: Placements, reference: Reference
) -> dict[str, Any]:
    images, design = reference.images, reference.design
    pairs = reference.template.first, reference.template.second
    protocol = images.protocol
    stratum, _ = images.classes(protocol.legitimate).pair_strata(*pairs)
    conditions = {name: images.classes([name]).pair_strata(*pairs) for name in protocol.legitimate}
    alone = {name: images.classes([name]).pair_groups(*pairs) for name in protocol.protected}

    def bias(side: Side, group: Array, stratum: Array) -> dict[str, Any]:
        cells = Cells.of(side.cells.positive, design.positive, group, stratum, design.min_cell)
        return _bias(cells, placements, reference)

    return {
        side.cells.name: {
            "unadjusted": bias(side, design.group, np.minimum(stratum, 0)),
            "by_protected": {name: bias(side, group, stratum) for name, group in alone.items()},
            "by_condition": _conditions(side.cells, placements, conditions),
            "top_strata": _top_strata(side, reference),
        }
        for side in sides
    }
