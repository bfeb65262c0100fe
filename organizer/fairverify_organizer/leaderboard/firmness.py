"""The positions that the entries would take, had other people been sampled."""

import numpy as np

from fairverify.metrics.arrays import Array

from .rule import Rule, order, order_by_worst_group
from .teams import Contender

_DRAWS = 2000


def _by_mean_rank(entries: list[Contender], ties: str, seed: int) -> tuple[Array, Array]:
    """Positions, teams by draws, had other people been sampled. All teams share each draw.

    Noise widens a range of groups, and a weaker system's most, so a bias score may be all noise.
    In the second array, each team's noise is either added or taken off, at random.
    """
    known = [
        (entry.scores.accuracy, entry.sensitivity)
        for entry in entries
        if entry.scores and entry.sensitivity
    ]
    rng = np.random.default_rng(seed)
    plain, doubted = [], []
    for _ in range(_DRAWS // 100):
        multipliers = rng.standard_normal((100, len(known[0][1].accuracy)))
        added, removed = [], []
        for accuracy, moves in known:
            change = multipliers @ moves.accuracy
            noises = [(side.mean, multipliers @ side.influence) for side in moves.sides]
            wider = [np.ptp(mean + noise, axis=1) for mean, noise in noises]
            narrower = [np.ptp(mean) - np.ptp(noise, axis=1) for mean, noise in noises]
            added.append([accuracy + change, *wider])
            removed.append([accuracy + change, *np.maximum(narrower, 0)])
        take_off = rng.random((len(known), 1, 100)) < 0.5
        plain.append(order(np.array(added), ties)[1])
        doubted.append(order(np.where(take_off, removed, added), ties)[1])
    return np.hstack(plain), np.hstack(doubted)


def resampled_positions(entries: list[Contender], rule: Rule, seed: int) -> list[Array]:
    """Some arrays of teams by draws; or none, if the people are unknown or too few."""
    if not entries or not all(
        entry.sensitivity and all(side.estimable for side in entry.sensitivity.sides)
        for entry in entries
    ):
        return []
    if not rule.fmr:
        return list(_by_mean_rank(entries, rule.ties, seed))
    fnmr = np.array([entry.worst_draws for entry in entries])
    # The tie-break is not resampled, so a tie is shared and claims no certainty.
    return [order_by_worst_group(fnmr, np.zeros_like(fnmr))]
