"""Whether a few people hold most of a system's errors."""

import numpy as np

from ..errors import count, first_few, quote
from ..metric.arrays import Array
from ..metric.placements import Placements
from .inference import Inference
from .influence import person_totals

_FEW_PEOPLE, _FEW_PAIRS = 10, 0.05


def loss_shares(placements: Placements) -> Array:
    """Each pair's share of 1 - AUC. The shares of each side sum to 1, unless there is no loss."""
    loss = np.zeros(len(placements.level))
    for side in (True, False):
        rows = np.flatnonzero(placements.positive == side)
        lost = 1 - placements.shares(rows, side)
        loss[rows] = lost / (lost.sum() or 1)
    return loss


def concentration_warnings(placements: Placements, inference: Inference) -> list[str]:
    loss, found = loss_shares(placements), []
    words = inference.reference.images.subjects.words
    for side, title in ((True, "same-person"), (False, "different-people")):
        rows = np.flatnonzero(placements.positive == side)
        carried, pairs = (
            person_totals(inference.people, rows, values, side) / (1 if side else 2)
            for values in (loss[rows], np.full(len(rows), 1 / len(rows)))
        )
        order = np.argsort(-carried, kind="stable")
        few = order[: np.searchsorted(np.cumsum(carried[order]), 0.5, "right") + 1]
        if len(few) <= _FEW_PEOPLE and pairs[few].sum() <= _FEW_PAIRS:
            names = first_few((quote(words[p]) for p in few), len(few))
            found.append(
                f"{carried[few].sum():.0%} of the AUC lost on {title} pairs comes from "
                f"{count(len(few), 'person', 'people')} with {pairs[few].sum():.1%} of those "
                f"pairs: {names}. The scores rest on them, and wrong labels are a common cause. "
                "`fairverify suspects` shows which images to check."
            )
    return found
