"""Array types and the small array routines that several modules share."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


def sort_keys(keys: Array) -> tuple[Array, Array]:
    """Sort non-negative int64 keys stably. Returns the sorted keys and their positions."""
    bits = max(len(keys) - 1, 1).bit_length()
    if int(keys.max(initial=0)).bit_length() + bits > 63:
        order = np.argsort(keys, kind="stable")
        return keys[order], order
    # Sorting key and position as one word is several times faster than an argsort.
    packed = keys << bits
    packed |= np.arange(len(keys))
    packed.sort()
    order = packed & ((1 << bits) - 1)
    packed >>= bits
    return packed, order


def sort_scores(scores: Array) -> tuple[Array, Array]:
    """Sort finite doubles. Returns the sorted values and their positions."""
    # As integers, doubles keep their order once the negative ones are mirrored. The lowest
    # bits make room for the position, so this first sort is fast but only nearly right.
    spare = (1 << len(scores).bit_length()) - 1
    order = np.ascontiguousarray(scores, np.float64).view(np.int64) >> 63
    order &= np.int64(2**63 - 1)
    order ^= np.ascontiguousarray(scores, np.float64).view(np.int64)
    order &= ~spare
    order |= np.arange(len(scores), dtype=np.int32)
    order.sort()
    order &= spare
    ordered = scores.take(order)
    if (ordered[1:] < ordered[:-1]).any():
        # Only neighbours that differ in the lowest bits alone can be out of order.
        bits = ordered.view(np.uint64)
        close = (bits[1:] ^ bits[:-1]) <= np.uint64(spare)
        at = np.flatnonzero(np.append(close, False) | np.append(False, close))
        repair = at.take(np.argsort(ordered.take(at), kind="stable"))
        ordered[at], order[at] = ordered.take(repair), order.take(repair)
    return ordered, order


def factorize(keys: Array) -> tuple[Array, Array]:
    """Number non-negative integer keys from 0. Returns the sorted distinct keys and the codes."""
    size = int(keys.max(initial=0)) + 1
    if size > 4 * len(keys) + 1024:
        distinct, codes = np.unique(keys, return_inverse=True)
        return distinct, codes.astype(np.int32)
    present = np.zeros(size, bool)
    present[keys] = True
    return np.flatnonzero(present), (np.cumsum(present, dtype=np.int32) - 1).take(keys)


def positions_within(sizes: Array) -> Array:
    """0, 1, ... counted afresh for each of some consecutive runs."""
    return np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)


def rank_within(keys: Array) -> Array:
    """For each row, how many earlier rows have the same non-negative key."""
    _, codes = factorize(keys)
    ranks = np.empty(len(keys), np.int64)
    ranks[sort_keys(codes.astype(np.int64))[1]] = positions_within(np.bincount(codes))
    return ranks


def unordered_key(first: Array, second: Array, size: int) -> Array:
    """One int64 for each pair of codes below `size`, the same for (a, b) and (b, a)."""
    key = np.minimum(first, second).astype(np.int64)
    key *= size
    key += np.maximum(first, second)
    return key
