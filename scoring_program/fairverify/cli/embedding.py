"""`fairverify embed`."""

from typing import Any

import click

from ..faces.api import embed
from .common import out_option
from .kinds import FILE, FOLDER
from .model_options import device_option, embedding_options
from .output import force_option, json_option, present


@click.command("embed")
@click.argument("model")
@click.argument("images", type=FOLDER)
@out_option("The .npz to write. A killed run resumes.")
@embedding_options
@click.option("--annotations", type=FILE, help="Embed these ids only; report failures by group.")
@device_option
@force_option
@json_option
def embed_command(**options: Any) -> None:
    """Find, align and embed the face in each photo below IMAGES.

    MODEL is an ONNX file, a baseline's checkpoint, a file of face weights, or OWNER/MODEL[/FILE]
    on the Hugging Face hub. An image's id is its path below IMAGES, less the extension.
    """
    present(embed(**options))
