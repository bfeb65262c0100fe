"""Reading what `embed` stored beside the vectors. Anyone may have written it, so it is checked."""

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, TypeVar, get_args

from ..encoding import Hidden, IfAny, Inline
from ..errors import count, few_quoted
from .photos import without_suffix

Colours: TypeAlias = tuple[float, ...]  # red, green and blue, from 0 to 255
# Why the vectors may not be those that the model's makers would get.
Caveat: TypeAlias = Literal[
    "unaligned",  # there was no detector, and the faces are not where the model expects them
    "faceless",  # no face was found in many photos
    "outdone",  # another feeding than the one asked for is clearly better
    "guessed",  # nothing confirms the feeding
    "alike",  # strangers' vectors are alike
]


@dataclass(frozen=True, kw_only=True)
class ModelInput:
    """How a model is fed. One that scales its own input has no size, mean, std or bgr here."""

    input: str
    size: IfAny[int] = None
    zoom: float
    mean: IfAny[Colours] = None
    std: IfAny[Colours] = None
    bgr: IfAny[bool] = None
    runs_on: str


@dataclass(frozen=True)
class ModelFile:
    model: str
    sha256: str  # of the file, and of any others that hold its weights
    graph_sha256: IfAny[str] = None  # of the first alone, where there are others


@dataclass(frozen=True)
class EmbeddingSettings:
    """All that decides a photo's vector. A run resumes only under the same."""

    fed: Inline[ModelInput]
    file: Inline[ModelFile]
    detector: str
    mirror: bool
    assumed: list[str]  # the fields of `fed` that nothing confirms
    alignment: IfAny[str] = None  # None: the baseline's own


@dataclass(frozen=True)
class Provenance:
    preprocessing: EmbeddingSettings | None  # None: that part of the record is damaged
    doubts: list[Caveat]  # with any, the figures may not be the model's own
    no_face: list[str]  # of the images that are scored
    doubtful: int  # how many of those
    unread: int  # files in the folder that were unreadable or skipped
    warnings: Hidden[list[str]]


T = TypeVar("T")
FROM_EMBED = "When the photos were embedded: "
_FAULTS = (KeyError, TypeError, ValueError, AttributeError, OverflowError)
_DAMAGED = "The record of how the vectors were made is damaged, so doubts may be lost."
_MOST_WARNINGS, _LONGEST = 20, 1000
_GUESSED = (
    "How the model is fed was assumed, and not tried. Embed the photos again, which finds it out."
)


def _as(kind: type[T], value: object) -> T:
    if not isinstance(value, kind):
        raise TypeError(value)
    return value


def _text(value: object) -> str:
    return _as(str, value)[:_LONGEST].encode(errors="replace").decode()  # no lone surrogate


def _texts(value: object) -> list[str]:
    return [_text(own) for own in _as(list, value)]


def _number(value: Any) -> float:
    if not abs(number := float(value)) < 1e9:
        raise ValueError(value)
    return number


def _colours(value: object) -> Colours | None:
    if value is None:
        return None
    red, green, blue = map(_number, _as(list, value))
    return red, green, blue


def _settings(stored: Mapping[str, Any]) -> EmbeddingSettings:
    def optional(key: str, kind: type[T]) -> T | None:
        return _as(kind, stored[key]) if key in stored else None

    fed = ModelInput(
        input=_text(stored["input"]),
        size=optional("size", int),
        zoom=_number(stored["zoom"]),
        mean=_colours(stored.get("mean")),
        std=_colours(stored.get("std")),
        bgr=optional("bgr", bool),
        runs_on=_text(stored["runs_on"]),
    )
    file = ModelFile(_text(stored["model"]), _text(stored["sha256"]), optional("graph_sha256", str))
    detector, mirror = _text(stored["detector"]), _as(bool, stored["mirror"])
    assumed, alignment = _texts(stored["assumed"]), optional("alignment", str)
    return EmbeddingSettings(fed, file, detector, mirror, assumed, alignment)


def _origin(about: Mapping[str, Any], used: Collection[str]) -> Provenance:
    settings, names = None, {*used, *map(without_suffix, used)}
    with suppress(*_FAULTS):  # the doubts count even without them
        settings = _settings(about["preprocessing"])
    no_face, doubtful = (
        [name for name in _texts(about.get(key, [])) if name in names]
        for key in ("no_face", "doubtful")
    )
    stored, said = _texts(about.get("doubts", [])), _texts(about.get("warnings", []))
    if "doubts" not in about:  # from a release that made no trial, and stored no warning
        if not settings or {"mean", "std"} & set(settings.assumed):
            stored, said = ["guessed"], [_GUESSED]
        if doubtful:
            said.append(
                f"{count(len(doubtful), 'image')} with a doubtful face: {few_quoted(doubtful)}."
            )
    warnings = [FROM_EMBED + text for text in said[:_MOST_WARNINGS]]
    unread = sum(len(_texts(about.get(key, []))) for key in ("unreadable", "skipped"))
    doubts = [doubt for doubt in get_args(Caveat) if doubt in stored]
    return Provenance(settings, doubts, no_face, len(doubtful), unread, warnings)


def read_provenance(
    about: Mapping[str, Any], used: Callable[[], Collection[str]]
) -> tuple[Provenance | None, list[str]]:
    """For the images whose ids `used` gives; and warnings. None if `embed` did not make them."""
    if "preprocessing" not in about:
        return None, []
    ids = used()
    try:
        origin = _origin(about, ids)
    except _FAULTS:
        return None, [_DAMAGED]
    return origin, origin.warnings + [_DAMAGED] * (origin.preprocessing is None)
