"""`fairverify baseline`. torch is imported only once a command runs."""

from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from fairverify.cli.common import (
    EXISTING,
    FILE,
    FOLDER,
    NEW,
    POSITIVE,
    Number,
    force_option,
    json_option,
    option_group,
    present,
    seed_option,
)
from fairverify.cli.model_options import (
    SIZE,
    ZOOM,
    detector_option,
    device_option,
    precision_option,
    preprocessing_options,
    scoring_precision_option,
)
from fairverify.faces.cropping import DetectorChoice, Framing
from fairverify.faces.preprocessing import PIXEL_KEYS, InputOptions
from fairverify.io.paths import Kit

from ..recipe import Recipe
from ..results import Training


def _even(ctx: click.Context, param: click.Parameter, value: int) -> int:
    if value % 2:
        raise click.BadParameter("half the pairs are positive, so it must be even.")
    return value


_training_options = option_group(
    click.argument("kit", type=FOLDER),
    click.option(
        "--out",
        type=NEW,
        help="The run's folder; a killed run resumes there.  [default: KIT/private/baseline]",
    ),
    click.option(
        "--weights",
        help="EdgeFace, VGGFace2, arcface_torch, MagFace or facenet-pytorch weights, as a file "
        "or as OWNER/MODEL on the Hugging Face hub; or none for a random start. "
        " [default: ImageNet's]",
    ),
    click.option(
        "--backbone",
        help="vggface2, inception, timm/NAME, or iresnet or magface with its depth, as iresnet50.  "
        "[default: from --weights, or timm/resnet50.a1_in1k]",
    ),
    click.option("--size", type=SIZE, help="Crop size for a timm backbone.  [default: 112]"),
    click.option(
        "--steps",
        type=click.IntRange(min=0),
        default=Recipe.steps,
        help="0 leaves the network frozen.",
    ),
    click.option(
        "--batch-size",
        type=click.IntRange(min=4),
        default=Recipe.batch_size,
        callback=_even,
        help="Pairs for each process, half of them positive.",
    ),
    click.option(
        "--loss",
        type=click.Choice(["contrastive", "infonce", "arcface", "cosface"]),
        default=Recipe.loss,
        show_default="contrastive; arcface for EdgeFace",
    ),
    click.option(
        "--mining",
        type=click.Choice(["variety", "hard", "all"]),
        default=Recipe.mining,
        help="Which of a batch's negatives count.",
    ),
    click.option(
        "--lr",
        type=Number(0, 1, min_open=True),
        help="[default: 1e-4; 1e-5 for face weights; 1e-3 with a teacher]",
    ),
    click.option(
        "--freeze",
        type=click.IntRange(0, 3),
        default=Recipe.freeze,
        help="Leave a ResNet's stem and this many stages as they are.",
    ),
    click.option(
        "--validate-every",
        type=POSITIVE,
        default=Recipe.validate_every,
        help="Steps between checkpoints.",
    ),
    click.option("--teacher", help="Learn to copy this model: any that `embed` takes."),
    preprocessing_options,
    click.option(
        "--extra-images",
        type=click.Path(exists=True, file_okay=False),
        help="More faces for the teacher to show. They need no labels.",
    ),
    detector_option,
    seed_option,
    device_option,
    precision_option,
    json_option,
)


def _train(kit: Kit, out: Path, device: str, precision: str, **options: Any) -> Training | None:
    """None in every process but the first."""
    from .. import pipeline
    from ..runtime.devices import Device, processes

    if click.get_current_context().get_parameter_source("loss") is ParameterSource.DEFAULT:
        options["loss"] = ""
    told = InputOptions.of(**{key: options.pop(key) for key in PIXEL_KEYS})
    with processes(where := Device.pick(device, precision)) as rank:
        return pipeline.train(kit, Recipe(**options), told, out, where, rank)


@click.group("baseline")
def baseline_command() -> None:
    """Train and run the Siamese baseline."""


@baseline_command.command()
@click.argument("images", type=FOLDER)
@click.option("--out", type=NEW, required=True, help="The cache; a killed run resumes there.")
@click.option("--annotations", type=FILE, help="Crop these ids only, and report failures by group.")
@click.option("--size", type=SIZE, default=112)
@click.option("--zoom", type=ZOOM, default=1.0, help="Under 1 shows more of the head.")
@detector_option
@device_option
@json_option
def crop(size: int, zoom: float, detector: str, as_json: bool, **options: Any) -> None:
    """Detect and align the face in each of IMAGES. OUT/index.csv names each image's crop."""
    from .. import pipeline

    framing = Framing(size, zoom, DetectorChoice.of(detector))
    present(pipeline.crop(framing=framing, **options), as_json, warns=True)


@baseline_command.command()
@_training_options
def train(kit: Path, out: Path | None, as_json: bool, **options: Any) -> None:
    """Train on KIT's training people, and validate on its dev phase."""
    if report := _train(Kit(kit), out or Kit(kit).baseline_run, **options):
        present(report, as_json, warns=True)


@baseline_command.command()
@click.argument("model", type=EXISTING)
@click.option("--images", type=FOLDER, required=True, help="Folder of <TEMPLATE_ID>.jpg.")
@click.option("--template", type=FILE, required=True)
@click.option("--out", type=NEW, required=True, help="A .zip to upload, or a .csv.")
@click.option("--cache", type=NEW, help="Keep the crops here, to resume or reuse them.")
@device_option
@scoring_precision_option
@force_option
@json_option
def predict(device: str, precision: str, as_json: bool, **options: Any) -> None:
    """Score a template's pairs with MODEL, a run's folder or its checkpoint."""
    from .. import pipeline
    from ..runtime.devices import Device

    present(pipeline.predict(device=Device.pick(device, precision), **options), as_json, warns=True)


@baseline_command.command()
@_training_options
@click.option(
    "--keep-baseline",
    is_flag=True,
    help="Score the phases and the reserve, but leave the kit's baseline.json files alone.",
)
@force_option
def run(
    kit: Path, out: Path | None, as_json: bool, keep_baseline: bool, force: bool, **options: Any
) -> None:
    """Crop, train, predict, and write the baseline.json of KIT's phases and reserve."""
    from .. import pipeline

    files = Kit(kit)
    out = out or files.baseline_run
    pipeline.check_bars(files, out, force or keep_baseline)
    if report := _train(files, out, **options):
        report = pipeline.set_bars(files, report, options["device"], not keep_baseline)
        present(report, as_json, warns=True)


@baseline_command.command()
@click.argument("model", type=EXISTING)
@click.option(
    "--out", type=NEW, required=True, help="The new folder for the entry, or an .onnx file."
)
@click.option("--embed", is_flag=True, help="The entry writes embeddings, and is given no pairs.")
@click.option("--correction", type=FILE, help="From `mitigate --save`. It implies --embed.")
@force_option
@json_option
def export(as_json: bool, **options: Any) -> None:
    """Write MODEL, with its code, as an entry for `verify` and `run`; or as ONNX, for `embed`."""
    from ..export import export

    present(export(**options), as_json)
