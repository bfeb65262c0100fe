"""Whether a few people hold most of a system's errors."""

from collections.abc import Sequence

import numpy as np

from ..errors import Notice, count, first_few, quote
from ..metrics.arrays import Array
from ..metrics.placements import Placements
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


def _few_who_hold(carried: Array, pairs: Array) -> Array:
    """From each person's share of the errors and of the pairs: the few who hold half, if few do."""
    order = np.argsort(-carried, kind="stable")
    few = order[: np.searchsorted(np.cumsum(carried[order]), 0.5, "right") + 1]
    return few if len(few) <= _FEW_PEOPLE and pairs[few].sum() <= _FEW_PAIRS else few[:0]


def concentration_warnings(systems: Sequence[Placements], inference: Inference) -> list[Notice]:
    """Several systems' shares are averaged."""
    loss, warnings = sum(map(loss_shares, systems), np.zeros(1)) / len(systems), []
    words = inference.reference.images.subjects.words
    for side, title in ((True, "same-person"), (False, "different-people")):
        rows = np.flatnonzero(systems[0].positive == side)
        carried, pairs = (
            person_totals(inference.people, rows, values, side) / (1 if side else 2)
            for values in (loss[rows], np.full(len(rows), 1 / len(rows)))
        )
        if len(few := _few_who_hold(carried, pairs)):
            names = first_few((quote(words[p]) for p in few), len(few))
            text = (
                f"{carried[few].sum():.0%} of the AUC lost on {title} pairs comes from "
                f"{count(len(few), 'person', 'people')} with {pairs[few].sum():.1%} of those "
                f"pairs: {names}. The scores rest on them, and wrong labels are a common cause. "
                "`fairverify suspects` shows which images to check."
            )
            warnings.append(Notice("few-people-hold-the-loss", text))
    return warnings
