"""How a system's vectors were made, and what that leaves open, in words."""

from collections.abc import Mapping

from ..errors import count, in_series
from ..io.provenance import Caveat, Colours, EmbeddingSettings, ModelFile, ModelInput, Provenance
from .document import PAGE, Section


def colours_text(colours: Colours) -> str:
    return ",".join(f"{value:g}" for value in (colours[:1] if len(set(colours)) == 1 else colours))


def _input(file: ModelFile, fed: ModelInput, assumed: list[str], is_aligned: bool) -> str:
    parts = {"size": f"input {fed.input}"}
    if fed.mean and fed.std:
        parts["mean"] = f"mean {colours_text(fed.mean)}"
        parts["std"] = f"std {colours_text(fed.std)}"
        parts["bgr"] = "BGR" if fed.bgr else "RGB"
    framing = "faces aligned already" if is_aligned else f"ArcFace alignment at zoom {fed.zoom:g}"
    parts["zoom"] = framing
    marked = (f"{text} (ASSUMED)" if key in assumed else text for key, text in parts.items())
    return f"{file.model}, on {fed.runs_on}: {'; '.join(marked)}."


def describe_input(file: ModelFile, fed: ModelInput, assumed: list[str]) -> str:
    """For a command that makes no preprocessing search."""
    text = _input(file, fed, assumed, is_aligned=False)
    if assumed:
        text += "\nWrong preprocessing costs accuracy and gives no error. `embed` can find it out."
    return text


def describe_settings(settings: EmbeddingSettings) -> str:
    mirror = " Each face's mirror image is added." * settings.mirror
    fed = _input(settings.file, settings.fed, settings.assumed, settings.detector == "none")
    return f"{fed} The detector is {settings.detector}.{mirror}"


_CAUSES: dict[Caveat, str] = {
    "unaligned": "its photos were not aligned, and there was no detector",
    "faceless": "no face was found in many of its photos",
    "outdone": "it was not fed in the way that clearly suits it best",
    "guessed": "how it was fed is a guess",
    "alike": "it finds strangers alike, as a model does that is fed wrongly",
}
SETTLE = "Settle that first: the warnings say how."


def causes(provenance: Provenance | None) -> str:
    """Why the figures may not be the model's own, or nothing."""
    return " and ".join(_CAUSES[caveat] for caveat in provenance.doubts) if provenance else ""


def caveat_text(
    provenance: Provenance | None, doubt: str = "These figures may not be the model's own"
) -> str:
    cause = causes(provenance)
    return cause and f"{doubt}, since {cause}; the warnings say how to settle that."


def remarks(provenance: Provenance | None) -> str:
    """The lesser caveats, as a clause."""
    if provenance is None:
        return ""
    no_face, settings, parts = len(provenance.no_face), provenance.preprocessing, []
    if settings and "bgr" in settings.assumed and not provenance.doubts:
        parts.append("the order of the colours was assumed")
    if no_face:
        parts.append(f"no face was found in {count(no_face, 'photo')}")
    if provenance.doubtful:
        parts.append(f"the face is doubtful in {count(provenance.doubtful, 'photo')}")
    if provenance.unread:
        parts.append(f"{count(provenance.unread, 'file')} in the folder went unread")
    return in_series(parts, len(parts))


def provenance_section(by_system: Mapping[str, Provenance | None]) -> Section:
    """A lone system needs no name."""
    lines = [
        f"{name}: " * (len(by_system) > 1) + describe_settings(provenance.preprocessing)
        for name, provenance in by_system.items()
        if provenance and provenance.preprocessing
    ]
    return Section("How were the vectors made?", lines, PAGE)
