"""The worst-group FNMR of a submission, on its list of pairs."""

from dataclasses import dataclass

import numpy as np

from ..metrics.arrays import Array
from ..metrics.design import People
from ..metrics.every_pair import cut_below
from ..metrics.ranked import RankedSystem, rank_listed
from ..metrics.scores import Measurement
from ..metrics.worst_group import negative_pairs
from .bootstrap import Draws
from .choice import Merits
from .error_rates import ample_targets
from .inference import Inference
from .worst_group import EveryGroupPoint, every_group_point, usual_target


def _default_target(measured: Measurement, inference: Inference | None) -> float | None:
    """It depends on the list alone, so that all systems have the same."""
    if inference and inference.reference.rules.fmr:
        return inference.reference.rules.fmr
    sizes = negative_pairs(measured.design)
    ample = ample_targets(measured.placements.opponents(True), int(np.count_nonzero(sizes)))
    return usual_target(sizes.tolist(), strictest=min(ample, default=1e-2))


@dataclass(frozen=True, eq=False)
class ListedWorst:
    point: EveryGroupPoint
    ranked: RankedSystem
    draws: Draws | None
    drawn: Array | None

    @classmethod
    def of(
        cls,
        measured: Measurement,
        inference: Inference | None,
        shared_threshold: float | None,
        fmr: float | None,
        seed: int,
    ) -> "ListedWorst | None":
        if (target := fmr or _default_target(measured, inference)) is None:
            return None
        scores = measured.placements.values.take(measured.placements.level)
        nobody = np.zeros(len(scores), np.int8)
        people = inference.present_people if inference else People(nobody, nobody, 1)
        ranked = rank_listed(measured.design, people, scores)
        draws = inference.draws(seed) if inference else None
        drawn = draws.worst_fnmr(ranked, [target])[0] if draws else None
        shared_cut = np.inf if shared_threshold is None else cut_below(shared_threshold)
        return cls(every_group_point(ranked, target, drawn, shared_cut), ranked, draws, drawn)

    def merits(self) -> Merits:
        return Merits.of(self.ranked, self.point, self.drawn, self.draws)
