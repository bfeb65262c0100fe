"""`fairverify baseline`. torch is imported only once a command runs."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from fairverify.cli.common import (
    EXISTING,
    FILE,
    FOLDER,
    NEW,
    POSITIVE,
    Number,
    emit,
    force_option,
    json_option,
    option_group,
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
from fairverify.faces.models import Preprocessing
from fairverify.faces.sections import describe_detection
from fairverify.io.annotations import Annotations
from fairverify.io.paths import Kit
from fairverify.io.photos import list_photos
from fairverify.io.terminal import text_table
from fairverify.metrics.shapes import SCORES
from fairverify.report.formats import TITLES, number, span

from ..results import Training

if TYPE_CHECKING:
    from ..training.loop import Recipe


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
        "--steps", type=click.IntRange(min=0), default=2000, help="0 leaves the network frozen."
    ),
    click.option(
        "--batch-size",
        type=click.IntRange(min=4),
        default=16,
        callback=_even,
        help="Pairs for each process, half of them positive.",
    ),
    click.option(
        "--loss",
        type=click.Choice(["contrastive", "infonce", "arcface", "cosface"]),
        default="contrastive",
        show_default="contrastive; arcface for EdgeFace",
    ),
    click.option(
        "--mining",
        type=click.Choice(["variety", "hard", "all"]),
        default="variety",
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
        default=0,
        help="Leave a ResNet's stem and this many stages as they are.",
    ),
    click.option("--validate-every", type=POSITIVE, default=200, help="Steps between checkpoints."),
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


def _recipe(mean: Any, std: Any, bgr: Any, **options: Any) -> tuple["Recipe", Preprocessing]:
    from ..training.loop import Recipe

    if click.get_current_context().get_parameter_source("loss") is ParameterSource.DEFAULT:
        options["loss"] = ""  # it depends on the weights
    return Recipe(**options), Preprocessing.of(mean=mean, std=std, bgr=bgr)


def _training_text(report: Training) -> str:
    text = f"{describe_detection(report.detection)}\n\n"
    if best := report.fit.best:
        text += f"Best dev accuracy {best.scores.accuracy:.4f} at step {best.step}. "
    text += f"Wrote {report.out}."
    rows = []
    for phase, found in (report.phases or {}).items():
        for key in SCORES:
            interval = found.uncertainty.intervals[key] if found.uncertainty else None
            rows.append([phase, TITLES[key], number(found.scores[key]), span(interval)])
    table = text_table(["Phase", "", "Score", "95% interval"], rows)
    return f"{text}\n\n{table}" if rows else text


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
def crop(
    images: Path,
    out: Path,
    annotations: Path | None,
    size: int,
    zoom: float,
    detector: str,
    device: str,
    as_json: bool,
) -> None:
    """Detect and align the face in each of IMAGES. OUT/index.csv names each image's crop."""
    from fairverify.io.outputs import write_csv

    from ..runtime.crops import crop_faces
    from ..runtime.devices import Device

    known = Annotations.load(annotations) if annotations else None
    crops = crop_faces(
        images,
        known.ids if known else list(list_photos(images)),
        out,
        Framing(size, zoom, DetectorChoice.of(detector)),
        Device.pick(device),
    )
    names = (
        file.name if usable else "" for file, usable in zip(crops.files, crops.usable, strict=True)
    )
    write_csv(
        out / "index.csv",
        ["TEMPLATE_ID", "STATUS", "CROP"],
        zip(crops.ids, crops.status, names, strict=True),
        force=True,
    )
    report = crops.report(known.classes(known.protocol.protected) if known else None)
    emit(report, describe_detection(report), as_json)


@baseline_command.command()
@_training_options
def train(
    kit: Path, out: Path | None, device: str, precision: str, as_json: bool, **recipe: Any
) -> None:
    """Train on KIT's training people, and validate on its dev phase."""
    from .. import pipeline
    from ..runtime.devices import Device, processes

    where = Device.pick(device, precision)
    with processes(where) as rank:
        report = pipeline.train(
            Kit(kit), *_recipe(**recipe), out or Kit(kit).baseline_run, where, rank
        )
    if not rank:
        emit(report, _training_text(report), as_json)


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
def predict(
    model: Path,
    images: Path,
    template: Path,
    out: Path,
    cache: Path | None,
    device: str,
    precision: str,
    force: bool,
    as_json: bool,
) -> None:
    """Score a template's pairs with MODEL, a run's folder or its checkpoint."""
    from .. import pipeline
    from ..runtime.devices import Device

    report = pipeline.predict(
        model, images, template, out, cache, Device.pick(device, precision), force
    )
    emit(
        report,
        f"{describe_detection(report.detection)}\nWrote {out}: {report.pairs:,} pairs.",
        as_json,
    )


@baseline_command.command()
@_training_options
@click.option(
    "--keep-baseline",
    is_flag=True,
    help="Score the phases and the reserve, but leave the kit's baseline.json files alone.",
)
@force_option
def run(
    kit: Path,
    out: Path | None,
    device: str,
    precision: str,
    as_json: bool,
    keep_baseline: bool,
    force: bool,
    **recipe: Any,
) -> None:
    """Crop, train, predict, and write the baseline.json of KIT's phases and reserve."""
    from .. import pipeline
    from ..runtime.devices import Device, processes

    where, files = Device.pick(device, precision), Kit(kit)
    out = out or files.baseline_run
    pipeline.check_bars(files, out, force or keep_baseline)
    with processes(where) as rank:
        report = pipeline.train(files, *_recipe(**recipe), out, where, rank)
    if not rank:
        exact = Device.pick(device, "fp32")  # so that another machine can reproduce the bar
        phases = pipeline.set_bars(files, out, exact, not keep_baseline)
        doubts = [f"{name}: {text}" for name, found in phases.items() for text in found.warnings]
        report = replace(report, phases=phases, warnings=report.warnings + doubts)
        emit(report, _training_text(report), as_json)


@baseline_command.command()
@click.argument("model", type=EXISTING)
@click.option(
    "--out", type=NEW, required=True, help="The new folder for the entry, or an .onnx file."
)
@click.option("--embed", is_flag=True, help="The entry writes embeddings, and is given no pairs.")
@click.option("--correction", type=FILE, help="From `mitigate --save`. It implies --embed.")
@force_option
@json_option
def export(
    model: Path, out: Path, embed: bool, correction: Path | None, force: bool, as_json: bool
) -> None:
    """Write MODEL, with its code, as an entry for `verify` and `run`; or as ONNX, for `embed`."""
    from ..export import export_entry
    from ..networks.adapters import export_onnx
    from ..networks.model import Embedder

    if out.suffix.lower() != ".onnx":
        export_entry(model, out, embed, correction)
    elif embed or correction:
        raise click.UsageError("An ONNX file holds the network alone. Give --out a folder.")
    else:
        export_onnx(Embedder.load(model), out, force)
    emit({"out": str(out)}, f"Wrote {out}.", as_json)
