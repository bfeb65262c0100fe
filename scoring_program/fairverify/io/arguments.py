"""What a program passes, as the plain values that a command would. None was left out."""

import math
import os
from numbers import Integral, Real
from pathlib import Path

import numpy as np

from ..errors import FairverifyError
from ..metrics.arrays import from_tensor


def real(name: str, value: object) -> float | None:
    if (value := from_tensor(value)) is None:
        return None
    if isinstance(value, bool) or not isinstance(value, Real) or math.isnan(value):
        raise FairverifyError(f"{name} is {value!r}. Give a number.")
    return float(value)


def rate(name: str, value: object) -> float | None:
    number = real(name, value)
    if number is not None and not 0 < number < 1:
        raise FairverifyError(f"{name} is {value!r}. Give a share between 0 and 1, such as 0.001.")
    return number


def whole(name: str, value: object, least: int, most: float = math.inf) -> int:
    if not (isinstance(value, Integral) and least <= int(value) <= most):
        wanted = f"from {least} to {most}" if most < math.inf else f"of {least} or more"
        raise FairverifyError(f"{name} is {value!r}. Give a whole number {wanted}.")
    return int(value)


def flag(name: str, value: object) -> bool | None:
    """The text "False" must not count as true."""
    if value is not None and not isinstance(value, Integral | np.bool_):
        raise FairverifyError(f"{name} is {value!r}. Give True or False.")
    return None if value is None else bool(value)


def path_text(name: str, value: object, wanted: str = "a path") -> str:
    if not isinstance(value, str | os.PathLike):
        raise TypeError(f"{name} is {wanted}, not {type(value).__name__}.")
    return os.fspath(value)


def optional_path(name: str, value: object) -> Path | None:
    return None if value is None else Path(path_text(name, value))


def rates(name: str, value: object) -> list[float]:
    """One, several or none, without repeats."""
    values = value if np.iterable(value) and not isinstance(value, str) else [value]
    return list(dict.fromkeys(share for given in values if (share := rate(name, given))))
