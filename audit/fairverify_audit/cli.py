"""`fairverify audit`. torch is imported only once a command needs it."""

from pathlib import Path
from typing import Any

import click

from fairverify.cli.common import option_group, out_option, seed_option, take, unused_if
from fairverify.cli.kinds import EXISTING, FILE, FOLDER, NEW, POSITIVE, Number
from fairverify.cli.model_options import (
    DETECTORS,
    SIZE,
    device_option,
    precision_option,
    preprocessing_options,
    take_preprocessing,
)
from fairverify.cli.output import Output, force_option, json_option, present
from fairverify.io.paths import Kit

from .report.aggregate import score_audits
from .scoring.config import SCALES, AuditOptions, ClassifierRecipe, Config


@click.group("audit")
def audit_command() -> None:
    """Measure a face model's fairness, robustness, privacy and explainability."""


_training_options = option_group(
    click.option(
        "--dataset",
        type=click.Choice(["utkface", "fairface", "celeba", "lfwa", "csv"]),
        required=True,
    ),
    click.option(
        "--data",
        type=EXISTING,
        required=True,
        help="The data set's folder or zip, or its label file.",
    ),
    out_option("The run's folder; a killed run resumes there."),
    click.option("--target", default="gender", help="The attribute to predict."),
    click.option(
        "--sensitive",
        help="The attribute that defines the groups.  [default: race; age for CelebA]",
    ),
    click.option("--multi-valued", is_flag=True, help="Do not reduce race and age to two values."),
    click.option("--model", default="resnet50.a1_in1k", help="A timm model."),
    click.option("--pretrained/--no-pretrained", default=True),
    click.option("--size", type=SIZE, default=224, help="Input size in pixels."),
    click.option("--batch-size", type=click.IntRange(min=4), default=64),
    click.option("--lr", type=Number(0, 1, min_open=True), default=5e-4),
    click.option(
        "--patience", type=POSITIVE, default=10, help="Epochs without a better validation loss."
    ),
    click.option("--epochs", type=POSITIVE, default=100, help="At most."),
    precision_option("auto"),
)


@audit_command.command()
@_training_options
@seed_option
@device_option
@json_option
def train(data: Path, out: Path, device: str, precision: str, **recipe: Any) -> None:
    """Train a classifier to audit."""
    from .targets import training

    present(training.train(ClassifierRecipe(**recipe), data, out, device, precision))


_reporting_options = option_group(
    click.option("--limits", type=click.Choice(SCALES), default="theoretical"),
    click.option("--config", type=FILE, help="YAML or JSON with limits, weights and budgets."),
    click.option("--examples/--no-examples", default=True, help="Show faces in the report."),
)
_measuring_options = option_group(
    click.option("--quick", is_flag=True, help="Fewer images and smaller attacks."),
    click.option(
        "--skip", multiple=True, help="A metric or a dimension to leave out. May be repeated."
    ),
    click.option("--name", help="What to call the model in reports."),
    _reporting_options,
    seed_option,
    device_option,
    json_option,
)
_audit_options = option_group(
    click.option(
        "--out",
        type=NEW,
        help="The audit's folder; a killed audit resumes there.  [default: audit or "
        "audit-quick, in the run's]",
    ),
    click.option("--runs", type=POSITIVE, help="[default: 5, or 1 with --quick]"),
    _measuring_options,
)


@audit_command.command()
@click.argument("run", type=FOLDER)
@click.option("--data", type=FOLDER, help="The images' folder, if they have moved since training.")
@_audit_options
def run(run: Path, data: Path | None, out: Path | None, **options: Any) -> None:
    """Audit the classifier that `audit train` left in RUN."""
    from .api import audit_trained

    present(audit_trained(run, data, out, AuditOptions(**options)))


@audit_command.command()
@_training_options
@click.option("--seeds", type=POSITIVE, default=5, help="How many models to train, from --seed up.")
@_measuring_options
def repeat(data: Path, out: Path, seeds: int, precision: str, **options: Any) -> None:
    """Train and audit a classifier for each of several seeds, as the paper does."""
    from .api import repeat_audit

    recipe = take(ClassifierRecipe, options)
    present(repeat_audit(recipe, data, out, seeds, precision, AuditOptions(**options)))


@audit_command.command()
@click.argument("model")
@click.option("--kit", type=FOLDER, required=True, help="A kit with images.")
@click.option(
    "--members-known",
    is_flag=True,
    help="MODEL learnt its faces from the kit's training people. Membership is undefined without "
    "this, unless MODEL is a baseline that did so on this kit.",
)
@click.option("--detector", help=f"{DETECTORS}  [default: a checkpoint's own, or mtcnn]")
@preprocessing_options
@_audit_options
def verifier(model: str, kit: Path, **options: Any) -> None:
    """Audit MODEL, any that `embed` takes, as a classifier of pairs.

    No gradient passes through an ONNX file, so the metrics that need one are undefined for it.
    """
    from .api import audit_model_file

    told, chosen = take_preprocessing(options), take(AuditOptions, options)
    present(audit_model_file(model, told, Kit(kit), chosen, **options))


@audit_command.command()
@click.argument("audits", type=EXISTING, nargs=-1, required=True)
@_reporting_options
@click.option("--report", type=NEW, help="Also write an HTML report.")
@click.option("--csv", type=NEW, help="Also write a CSV.")
@force_option
@json_option
def aggregate(
    audits: tuple[Path, ...], limits: str, config: Path | None, csv: Path | None, **options: Any
) -> None:
    """Score stored AUDITS again, side by side, without running a model."""
    output = take(Output, options, files=[csv])
    unused_if(not output.report, "--examples", "without --report")
    scores = score_audits(audits, Config.load(config, limits), **options)
    if csv:
        scores.write_csv(csv, force=output.force)
    output.present(scores)
