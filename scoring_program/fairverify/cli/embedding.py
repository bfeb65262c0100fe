"""`fairverify embed`."""

from pathlib import Path
from typing import Any

import click

from ..faces.cropping import describe_detection
from ..faces.embedding import embed_folder
from ..faces.models import Preprocessing, open_model
from ..inputs.annotations import Annotations
from ..kit.outputs import check_free
from .common import (
    FILE,
    FOLDER,
    NEW,
    POSITIVE,
    Number,
    emit,
    force_option,
    json_option,
)
from .model_options import (
    DETECTORS,
    SIZE,
    device_option,
    preprocessing_options,
)


@click.command("embed")
@click.argument("model")
@click.argument("images", type=FOLDER)
@click.option("--out", type=NEW, required=True, help="The .npz to write. A killed run resumes.")
@click.option("--detector", help=f"{DETECTORS}  [default: a checkpoint's own, or yunet]")
@preprocessing_options
@click.option("--size", type=SIZE, help="The input's side, if the model does not fix it.")
@click.option("--zoom", type=Number(0.2, 2), help="Under 1 shows more of the head.  [default: 1]")
@click.option(
    "--mirror/--no-mirror",
    default=None,
    help="Add each face's mirror image, in twice the time.  [default: for the baseline only]",
)
@click.option("--annotations", type=FILE, help="Embed these ids only; report failures by group.")
@click.option("--workers", type=POSITIVE, help="Photos at a time.  [default: one for each core]")
@device_option
@force_option
@json_option
def embed_command(
    model: str,
    images: Path,
    out: Path,
    detector: str | None,
    mirror: bool | None,
    annotations: Path | None,
    workers: int | None,
    device: str,
    force: bool,
    as_json: bool,
    **told: Any,
) -> None:
    """Find, align and embed the face in each photo below IMAGES.

    MODEL is an ONNX file, a baseline's checkpoint, a file of face weights, or OWNER/MODEL[/FILE]
    on the Hugging Face hub. An image's id is its path below IMAGES, less the extension.
    """
    if out.suffix.lower() not in (".npz", ".zip"):
        raise click.BadParameter(
            "the name must end in .npz, or .zip to upload.", param_hint="--out"
        )
    check_free(out, force)
    known = Annotations.load(annotations) if annotations else None
    report = embed_folder(
        open_model(model, Preprocessing(**told), device),
        images,
        out,
        detector=detector,
        mirror=mirror,
        known=known,
        workers=workers,
        force=force,
    )
    emit(report, f"{describe_detection(report)}\nWrote {out}.", as_json)
