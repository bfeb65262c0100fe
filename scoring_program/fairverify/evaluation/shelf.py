"""A long tail waits in a temporary file, since two in memory would double what is needed."""

import weakref
from collections.abc import Callable
from contextlib import suppress
from tempfile import SpooledTemporaryFile

import numpy as np

from ..metrics.sweep.tail import ScoredPairs

_IN_MEMORY = 64 << 20  # bytes


def shelve(tail: ScoredPairs) -> Callable[[], ScoredPairs]:
    """The function that reads it back. The file goes when that does."""
    file = SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115
    try:
        for column in tail:
            np.save(file, column)
        file.flush()
    except OSError:  # the disk is full, and memory may not be
        with suppress(OSError):
            file.close()
        return lambda: tail

    def read() -> ScoredPairs:
        file.seek(0)
        return ScoredPairs(*(np.load(file) for _ in ScoredPairs._fields))

    weakref.finalize(read, file.close)
    return read
