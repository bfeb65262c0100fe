"""Checks of the numbers that a program passes. None is an argument that was left out."""

import math
from numbers import Integral, Real

from ..errors import FairverifyError


def check_number(
    name: str, value: object, above: float = -math.inf, below: float = math.inf
) -> None:
    if value is not None and not (isinstance(value, Real) and above < float(value) < below):
        wanted = f"number between {above:g} and {below:g}" if below < math.inf else "finite number"
        raise FairverifyError(f"{name} is {value!r}. Give a {wanted}.")


def check_whole(name: str, value: object, least: int, most: float = math.inf) -> None:
    if value is not None and not (isinstance(value, Integral) and least <= int(value) <= most):
        wanted = f"from {least} to {most}" if most < math.inf else f"of {least} or more"
        raise FairverifyError(f"{name} is {value!r}. Give a whole number {wanted}.")
