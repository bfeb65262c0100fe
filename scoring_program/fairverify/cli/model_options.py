"""The options of the commands that run a face model."""

from typing import Any

import click

from ..faces.models import DEVICES
from ..faces.preprocessing import PIXEL_KEYS, PREPROCESS, SIZES, ZOOMS, InputOptions
from ..io.numbers import parse_decimal
from .common import Decorator, option_group
from .kinds import POSITIVE, Number

device_option = click.option("--device", type=click.Choice(DEVICES), default="auto")
SIZE = click.IntRange(*SIZES)
ZOOM = Number(*ZOOMS)
DETECTORS = (
    "mtcnn; yunet, from the Hugging Face hub; a YuNet .onnx file; or none, for faces that are "
    "aligned already."
)
detector_option = click.option("--detector", default="mtcnn", help=DETECTORS)


def precision_option(default: str) -> Decorator:
    return click.option(
        "--precision",
        type=click.Choice(["auto", "fp32"]),
        default=default,
        help="auto: 16-bit where the hardware has it. That is faster, but only fp32 gives the "
        "same scores on another machine.",
    )


def take_preprocessing(options: dict[str, Any]) -> InputOptions:
    """As `take`, for `preprocessing_options`."""
    return InputOptions.of(**{key: options.pop(key) for key in PIXEL_KEYS})


def _colours(ctx: click.Context, param: click.Parameter, text: str | None) -> Any:
    return None if text is None else tuple(map(parse_decimal, text.split(",")))


preprocessing_options = option_group(
    click.option(
        "--mean", callback=_colours, help="R,G,B to subtract, from 0 to 255, such as 127.5."
    ),
    click.option("--std", callback=_colours, help="R,G,B to divide by, such as 127.5."),
    click.option("--bgr", is_flag=True, default=None, help="The model takes blue first."),
)
embedding_options = option_group(
    click.option("--detector", help=f"{DETECTORS}  [default: a checkpoint's own, or yunet]"),
    click.option(
        "--preprocess",
        type=click.Choice(PREPROCESS),
        help="The model's family, or auto to try each way to feed it on some of the photos.  "
        "[default: auto, unless --mean, --std or --bgr is given]",
    ),
    preprocessing_options,
    click.option("--size", type=SIZE, help="The input's side, if the model does not fix it."),
    click.option("--zoom", type=ZOOM, help="Under 1 shows more of the head.  [default: 1]"),
    click.option(
        "--mirror/--no-mirror",
        default=None,
        help="Add each face's mirror image, in twice the time.  [default: for the baseline only]",
    ),
    click.option(
        "--workers", type=POSITIVE, help="Photos at a time.  [default: one for each core]"
    ),
)
