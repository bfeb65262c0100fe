"""`fairverify embed`."""

from pathlib import Path
from typing import Any

import click

from ..faces.api import embed
from .common import FILE, FOLDER, NEW, force_option, json_option, present
from .model_options import device_option, embedding_options


@click.command("embed")
@click.argument("model")
@click.argument("images", type=FOLDER)
@click.option("--out", type=NEW, required=True, help="The .npz to write. A killed run resumes.")
@embedding_options
@click.option("--annotations", type=FILE, help="Embed these ids only; report failures by group.")
@device_option
@force_option
@json_option
def embed_command(model: str, images: Path, out: Path, as_json: bool, **options: Any) -> None:
    """Find, align and embed the face in each photo below IMAGES.

    MODEL is an ONNX file, a baseline's checkpoint, a file of face weights, or OWNER/MODEL[/FILE]
    on the Hugging Face hub. An image's id is its path below IMAGES, less the extension.
    """
    present(embed(model, images, out=out, **options), as_json)
