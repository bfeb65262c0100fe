"""Rank stability: the positions that the entries would take, had other people been sampled."""

from dataclasses import replace

import numpy as np

from fairverify.metrics.arrays import Array

from .results import Standing
from .rule import Rule, order, order_by_worst_group
from .teams import Contender

_REPLICATES = 2000


def _by_mean_rank(entries: list[Contender], ties: str, seed: int) -> list[Array]:
    """Positions, teams by replicates of the bootstrap. All teams share each replicate.

    Noise widens a range of groups, and a weaker system's most, so a bias score may be all noise.
    In the second array, each team's noise is either added or taken off, at random.
    """
    known = [
        (entry.scores.accuracy, entry.sensitivity)
        for entry in entries
        if entry.scores and entry.sensitivity
    ]
    rng = np.random.default_rng(seed)
    plain, sceptical = [], []
    for _ in range(_REPLICATES // 100):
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
        sceptical.append(order(np.where(take_off, removed, added), ties)[1])
    return [np.hstack(plain), np.hstack(sceptical)]


def with_stability(
    rows: list[Standing], entries: list[Contender], rule: Rule, seed: int
) -> list[Standing]:
    """The entries' rows, each with its range, unless the people are unknown or too few.

    A range covers 95% of each kind of replicate, and always the official position.
    """
    if not entries or not all(
        entry.sensitivity and all(side.estimable for side in entry.sensitivity.sides)
        for entry in entries
    ):
        return rows
    if rule.fmr:
        fnmr = np.array([entry.worst_fnmrs for entry in entries])
        # The tie-break is not resampled, so a tie is shared and claims no certainty.
        kinds = [order_by_worst_group(fnmr, np.zeros_like(fnmr))]
    else:
        kinds = _by_mean_rank(entries, rule.ties, seed)
    ends = np.quantile(kinds, [0.025, 0.975], axis=2, method="nearest")
    lows, highs, every = ends.min(axis=(0, 1)), ends.max(axis=(0, 1)), np.hstack(kinds)
    first = (every == 1) / (every == 1).sum(axis=0)  # a shared first place is split
    return [
        replace(
            row,
            rank_interval=(min(int(low), row.position), max(int(high), row.position)),
            chance_first=float(wins.mean()),
            position_shares=(np.bincount(places - 1, minlength=len(rows)) / len(places)).tolist(),
        )
        for row, low, high, places, wins in zip(rows, lows, highs, every, first, strict=True)
        if row.position
    ]
