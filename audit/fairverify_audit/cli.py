"""`fairverify audit`. torch is imported only once a command needs it."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click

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
from fairverify_baseline.runtime.options import SIZE, device_option, precision_option


@click.group("audit")
def audit_command() -> None:
    """Measure a face model's fairness, robustness, privacy and explainability."""


@audit_command.command()
@click.option(
    "--dataset", type=click.Choice(["utkface", "fairface", "celeba", "lfwa", "csv"]), required=True
)
@click.option(
    "--data", type=EXISTING, required=True, help="The data set's folder or zip, or its label file."
)
@click.option(
    "--out", type=NEW, required=True, help="The run's folder; a killed run resumes there."
)
@click.option("--target", default="gender", help="The attribute to predict.")
@click.option(
    "--sensitive", help="The attribute that defines the groups.  [default: race; age for CelebA]"
)
@click.option("--multi-valued", is_flag=True, help="Do not reduce race and age to two values.")
@click.option("--model", default="resnet50.a1_in1k", help="A timm model.")
@click.option("--pretrained/--no-pretrained", default=True)
@click.option("--size", type=SIZE, default=224, help="Input size in pixels.")
@click.option("--batch-size", type=click.IntRange(min=4), default=64)
@click.option("--lr", type=Number(0, 1, min_open=True), default=5e-4)
@click.option(
    "--patience", type=POSITIVE, default=10, help="Epochs without a better validation loss."
)
@click.option("--epochs", type=POSITIVE, default=100, help="At most.")
@seed_option
@device_option
@precision_option
@json_option
def train(data: Path, out: Path, device: str, precision: str, as_json: bool, **recipe: Any) -> None:
    """Train a classifier to audit."""
    from fairverify_baseline.runtime.devices import Device

    from .targets import training

    report = training.train(training.Recipe(**recipe), data, out, Device.pick(device, precision))
    text = (
        f"Test accuracy {report['test_accuracy']:.4f}, after {len(report['history'])} "
        f"epochs.\nNext: fairverify audit run {out}"
    )
    emit(report, text, as_json)


limits_option = click.option(
    "--limits", type=click.Choice(["theoretical", "practical"]), default="theoretical"
)
config_option = click.option(
    "--config", type=FILE, help="YAML or JSON with limits, weights and budgets."
)
examples_option = click.option(
    "--examples/--no-examples", default=True, help="Show faces in the report."
)


_audit_options = option_group(
    click.option(
        "--out",
        type=NEW,
        help="The audit's folder; a killed audit resumes there.  [default: audit or "
        "audit-quick, in the run's]",
    ),
    click.option("--runs", type=POSITIVE, help="[default: 5, or 1 with --quick]"),
    click.option("--quick", is_flag=True, help="Fewer images and smaller attacks."),
    click.option(
        "--skip", multiple=True, help="A metric or a dimension to leave out. May be repeated."
    ),
    click.option("--name", help="What to call the model in reports."),
    limits_option,
    config_option,
    examples_option,
    seed_option,
    device_option,
    json_option,
)


def _finish(
    audit: Callable[..., dict[str, Any]],
    run: Path,
    out: Path | None,
    as_json: bool,
    options: dict[str, Any],
) -> None:
    from .report.tables import audit_text

    out = out or run / ("audit-quick" if options["quick"] else "audit")
    found = audit(out, **options | {"name": options["name"] or run.resolve().name})
    emit(
        found,
        f"{audit_text([found])}\nWrote report.html, scores.json and scores.csv in {out}.",
        as_json,
    )


@audit_command.command()
@click.argument("run", type=FOLDER)
@click.option("--data", type=FOLDER, help="The images' folder, if they have moved since training.")
@_audit_options
def run(run: Path, data: Path | None, out: Path | None, as_json: bool, **options: Any) -> None:
    """Audit the classifier that `audit train` left in RUN."""
    from .api import audit_classifier
    from .targets.classifier import Classifier
    from .targets.training import open_run

    dataset, _ = open_run(run, data)
    _finish(partial(audit_classifier, Classifier.load(run), dataset), run, out, as_json, options)


@audit_command.command()
@click.argument("model", type=EXISTING)
@click.option(
    "--kit", type=FOLDER, required=True, help="The kit, with images, that MODEL was trained on."
)
@_audit_options
def verifier(model: Path, kit: Path, out: Path | None, as_json: bool, **options: Any) -> None:
    """Audit MODEL, a baseline run or checkpoint, as a classifier of pairs."""
    from fairverify_baseline.networks.model import Embedder

    from .api import audit_verifier

    network = Embedder.load(model)
    audit = partial(audit_verifier, network, kit, size=network.size, zoom=network.zoom)
    _finish(audit, model if model.is_dir() else model.parent, out, as_json, options)


@audit_command.command()
@click.argument("audits", type=EXISTING, nargs=-1, required=True)
@limits_option
@config_option
@click.option("--report", type=NEW, help="Also write an HTML report.")
@click.option("--csv", type=NEW, help="Also write a CSV.")
@examples_option
@force_option
@json_option
def aggregate(
    audits: tuple[Path, ...],
    limits: str,
    config: Path | None,
    report: Path | None,
    csv: Path | None,
    examples: bool,
    force: bool,
    as_json: bool,
) -> None:
    """Score stored AUDITS again, side by side, without running a model."""
    from fairverify.kit.outputs import check_free, write_text

    from .report.page import audit_page
    from .report.tables import audit_text, write_audit_csv
    from .scoring import results

    for path in filter(None, (report, csv)):
        check_free(path, force)
    found = results.aggregate(audits, limits=limits, config=config)
    if csv:
        write_audit_csv(found["audits"], csv, force)
    if report:
        sheets = [
            results.results_file(path).with_name(results.EXAMPLES) if examples else None
            for path in audits
        ]
        write_text(report, audit_page(found, sheets), force=force)
    emit(found, audit_text(found["audits"]), as_json)
