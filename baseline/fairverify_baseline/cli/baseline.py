"""`fairverify baseline`. torch is imported only once a command runs."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from fairverify.cli.common import Decorator, option_group, out_option, seed_option, unused_if
from fairverify.cli.kinds import EXISTING, FILE, FOLDER, NEW, POSITIVE, Number
from fairverify.cli.model_options import (
    SIZE,
    ZOOM,
    detector_option,
    device_option,
    precision_option,
    preprocessing_options,
    take_preprocessing,
)
from fairverify.cli.output import force_option, json_option, present
from fairverify.faces.cropping import DetectorChoice, Framing
from fairverify.io.paths import Kit

from ..recipe import Recipe

if TYPE_CHECKING:
    from ..pipeline import Training


def _even(ctx: click.Context, param: click.Parameter, value: int) -> int:
    if value % 2:
        raise click.BadParameter("half the pairs are positive, so it must be even.")
    return value


def _recipe_option(flag: str, kind: Any, help: str = "", **more: Any) -> Decorator:
    """One whose default is the recipe's."""
    default = getattr(Recipe, flag.removeprefix("--").replace("-", "_"))
    return click.option(flag, type=kind, default=default, help=help, **more)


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
    _recipe_option("--steps", click.IntRange(min=0), "0 leaves the network frozen."),
    _recipe_option(
        "--batch-size",
        click.IntRange(min=4),
        "Pairs for each process, half of them positive.",
        callback=_even,
    ),
    _recipe_option(
        "--loss",
        click.Choice(["contrastive", "infonce", "arcface", "cosface"]),
        show_default="contrastive; arcface for EdgeFace",
    ),
    _recipe_option(
        "--mining", click.Choice(["variety", "hard", "all"]), "Which of a batch's negatives count."
    ),
    click.option(
        "--lr",
        type=Number(0, 1, min_open=True),
        help="[default: 1e-4; 1e-5 for face weights; 1e-3 with a teacher]",
    ),
    _recipe_option(
        "--freeze", click.IntRange(0, 3), "Leave a ResNet's stem and this many stages as they are."
    ),
    _recipe_option("--validate-every", POSITIVE, "Steps between checkpoints."),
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
    precision_option("auto"),
    json_option,
)


def _train(kit: Kit, out: Path, device: str, precision: str, **options: Any) -> "Training | None":
    """None in every process but the first."""
    from .. import pipeline
    from ..runtime.devices import Device, processes

    unused_if(not options["teacher"], "--mean --std --bgr --extra-images", "without --teacher")
    unused_if(options["teacher"], "--loss --mining", "with --teacher, whose vectors are the target")
    learning = "--batch-size --loss --mining --lr --freeze --validate-every"
    unused_if(not options["steps"], learning, "with --steps 0")
    source = click.get_current_context().get_parameter_source
    options |= {name: "" for name in ("loss", "mining") if source(name) is ParameterSource.DEFAULT}
    told = take_preprocessing(options)
    with processes(where := Device.pick(device, precision)) as rank:
        return pipeline.train(kit, Recipe(**options), told, out, where, rank)


@click.group("baseline")
def baseline_command() -> None:
    """Train and run the Siamese baseline."""


@baseline_command.command()
@click.argument("images", type=FOLDER)
@out_option("The cache; a killed run resumes there.")
@click.option("--annotations", type=FILE, help="Crop these ids only, and report failures by group.")
@click.option("--size", type=SIZE, default=112)
@click.option("--zoom", type=ZOOM, default=1.0, help="Under 1 shows more of the head.")
@detector_option
@device_option
@json_option
def crop(size: int, zoom: float, detector: str, **options: Any) -> None:
    """Detect and align the face in each of IMAGES. OUT/index.csv names each image's crop."""
    from .. import pipeline

    unused_if(detector == "none", "--zoom", "with --detector none, which crops no face")
    unused_if(detector != "mtcnn", "--device", "with any --detector but mtcnn")
    framing = Framing(size, zoom, DetectorChoice.of(detector))
    present(pipeline.crop(framing=framing, **options))


@baseline_command.command()
@_training_options
def train(kit: Path, out: Path | None, **options: Any) -> None:
    """Train on KIT's training people, and validate on its dev phase."""
    if report := _train(Kit(kit), out or Kit(kit).baseline_run, **options):
        present(report)


@baseline_command.command()
@click.argument("model", type=EXISTING)
@click.option("--images", type=FOLDER, required=True, help="Folder of <TEMPLATE_ID>.jpg.")
@click.option("--template", type=FILE, required=True)
@out_option("A .zip to upload, or a .csv.")
@click.option("--cache", type=NEW, help="Keep the crops here, to resume or reuse them.")
@device_option
@precision_option("fp32")
@force_option
@json_option
def predict(device: str, precision: str, **options: Any) -> None:
    """Score a template's pairs with MODEL, a run's folder or its checkpoint."""
    from .. import pipeline
    from ..runtime.devices import Device

    present(pipeline.predict(device=Device.pick(device, precision), **options))


@baseline_command.command()
@_training_options
@click.option(
    "--keep-baseline",
    is_flag=True,
    help="Score the phases and the reserve, but leave the kit's baseline.json files alone.",
)
@force_option
def run(kit: Path, out: Path | None, keep_baseline: bool, force: bool, **options: Any) -> None:
    """Crop, train, predict, and write the baseline.json of KIT's phases and reserve."""
    from .. import pipeline

    unused_if(keep_baseline, "--force", "with --keep-baseline")
    files = Kit(kit)
    out = out or files.baseline_run
    pipeline.check_bars(files, out, force or keep_baseline)
    if report := _train(files, out, **options):
        report = pipeline.set_bars(files, report, options["device"], not keep_baseline)
        present(report)


@baseline_command.command()
@click.argument("model", type=EXISTING)
@out_option("The new folder for the entry, or an .onnx file.")
@click.option("--embed", is_flag=True, help="The entry writes embeddings, and is given no pairs.")
@click.option("--correction", type=FILE, help="From `mitigate --save`. It implies --embed.")
@force_option
@json_option
def export(**options: Any) -> None:
    """Write MODEL, with its code, as an entry for `verify` and `run`; or as ONNX, for `embed`."""
    from ..export import export

    is_onnx = options["out"].suffix.lower() == ".onnx"
    unused_if(is_onnx, "--embed --correction", "for an ONNX file, which holds the network alone")
    unused_if(not is_onnx, "--force", "for an entry, which needs a new folder")
    present(export(**options))
