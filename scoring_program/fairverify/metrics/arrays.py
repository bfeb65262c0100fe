"""Array types and the small array routines that several modules share."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


def from_tensor(given: Any) -> Any:
    """A tensor, or a list of them, as numpy has it. Anything else is left as it is."""
    if isinstance(given, list | tuple) and any(hasattr(t, "detach") for t in set(map(type, given))):
        return list(map(from_tensor, given))
    if not hasattr(type(given), "detach"):
        return given
    return (given.float() if "bfloat" in str(given.dtype) else given).numpy(force=True)[()]


def divide(top: Array, bottom: Array) -> Array:
    """0 where there is nothing to divide by."""
    return np.divide(top, bottom, out=np.zeros(np.shape(top)), where=bottom > 0)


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
    ranks[np.argsort(codes, kind="stable")] = positions_within(np.bincount(codes))
    return ranks


def unordered_key(first: Array, second: Array, size: int) -> Array:
    """One int64 for each pair of codes below `size`, the same for (a, b) and (b, a)."""
    key = np.minimum(first, second).astype(np.int64)
    key *= size
    key += np.maximum(first, second)
    return key


def rows_by_code(codes: Array, size: int) -> list[Array]:
    """The rows of each code below `size`, in their order. A code of -1 is in none."""
    rows = np.flatnonzero(codes >= 0)
    small = codes[rows].astype(np.min_scalar_type(size))  # small integers are sorted by counting
    ends = np.cumsum(np.bincount(small, minlength=size))
    return np.split(rows[np.argsort(small, kind="stable")], ends)[:-1]
