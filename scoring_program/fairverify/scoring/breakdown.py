"""Where a bias comes from: by attribute, with and without adjustment, and by stratum."""

from dataclasses import dataclass

import numpy as np

from ..io.reference import Reference
from ..metrics.arrays import Array
from ..metrics.cells import Cells, Side
from ..metrics.placements import Placements
from ..metrics.scores import Measurement
from ..metrics.shapes import Interval, PerSide
from ..stats.clusters import Clusters
from ..stats.inference import Inference
from ..stats.influence import GroupMeans
from ..stats.intervals import bias_uncertainty


@dataclass(frozen=True)
class BiasEstimate:
    bias: float | None
    interval: Interval | None


@dataclass(frozen=True)
class MeanAuc:
    auc: float | None
    pairs: int


@dataclass(frozen=True)
class Condition:
    attribute: str
    condition: str
    auc: float
    pairs: int
    groups: list[MeanAuc]  # in the order of the side's groups


@dataclass(frozen=True)
class Contribution:
    """What one stratum adds to the gap between the worst group and the best."""

    stratum: str
    contribution: float
    pairs_best: int
    pairs_worst: int


@dataclass(frozen=True)
class Breakdown:
    unadjusted: BiasEstimate
    by_protected: dict[str, BiasEstimate]
    by_condition: list[Condition]
    top_strata: list[Contribution]


_TOP_STRATA = 5


def _top_strata(side: Side, reference: Reference) -> list[Contribution]:
    """The bias is the sum, over the complete strata, of these contributions."""
    cells = side.cells
    best = cells.grid[:, side.discrimination.argmin()]
    worst = cells.grid[:, side.discrimination.argmax()]
    shares = (side.auc[best] - side.auc[worst]) / len(best)
    return [
        Contribution(
            stratum=reference.design.stratum_names[cells.stratum[best[x]]],
            contribution=float(shares[x]),
            pairs_best=int(cells.size[best[x]]),
            pairs_worst=int(cells.size[worst[x]]),
        )
        for x in np.argsort(-shares, kind="stable")[:_TOP_STRATA]
        if shares[x] > 0
    ]


def _conditions(
    cells: Cells, placements: Placements, attributes: dict[str, tuple[Array, list[str]]]
) -> list[Condition]:
    """AUC under each value of each legitimate attribute, overall and for each group."""
    shares = placements.shares(cells.rows, cells.positive)
    group, width = cells.group.take(cells.cell), len(cells.groups)
    rows = []
    for attribute, (codes, names) in attributes.items():
        key = codes.take(cells.rows).astype(np.int64) * width + group
        sums = np.bincount(key, shares, len(names) * width).reshape(-1, width).tolist()
        sizes = np.bincount(key, minlength=len(names) * width).reshape(-1, width).tolist()
        for name, totals, counts in zip(names, sums, sizes, strict=True):
            if pairs := sum(counts):
                groups = [MeanAuc(totals[i] / n if n else None, n) for i, n in enumerate(counts)]
                rows.append(Condition(attribute, name, sum(totals) / pairs, pairs, groups))
    return rows


def breakdown(measured: Measurement, inference: Inference) -> PerSide[Breakdown]:
    reference, placements = inference.reference, measured.placements
    images, design = reference.images, reference.design
    pairs = reference.template.first, reference.template.second
    protocol = images.protocol
    conditions = {name: images.classes([name]).pair_strata(*pairs) for name in protocol.legitimate}
    alone = {name: images.classes([name]).pair_groups(*pairs) for name in protocol.protected}

    def bias(is_positive: bool, group: Array, stratum: Array) -> BiasEstimate:
        cells = Cells.of(is_positive, design.positive, group, stratum, design.min_cell)
        if not cells.defined:
            return BiasEstimate(None, None)
        side = Side.measure(cells, placements)
        means = GroupMeans.of(side, placements, Clusters(cells, inference.people))
        return BiasEstimate(side.bias, bias_uncertainty(means, side.discrimination).interval)

    def of_side(side: Side) -> Breakdown:
        kind = side.cells.positive
        return Breakdown(
            unadjusted=bias(kind, design.group, np.minimum(design.stratum, 0)),
            by_protected={name: bias(kind, group, design.stratum) for name, group in alone.items()},
            by_condition=_conditions(side.cells, placements, conditions),
            top_strata=_top_strata(side, reference),
        )

    return PerSide(*map(of_side, measured.sides))
