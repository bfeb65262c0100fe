"""The shapes that many results share: one value for each score, each side or each kind of error.

They can be read by name, and mypy checks the name, so that a table can loop over them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, Literal, NamedTuple, TypeAlias, TypeVar

T = TypeVar("T")
Name = TypeVar("Name", bound=str)
T_co = TypeVar("T_co", covariant=True)

ScoreName: TypeAlias = Literal["accuracy", "bias_positive", "bias_negative"]
SideName: TypeAlias = Literal["positive", "negative"]
ErrorName: TypeAlias = Literal["fmr", "fnmr"]

SCORES: tuple[ScoreName, ...] = ("accuracy", "bias_positive", "bias_negative")
SIDES: tuple[SideName, ...] = ("positive", "negative")
ERRORS: tuple[ErrorName, ...] = ("fmr", "fnmr")
BIAS_OF: dict[SideName, ScoreName] = {"positive": "bias_positive", "negative": "bias_negative"}
ERROR_OF: dict[SideName, ErrorName] = {"positive": "fnmr", "negative": "fmr"}


class Interval(NamedTuple):
    low: float
    high: float


class _ByName(Generic[Name, T_co]):
    def __getitem__(self, name: Name) -> T_co:
        return getattr(self, name)

    def values(self) -> list[T_co]:
        return list(vars(self).values())


@dataclass(frozen=True)
class PerScore(_ByName[ScoreName, T_co]):
    accuracy: T_co
    bias_positive: T_co
    bias_negative: T_co

    @staticmethod
    def of(value: Callable[[ScoreName], T]) -> "PerScore[T]":
        return PerScore(*map(value, SCORES))


Scores: TypeAlias = PerScore[float]
NO_SCORES = PerScore(None, None, None)


@dataclass(frozen=True)
class PerSide(_ByName[SideName, T_co]):
    positive: T_co
    negative: T_co


@dataclass(frozen=True)
class PerBias(Generic[T_co]):
    """For each side, under the name of its score."""

    bias_positive: T_co
    bias_negative: T_co

    def __getitem__(self, side: SideName) -> T_co:
        return getattr(self, BIAS_OF[side])


@dataclass(frozen=True)
class PerError(_ByName[ErrorName, T_co]):
    fmr: T_co
    fnmr: T_co

    @staticmethod
    def of(value: Callable[[ErrorName], T]) -> "PerError[T]":
        return PerError(*map(value, ERRORS))
