"""Guessing the labels from the shape of the whole list, as an adversary would.

The adversary is told one bit for each group, which way round to read a guess there. Any weak
model would supply that.
"""

from typing import TypeAlias

import numpy as np
import scipy  # its parts load on first use

from fairverify.io.template import Template
from fairverify.metrics.arrays import Array, unordered_key
from fairverify.metrics.placements import Placements

_Sparse: TypeAlias = "scipy.sparse.csr_matrix"
_MOST_PAIRS = 120_000  # a longer list is coloured on a random part of its images
_MEETINGS = 12  # other pairs that each pair is compared with, at each of its two images
_ROUNDS = 400


def _graph(first: Array, second: Array, size: int) -> _Sparse:
    ends = np.r_[first, second], np.r_[second, first]
    return scipy.sparse.csr_matrix((np.ones(2 * len(first), bool), ends), (size, size))


def _parts(graph: _Sparse) -> Array:
    """For each image, the number of the connected part of the list that it lies in."""
    return scipy.sparse.csgraph.connected_components(graph, directed=False)[1]


def block_size(pairs: Template) -> int | None:
    """If the list is every pair, once, within disjoint blocks of one size: that size."""
    first, second, size = pairs.first, pairs.second, len(pairs.ids)
    graph = _graph(first, second, size)
    if graph.nnz != 2 * len(first):  # a repeat, or an image paired with itself
        return None
    members = np.bincount(part := _parts(graph))[part][pairs.used]
    is_complete = (np.diff(graph.indptr)[pairs.used] == members - 1).all()
    return int(members[0]) if is_complete and not np.ptp(members) else None


def shared_partners(pairs: Template, rows: Array) -> Array:
    """For some pairs, how many third images are paired with both of theirs."""
    links = _graph(pairs.first, pairs.second, len(pairs.ids))
    return np.concatenate(
        [
            links[pairs.first[part]].multiply(links[pairs.second[part]]).getnnz(axis=1)
            for part in np.array_split(rows, len(rows) // 2000 + 1)
        ]
    )


def _relations(first: Array, second: Array, size: int, rng: np.random.Generator) -> _Sparse:
    """Two pairs that share an image are likely of one kind if they close a triangle, and else not.

    Each row averages some pairs of the first sort, less some of the second.
    """
    count = len(first)
    near, far = np.r_[first, second], np.r_[second, first]  # each pair, seen from both images
    by_image, degree = np.argsort(near, kind="stable"), np.bincount(near, minlength=size)
    one = np.repeat(np.arange(2 * count), _MEETINGS)
    other = by_image[(np.cumsum(degree) - degree)[near[one]] + rng.integers(degree[near[one]])]
    closes = np.isin(unordered_key(far[one], far[other], size), unordered_key(first, second, size))

    def averaging(chosen: Array) -> _Sparse:
        links = _graph(one[chosen] % count, other[chosen] % count, count).astype(np.float32)
        weights = scipy.sparse.diags(1 / np.diff(links.indptr).clip(1).astype(np.float32))
        return (weights @ links).tocsr()

    return averaging(closes) - averaging(~closes & (one != other))


def two_colouring(first: Array, second: Array, size: int, rng: np.random.Generator) -> Array:
    """The split of the pairs in two that best fits those relations: their leading eigenvector."""
    relations = _relations(first, second, size, rng)
    part = _parts(_graph(first, second, size))[first]
    colour = rng.standard_normal(len(first), np.float32)
    for _ in range(_ROUNDS):  # power iteration, in each connected part by itself
        colour += 4 * (relations @ colour)
        colour /= np.sqrt(np.bincount(part, colour**2) + 1e-30)[part]
    return colour


def _with_bits(guess: Array, positive: Array, group: Array) -> float:
    """The AUC of a guess that is turned, group by group, the way that fits the labels."""
    fit = np.bincount(group + 1, np.sign(guess) * (positive - positive.mean()))
    return Placements.of(positive, (guess * np.sign(fit)[group + 1]).astype(float)).auc()


def shape_auc(pairs: Template, positive: Array, group: Array) -> float:
    """The best AUC of several guesses. Equal blocks leave only one: the same for every pair."""
    by_group = _with_bits(np.ones(len(pairs)), positive, group)
    if block_size(pairs):
        return by_group
    rng, size = np.random.default_rng(0), len(pairs.ids)
    kept = rng.random(size) ** 2 < _MOST_PAIRS / len(pairs)
    rows = np.flatnonzero(kept[pairs.first] & kept[pairs.second])
    pairs, positive, group = pairs.only(rows), positive[rows], group[rows]
    if positive.all() or not positive.any():
        return by_group
    first, second = pairs.first, pairs.second
    degree = np.bincount(np.r_[first, second], minlength=size)
    degrees = degree[first] + degree[second]
    shared = shared_partners(pairs, np.arange(len(pairs)))
    part_size = np.bincount(part := _parts(_graph(first, second, size))[first])[part]
    guesses = [two_colouring(first, second, size, rng)]
    guesses += [trait - np.median(trait) for trait in (degrees, shared / degrees, part_size)]
    return max(by_group, *(_with_bits(guess, positive, group) for guess in guesses))
