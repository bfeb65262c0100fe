"""The level that every test and interval shares, and the correction for making many."""

from typing import TypeGuard

import numpy as np

from ..metrics.arrays import Array

ALPHA = 0.05
POWER = 0.8
# A system is tested in four ways: each kind of error, and each side's scores. All four are
# allowed for even where only some are made, so that a p-value does not depend on the options.
FAMILIES = 4


def is_clear(p_value: float | None) -> TypeGuard[float]:
    return p_value is not None and p_value <= ALPHA


def sidak(chance: Array | float, tests: float) -> Array:
    """The chance that any of so many independent tests does what one does with this chance."""
    with np.errstate(divide="ignore"):
        return -np.expm1(tests * np.log1p(-np.minimum(chance, 1)))


def level_of_each(tests: int) -> float:
    """At which so many tests, taken together, have the level ALPHA."""
    return float(sidak(ALPHA, 1 / tests))
