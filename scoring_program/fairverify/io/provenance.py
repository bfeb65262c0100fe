"""Reading what `embed` stored beside the vectors. Anyone may have written it, so it is checked."""

import re
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, fields
from functools import partial
from itertools import chain, repeat
from typing import Any, Literal, TypeAlias, TypeVar, get_args

from ..encoding import IfAny, Inline
from ..errors import Notice, count, few_quoted
from .ids import without_suffix

Colours: TypeAlias = tuple[float, ...]  # red, green and blue, from 0 to 255
# Why the vectors may not be those that the model's makers would get.
Caveat: TypeAlias = Literal[
    "unaligned",  # there was no detector, and the faces are not where the model expects them
    "faceless",  # no face was found in many photos
    "outdone",  # another preprocessing than the one asked for is clearly better
    "guessed",  # nothing confirms the preprocessing
    "alike",  # different people's vectors are alike
]


@dataclass(frozen=True, kw_only=True)
class ModelInput:
    """What a model takes. One that scales its own input has no size, mean, std or bgr here."""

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


T = TypeVar("T")
FROM_EMBED = "When the photos were embedded: "
_FAULTS = (KeyError, TypeError, ValueError, AttributeError, OverflowError)
_MOST_WARNINGS, _LONGEST = 20, 1000
_CODE = re.compile(r"[a-z0-9-]{1,60}")
_DAMAGED = Notice(
    "damaged-provenance",
    "The record of how the vectors were made is damaged, so doubts may be lost.",
)
_GUESSED = Notice(
    "guessed",
    "How the model is fed was assumed, and not tried. Embed the photos again, which finds it out.",
)


def _as(kind: type[T], value: object) -> T:
    if not isinstance(value, kind):
        raise TypeError(value)
    return value


def _text(value: object) -> str:
    return _as(str, value)[:_LONGEST].encode(errors="replace").decode()  # no lone surrogate


def _texts(value: object) -> list[str]:
    return list(map(_text, _as(list, value)))


def _number(value: Any) -> float:
    if not abs(number := float(value)) < 1e9:
        raise ValueError(value)
    return number


def _colours(value: object) -> Colours:
    red, green, blue = map(_number, _as(list, value))
    return red, green, blue


# Every other setting is text.
_READERS: dict[str, Callable[[Any], Any]] = {
    **{"size": partial(_as, int), "zoom": _number, "mean": _colours, "std": _colours},
    **{"bgr": partial(_as, bool), "mirror": partial(_as, bool), "assumed": _texts},
}


def _record(kind: Any, stored: Mapping[str, Any], *parts: object) -> Any:
    """`parts` are its first fields. A field with no default must be stored."""
    keys = (field.name for field in fields(kind)[len(parts) :] if field.name in stored)
    return kind(*parts, **{key: _READERS.get(key, _text)(stored[key]) for key in keys})


def stored_warnings(about: Mapping[str, Any], uncoded: str) -> list[Notice]:
    """Those that were stored before warnings had codes get the code `uncoded`."""
    texts, codes = (_texts(about.get(key, [])) for key in ("warnings", "warning_codes"))
    return [
        Notice(code if _CODE.fullmatch(code) else uncoded, text)
        for text, code in zip(texts, chain(codes, repeat(uncoded)), strict=False)
    ]


def _provenance(about: Mapping[str, Any], used: Collection[str]) -> tuple[Provenance, list[Notice]]:
    settings, names = None, {*used, *map(without_suffix, used)}
    with suppress(*_FAULTS):  # the caveats count even without them
        stored = about["preprocessing"]
        fed, file = _record(ModelInput, stored), _record(ModelFile, stored)
        settings = _record(EmbeddingSettings, stored, fed, file)
    no_face, doubtful = (
        [name for name in _texts(about.get(key, [])) if name in names]
        for key in ("no_face", "doubtful")
    )
    named = _texts(about.get("doubts", []))
    notices = stored_warnings(about, "from-embed")[:_MOST_WARNINGS]
    if "doubts" not in about:  # from a release that made no search, and stored no warning
        if not settings or {"mean", "std"} & set(settings.assumed):
            named, notices = ["guessed"], [_GUESSED]
        if doubtful:
            text = f"{count(len(doubtful), 'image')} with a doubtful face: {few_quoted(doubtful)}."
            notices.append(Notice("doubtful-faces", text))
    warnings = [Notice(notice.code, FROM_EMBED + notice) for notice in notices]
    unread = sum(len(_texts(about.get(key, []))) for key in ("unreadable", "skipped"))
    caveats = [caveat for caveat in get_args(Caveat) if caveat in named]
    provenance = Provenance(settings, caveats, no_face, len(doubtful), unread)
    return provenance, warnings + [_DAMAGED] * (settings is None)


def read_provenance(
    about: Mapping[str, Any], used: Callable[[], Collection[str]]
) -> tuple[Provenance | None, list[Notice]]:
    """For the images whose ids `used` gives; and warnings. None if `embed` did not make them."""
    if "preprocessing" not in about:
        return None, []
    ids = used()
    try:
        return _provenance(about, ids)
    except _FAULTS:
        return None, [_DAMAGED]
