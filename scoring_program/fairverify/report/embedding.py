"""How a model is fed, and which faces were found, in words."""

from ..results.embedding import Colours, Detection, ModelFile, ModelInput
from .table import Table


def _listed(colours: Colours) -> str:
    return ",".join(f"{value:g}" for value in colours)


def describe_input(file: ModelFile, fed: ModelInput, assumed: list[str]) -> str:
    parts = {"size": f"input {fed.input}"}
    if fed.mean and fed.std:
        parts["mean"], parts["std"] = f"mean {_listed(fed.mean)}", f"std {_listed(fed.std)}"
        parts["bgr"] = "BGR" if fed.bgr else "RGB"
    parts["zoom"] = f"ArcFace alignment at zoom {fed.zoom:g}"
    marked = (f"{text} (ASSUMED)" if key in assumed else text for key, text in parts.items())
    text = f"{file.model}, on {fed.runs_on}: {'; '.join(marked)}."
    if assumed:
        text += "\nWrong preprocessing costs accuracy and gives no error. See --help to change it."
    return text


def describe_detection(found: Detection) -> str:
    counts = (f"{size:,} {status.replace('_', ' ')}" for status, size in found.counts.items())
    text = f"{found.images:,} images: {', '.join(counts)}"
    rows = [
        [
            own.group,
            f"{own.images:,}",
            f"{own.failures}",
            f"{own.failure_rate:.2%}",
            f"{own.doubtful}",
        ]
        for own in found.groups
    ]
    header = ["Group", "Images", "No face found", "Rate", "Doubtful"]
    return f"{text}\n{Table(header, rows).text()}" if rows else text
