"""How a system's vectors were made, and what that leaves in doubt, in words."""

from collections.abc import Mapping

from ..errors import count, in_series
from ..results.embedding import Doubt
from ..results.origin import Origin
from .embedding import describe_settings
from .markup import Html, join, tag

_CAUSES: dict[Doubt, str] = {
    "unaligned": "its photos were not aligned, and there was no detector",
    "faceless": "no face was found in many of its photos",
    "outdone": "it was not fed in the way that clearly suits it best",
    "guessed": "how it was fed is a guess",
    "alike": "it finds strangers alike, as a model does that is fed wrongly",
}
SETTLE = "Settle that first: the warnings say how."


def causes(origin: Origin | None) -> str:
    """Why the figures may not be the model's own, or nothing."""
    return " and ".join(_CAUSES[doubt] for doubt in origin.doubts) if origin else ""


def doubt_text(origin: Origin | None) -> str:
    cause = causes(origin)
    return cause and (
        f"These figures may not be the model's own, since {cause}; the warnings say how to settle "
        "that."
    )


def remarks(origin: Origin | None) -> str:
    """The lesser doubts, as a clause."""
    if origin is None:
        return ""
    no_face, parts = len(origin.no_face), []
    if origin.preprocessing and "bgr" in origin.preprocessing.assumed and not origin.doubts:
        parts.append("the order of the colours was assumed")
    if no_face:
        parts.append(f"no face was found in {count(no_face, 'photo')}")
    if origin.doubtful:
        parts.append(f"the face is doubtful in {count(origin.doubtful, 'photo')}")
    if origin.unread:
        parts.append(f"{count(origin.unread, 'file')} in the folder went unread")
    return in_series(parts, len(parts))


def remarks_by_system(origins: Mapping[str, Origin | None]) -> str:
    """What holds for all the systems is said once."""
    said = {name: remarks(own) for name, own in origins.items()}
    if len(set(said.values())) == 1:
        return next(iter(said.values()))
    return "; ".join(f"for {name}, {text}" for name, text in said.items() if text)


def origin_section(origins: Mapping[str, Origin | None]) -> Html:
    """A lone system needs no name."""
    lines = [
        tag("p", f"{name}: " * (len(origins) > 1) + describe_settings(own.preprocessing))
        for name, own in origins.items()
        if own and own.preprocessing
    ]
    return join([tag("h2", "How were the vectors made?"), *lines]) if lines else Html()
