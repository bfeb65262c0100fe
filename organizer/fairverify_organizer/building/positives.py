"""Choosing positive pairs: fill every cell that can be filled, and share it among people.

A *unit* is one person's supply of pairs for one cell.
"""

import numpy as np

from fairverify.metric.arrays import Array, factorize, positions_within, rank_within

from .pool import Pool, balancing_weights

# Pairs that a person gives a cell before shares matter: fewer leave thin cells needlessly noisy.
_FLOOR = 4


def _fill_evenly(
    pool: Pool, cell: Array, supply: Array, weight: Array, wanted: int, rng: np.random.Generator
) -> Array:
    """Deal pairs to the cells in turn, complete strata first, and to a cell's people by weight."""
    least = max(_FLOOR, pool.min_cell)
    floor = np.minimum(supply, least)
    unit = np.repeat(np.arange(len(cell)), floor)
    due = (positions_within(floor) + rng.uniform(0.5, 1, len(unit))) / weight[unit]
    unit, due = unit[np.argsort(due)], np.sort(due)
    unit = unit[(due <= least) | (rank_within(cell[unit]) < least)]
    depth = rank_within(cell[unit]) // pool.min_cell
    _, stratum = factorize(cell // pool.groups)
    # If pairs run out, whole strata go without, the rarest first.
    richness = np.bincount(stratum)[stratum]
    order = np.lexsort(
        (stratum[unit], -richness[unit], depth, ~pool.can_complete(cell, supply)[unit])
    )
    return np.bincount(unit[order[:wanted]], minlength=len(cell))


def _fill_by_share(
    cell: Array, supply: Array, weight: Array, floor: Array, wanted: int, rng: np.random.Generator
) -> Array:
    """Add pairs under the lowest cap on a person's share of a cell that yields enough.

    Each unit's cap is the common one times its weight.
    """
    _, cell = factorize(cell)

    def under(share: float) -> Array:
        counts = supply
        for _ in range(25):  # falls to the largest counts that are within their shares
            counts = np.clip(share * weight * np.bincount(cell, counts)[cell], floor, supply)
        return counts.astype(np.int64)

    low, high, few, many = 1e-6, 1 / weight.min(), floor, supply
    for _ in range(16):
        middle = np.sqrt(low * high)
        if (counts := under(middle)).sum() < wanted:
            low, few = middle, counts
        else:
            high, many = middle, counts
    # The last pairs come in proportion from what the slightly higher cap would add.
    room = np.maximum(many - few, 0)
    order = rng.permutation(len(room))
    reached = np.rint(np.cumsum(room[order]) * ((wanted - few.sum()) / room.sum())).astype(np.int64)
    counts = few.copy()
    counts[order] += np.diff(reached, prepend=0)
    return counts


def choose_positives(pool: Pool, wanted: int, rng: np.random.Generator) -> tuple[Array, Array]:
    images, starts, sizes = pool.atoms()
    _, person = factorize(
        pool.group[images[starts]].astype(np.int64) * len(pool) + pool.subject[images[starts]]
    )
    partners = np.bincount(person)[person] - rank_within(person)
    a = np.repeat(np.arange(len(starts)), partners)
    b = a + positions_within(partners)
    supply = np.where(a == b, sizes[a] * (sizes[a] - 1) // 2, sizes[a] * sizes[b])
    a, b, supply = a[supply > 0], b[supply > 0], supply[supply > 0]
    counts = supply
    if supply.sum() > wanted:
        cell = pool.cell(images[starts[a]], images[starts[b]])
        complete, group = pool.can_complete(cell, supply), cell % pool.groups
        weight = np.ones(len(cell))
        if complete.any():
            weight[complete] = balancing_weights(cell[complete], person[a][complete])
        counts = _fill_evenly(pool, cell, supply, weight, wanted, rng)
        if counts.sum() < wanted:
            # Uneven shares do least harm in groups of many people, and none to the bias outside X.
            people = np.bincount(group[rank_within(person[a]) == 0])
            slack = np.where(complete, people[group], people.max()) / people.max()
            counts = _fill_by_share(cell, supply, weight * slack, counts, wanted, rng)
    number = positions_within(counts)
    ends = np.cumsum(counts)
    for unit in np.flatnonzero((counts > 0) & (counts < supply)):
        number[ends[unit] - counts[unit] : ends[unit]] = rng.choice(
            supply[unit], counts[unit], replace=False
        )
    a, b = np.repeat(a, counts), np.repeat(b, counts)
    step, i = np.divmod(number, sizes[a])
    # Within one run, pair number n joins image i to the one that is step + 1 further round.
    j = np.where(a == b, (i + step + 1) % sizes[a], step)
    return images[starts[a] + i], images[starts[b] + j]
