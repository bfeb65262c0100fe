"""How a system's vectors were made, and what that leaves in doubt, in words."""

from collections.abc import Mapping

from ..errors import count, in_series
from ..io.provenance import Caveat, Colours, EmbeddingSettings, ModelFile, ModelInput, Provenance
from .markup import Html, join, tag


def colours_text(colours: Colours) -> str:
    return ",".join(f"{value:g}" for value in (colours[:1] if len(set(colours)) == 1 else colours))


def _input(file: ModelFile, fed: ModelInput, assumed: list[str], framing: str) -> str:
    parts = {"size": f"input {fed.input}"}
    if fed.mean and fed.std:
        parts["mean"], parts["std"] = (
            f"mean {colours_text(fed.mean)}",
            f"std {colours_text(fed.std)}",
        )
        parts["bgr"] = "BGR" if fed.bgr else "RGB"
    parts["zoom"] = framing
    marked = (f"{text} (ASSUMED)" if key in assumed else text for key, text in parts.items())
    return f"{file.model}, on {fed.runs_on}: {'; '.join(marked)}."


def _aligned(fed: ModelInput) -> str:
    return f"ArcFace alignment at zoom {fed.zoom:g}"


def describe_input(file: ModelFile, fed: ModelInput, assumed: list[str]) -> str:
    """For a command that makes no trial."""
    text = _input(file, fed, assumed, _aligned(fed))
    if assumed:
        text += "\nWrong preprocessing costs accuracy and gives no error. `embed` can find it out."
    return text


def describe_settings(own: EmbeddingSettings) -> str:
    framing = "faces aligned already" if own.detector == "none" else _aligned(own.fed)
    mirror = " Each face's mirror image is added." * own.mirror
    return (
        f"{_input(own.file, own.fed, own.assumed, framing)} The detector is {own.detector}.{mirror}"
    )


_CAUSES: dict[Caveat, str] = {
    "unaligned": "its photos were not aligned, and there was no detector",
    "faceless": "no face was found in many of its photos",
    "outdone": "it was not fed in the way that clearly suits it best",
    "guessed": "how it was fed is a guess",
    "alike": "it finds strangers alike, as a model does that is fed wrongly",
}
SETTLE = "Settle that first: the warnings say how."


def causes(origin: Provenance | None) -> str:
    """Why the figures may not be the model's own, or nothing."""
    return " and ".join(_CAUSES[doubt] for doubt in origin.doubts) if origin else ""


def caveat_text(origin: Provenance | None) -> str:
    cause = causes(origin)
    return cause and (
        f"These figures may not be the model's own, since {cause}; the warnings say how to settle "
        "that."
    )


def remarks(origin: Provenance | None) -> str:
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


def remarks_by_system(origins: Mapping[str, Provenance | None]) -> str:
    """What holds for all the systems is said once."""
    said = {name: remarks(own) for name, own in origins.items()}
    if len(set(said.values())) == 1:
        return next(iter(said.values()))
    return "; ".join(f"for {name}, {text}" for name, text in said.items() if text)


def provenance_section(origins: Mapping[str, Provenance | None]) -> Html:
    """A lone system needs no name."""
    lines = [
        tag("p", f"{name}: " * (len(origins) > 1) + describe_settings(own.preprocessing))
        for name, own in origins.items()
        if own and own.preprocessing
    ]
    return join([tag("h2", "How were the vectors made?"), *lines]) if lines else Html()
