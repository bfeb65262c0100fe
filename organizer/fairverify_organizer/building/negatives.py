"""Choosing negative pairs, so that the list of pairs itself says nothing about the labels.

Positives form dense clusters, one for each person. Among random negatives these stand out: an
image's number of pairs, or the partners that two images share, then predicts the label. So each
image gets a stand-in from its group, and the negatives are the positives with stand-ins swapped
in. That swap maps the list onto itself and exchanges the labels, which no statistic of the
list can detect. A few pairs are then replaced, to fill thin cells.
"""

import numpy as np

from fairverify.metric.arrays import Array, factorize, rank_within, unordered_key

from .pool import Pool, balancing_weights

_THIN = 24  # a cell with fewer pairs is topped up
_TOP_UP = 0.04
_REPAIRS = 12
# The order in which candidate pairs are taken, lowest first. Mirrored pairs add less than 1 to
# theirs, and pairs that complete a stratum subtract from theirs.
_COMPLETES_STRATUM, _TOPS_UP, _MIRRORED_THIN, _MIRRORED_CROWDED, _NEVER = 0, 0.5, 1, 2, np.inf


def _repaired(
    pool: Pool, swap: Array, first: Array, second: Array, rng: np.random.Generator
) -> Array:
    """Trade stand-ins where a positive's two are of one person, and so give no negative."""

    def clashes(swap: Array) -> Array:
        person = pool.subject[swap]
        return np.flatnonzero(person[first] == person[second])

    found = clashes(swap)
    members = [np.flatnonzero(pool.group == group) for group in range(pool.groups)]
    for _ in range(_REPAIRS):
        if len(found) <= len(first) // 1000:
            break
        trial = swap.copy()
        for a in np.unique(first[rng.permutation(found)[: len(pool) // 20 + 1]]):
            others = members[pool.group[a]]
            b = others[rng.integers(len(others))]
            if len({a, b, trial[a], trial[b]}) == 4:
                trial[[a, b, trial[b], trial[a]]] = trial[b], trial[a], a, b
        if len(fewer := clashes(trial)) < len(found):
            swap, found = trial, fewer
    return swap


def _stand_ins(pool: Pool, first: Array, second: Array, rng: np.random.Generator) -> Array:
    """Swap images two by two: those of much-photographed people with those of the least.

    The large false clusters then spread over many people, and over common kinds of image.
    """
    swap = np.arange(len(pool))
    for group in range(pool.groups):
        members = np.flatnonzero(pool.group == group)
        kind = pool.kind[members]
        load = pool.photos[members] ** 2.0 / np.sqrt(np.bincount(kind)[kind])
        members = members[np.argsort(load * np.exp(rng.normal(0, 0.5, len(members))))]
        swap[members] = members[::-1]
    return _repaired(pool, swap, first, second, rng)


def _valid(pool: Pool, first: Array, second: Array, taken: Array) -> Array:
    """The keys of those pairs that are negative and new, in their order."""
    keys = unordered_key(first, second, len(pool))[pool.subject[first] != pool.subject[second]]
    return keys[rank_within(np.concatenate([taken, keys]))[len(taken) :] == 0]


def _draw(pool: Pool, classes: Array, wanted: Array, rng: np.random.Generator) -> Array:
    """An image of each wanted class, favouring people who are in few other classes."""
    images, starts, sizes = pool.atoms()
    own = classes[images[starts]]
    order = np.argsort(own, kind="stable")
    weight = balancing_weights(own, pool.subject[images[starts]])[order]
    totals = np.bincount(own[order], weight)
    target = (np.cumsum(totals) - totals)[wanted] + rng.uniform(
        1e-6, 1 - 1e-6, len(wanted)
    ) * totals[wanted]
    atom = order[np.searchsorted(np.cumsum(weight), target)]
    return images[starts[atom] + rng.integers(sizes[atom])]


def _cell_candidates(pool: Pool, taken: Array, wanted: int, rng: np.random.Generator) -> Array:
    """New pairs for every stratum whose kinds of image occur in all groups."""
    classes = pool.kind.astype(np.int64) * pool.groups + pool.group
    counts = np.bincount(classes, minlength=pool.kinds * pool.groups).reshape(pool.kinds, -1)
    # A group of one person has no negatives, and so does not count on this side.
    groups = np.array(
        [g for g in range(pool.groups) if len(np.unique(pool.subject[pool.group == g])) > 1], int
    )
    scarcest = counts[:, groups].min(axis=1, initial=len(pool))
    kinds = np.argsort(-scarcest[1:], kind="stable")[: np.count_nonzero(scarcest[1:])] + 1
    kinds = kinds[: int(np.sqrt(2 * wanted / max(len(groups), 1))) + 1]
    tries = 2 * max(_THIN, pool.min_cell)
    ends = (
        np.repeat((kinds[side][:, None] * pool.groups + groups).ravel(), tries)
        for side in np.tril_indices(len(kinds))
    )
    first, second = (_draw(pool, classes, side, rng) for side in ends)
    return _valid(pool, first, second, taken)


def _overloading(pool: Pool, keys: Array, top_up: float, rng: np.random.Generator) -> Array:
    """Pairs of small cells that are better left to people with less weight in the score."""
    first, second = np.divmod(keys, len(pool))
    _, cell = factorize(pool.cell(first, second))
    size = np.bincount(cell)[cell]
    small = size < 4 * _THIN
    load = sum(
        np.bincount(pool.subject[side], 1 / size, pool.subject.max() + 1)
        for side in (first, second)
    )
    heavier = np.maximum(np.take(load, pool.subject[first]), np.take(load, pool.subject[second]))
    # What each person would carry if the group's cells were shared out evenly.
    even = (
        2
        * (cell.max() + 1)
        / pool.groups
        / np.bincount(pool.group, 1 / pool.photos).clip(1)[pool.group[first]]
    )
    excess = np.where(small, heavier / even * rng.random(len(keys)), 0)
    return excess > max(1, np.quantile(excess, 1 - top_up / 2))


def choose_negatives(
    pool: Pool, first: Array, second: Array, leeway: float, rng: np.random.Generator
) -> tuple[Array, Array]:
    """As many negatives as there are positives, or all that could be found.

    `leeway` is the share that may go to completing strata. A tenth as much, up to `_TOP_UP`,
    goes to thin cells. Each such pair breaks the symmetry a little.
    """
    wanted, none = len(first), np.empty(0, np.int64)
    top_up = min(leeway / 10, _TOP_UP)
    swap = _stand_ins(pool, first, second, rng)
    mirrored = rng.permutation(_valid(pool, swap[first], swap[second], none))
    reserve = none
    if len(mirrored):
        dropped = _overloading(pool, mirrored, top_up, rng)
        mirrored, reserve = mirrored[~dropped], mirrored[dropped]
    candidates = _cell_candidates(pool, np.concatenate([mirrored, reserve]), wanted, rng)
    keys = np.concatenate([mirrored, candidates, reserve])
    if len(keys):
        cell = pool.cell(*np.divmod(keys, len(pool)))
        depth, useful = rank_within(cell), pool.can_complete(cell)
        needed = useful & (depth < pool.min_cell)
        is_mirrored = np.arange(len(keys)) < len(mirrored)
        spare = np.flatnonzero(useful & ~needed & (depth < _THIN) & ~is_mirrored)
        spare = spare[np.argsort(depth[spare], kind="stable")][: int(top_up * wanted)]
        # Mirrored pairs of crowded cells make way, those of the smallest
        # clusters first: they are the most like the pairs that replace them.
        ends = np.divmod(mirrored, len(pool))
        cluster = np.bincount(np.concatenate(ends), minlength=len(pool))[ends[0]] + rng.random(
            len(mirrored)
        )
        priority = np.full(len(keys), _NEVER)
        is_thin = depth[is_mirrored] < _THIN
        priority[is_mirrored] = np.where(is_thin, _MIRRORED_THIN, _MIRRORED_CROWDED) + 1 / cluster
        priority[spare] = _TOPS_UP
        _, stratum = factorize(cell // pool.groups)
        richness = np.bincount(stratum)[stratum] + stratum / (stratum.max() + 1)
        priority[needed] = _COMPLETES_STRATUM - richness[needed]
        added = np.flatnonzero(needed & ~is_mirrored)
        priority[added[np.argsort(priority[added], kind="stable")][int(leeway * wanted) :]] = _NEVER
        keys = keys[np.argsort(priority, kind="stable")[: min(wanted, np.isfinite(priority).sum())]]
    for _ in range(30):  # stand-ins of one person gave no negative; replace those at random
        if len(keys) == wanted:
            break
        ends = swap[rng.choice(first, 2 * (wanted - len(keys)) + 100)]
        keys = np.concatenate(
            [keys, _valid(pool, ends, _draw(pool, pool.group, pool.group[ends], rng), keys)]
        )[:wanted]
    return np.divmod(keys, len(pool))
