"""`fairverify verify` and `fairverify run`."""

import os
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import Any

import click

from fairverify.cli.common import option_group, out_option, reference_option, take, unused_if
from fairverify.cli.kinds import EXISTING, FILE, FOLDER, NEW, POSITIVE, Number
from fairverify.cli.output import json_option, present
from fairverify.errors import Notice, warn
from fairverify.io.paths import Kit

from ..verification.agreement import Tolerances
from ..verification.inputs import PhaseInputs
from ..verification.supervision import Limits
from ..verification.verifying import Confinement, Request, verify


def _tolerance(flag: str, field: str, help: str) -> Callable[[Any], Any]:
    default = getattr(Tolerances, field)
    return click.option(flag, field, type=Number(0, 1), default=default, help=help)


limit_options = option_group(
    click.option(
        "--timeout", type=Number(0, min_open=True), default=14_400, help="Seconds for each step."
    ),
    click.option(
        "--memory", type=POSITIVE, default=16_000, help="Megabytes, for all its processes together."
    ),
    click.option("--processes", type=POSITIVE, default=1024, help="Processes and threads."),
    click.option(
        "--output-size", type=POSITIVE, default=10_000, help="Megabytes that a step may write."
    ),
    click.option("--gpu", is_flag=True, help="Pass the GPUs through."),
    click.option(
        "--install-env",
        multiple=True,
        help="A variable of yours that pip may see, such as HTTPS_PROXY. May be repeated.",
    ),
    click.option("--no-sandbox", is_flag=True, help="Run the code unconfined. The record says so."),
)
_running_options = option_group(
    click.argument("entry", type=EXISTING),
    reference_option,
    click.option("--images", type=FOLDER, required=True, help="The phase's images."),
    click.option("--team", help="Make the record count for this team only."),
    _tolerance(
        "--pair-tolerance",
        "pair",
        "How far a pair's score may move, as a share of the scores' interquartile range or in "
        "percentile rank.",
    ),
    _tolerance("--agreement", "share", "Share of pairs that must agree."),
    click.option(
        "--no-probe",
        is_flag=True,
        help="Do not test whether a pair's score depends on other pairs or images.",
    ),
    click.option("--retrain", is_flag=True, help="Run the entry's train command first."),
    click.option("--train-images", type=FOLDER, help="[default: the kit's]"),
    click.option("--train-annotations", type=FILE, help="[default: the kit's]"),
    limit_options,
    json_option,
)


def _training(reference: Path, images: Path | None, annotations: Path | None) -> tuple[Path, Path]:
    kit = Kit.around(reference) or Kit(reference.resolve().parent.parent)
    images, annotations = images or kit.photos_of("train"), annotations or kit.training_annotations
    if not (images.exists() and annotations.exists()):
        raise click.UsageError("--retrain needs --train-images and --train-annotations.")
    return images, annotations


def take_confinement(options: dict[str, Any]) -> Confinement:
    """As `take`, for `limit_options`."""
    if os.name != "posix":
        raise click.UsageError("This needs Linux or macOS. On Windows, run it under WSL 2.")
    names = options.pop("install_env")
    variables = {name: os.environ[name] for name in names if name in os.environ}
    unset = (name for name in names if name not in variables)
    warn(Notice("variable-unset", f"{name} is not set, so pip will not get it.") for name in unset)
    limits = Limits(*map(options.pop, ("timeout", "memory", "processes", "output_size")))
    return Confinement(limits, options.pop("gpu"), not options.pop("no_sandbox"), variables)


def _carry_out(
    reference: Path, images: Path, retrain: bool, no_probe: bool, **options: Any
) -> None:
    confinement, tolerances = take_confinement(options), take(Tolerances, options)
    files = options.pop("train_images"), options.pop("train_annotations")
    unused_if(not retrain, "--train-images --train-annotations", "without --retrain")
    request = Request(
        phase=PhaseInputs(reference, images),
        confinement=confinement,
        tolerances=tolerances,
        training=_training(reference, *files) if retrain else None,
        probe=not no_probe,
        **options,
    )
    present(record := verify(request))
    click.get_current_context().exit(int(record.judgement.verdict != "reproduced"))


@click.command("verify")
@click.option("--submission", type=EXISTING, required=True, help="What the team submitted.")
@click.option(
    "--out", type=NEW, help="The new folder for the record and logs.  [default: verification-ENTRY]"
)
@_tolerance(
    "--accuracy-tolerance",
    "accuracy",
    "How far the re-run's accuracy may be from the submission's.",
)
@_tolerance("--bias-tolerance", "bias", "The same, for each bias score.")
@_running_options
def verify_command(entry: Path, out: Path | None, **options: Any) -> None:
    """Re-run ENTRY, a folder or zip with an entry.yaml. Exits with 1 unless it is reproduced."""
    stem = f"verification-{entry.resolve().stem}"
    names = (Path(f"{stem}-{n}" if n > 1 else stem) for n in count(1))
    out = out or next(name for name in names if not os.path.lexists(name))
    _carry_out(entry=entry, out=out, **options)


@click.command("run")
@out_option("The new folder for the submission, the record and the logs. Name it after the team.")
@_running_options
def run_command(**options: Any) -> None:
    """Run ENTRY in a sandbox on images that its team has never seen, and keep its submission.

    Exits with 1 if it writes none. For the folder RUNS that holds each team's --out, rank with
    `fairverify rank RUNS --verifications RUNS`.
    """
    unused_if(options["no_probe"], "--pair-tolerance --agreement", "in a run with --no-probe")
    _carry_out(**options)
