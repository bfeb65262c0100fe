"""`fairverify verify` and `fairverify run`."""

import os
from dataclasses import replace
from itertools import count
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
    json_option,
    option_group,
    reference_option,
    warn,
)
from fairverify.encoding import to_json
from fairverify.io.paths import Kit

from ..verification.agreement import Tolerances
from ..verification.summary import describe
from ..verification.supervision import Limits
from ..verification.verifying import Confinement, Request, verify

SHARE = Number(0, 1)


limit_options = option_group(
    click.option(
        "--timeout",
        type=Number(0, min_open=True),
        default=14_400,
        help="Seconds for each step.",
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
    click.option(
        "--pair-tolerance",
        type=SHARE,
        default=Tolerances.pair,
        help="How far a pair's score may move, as a share of the scores' interquartile range or "
        "in percentile rank.",
    ),
    click.option(
        "--agreement", type=SHARE, default=Tolerances.share, help="Share of pairs that must agree."
    ),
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
    kit = Kit(reference.resolve().parent.parent)
    images, annotations = images or kit.photos / "train", annotations or kit.training_annotations
    if not (images.exists() and annotations.exists()):
        raise click.UsageError("--retrain needs --train-images and --train-annotations.")
    return images, annotations


def confinement(
    timeout: float,
    memory: int,
    processes: int,
    output_size: int,
    gpu: bool,
    install_env: tuple[str, ...],
    no_sandbox: bool,
) -> Confinement:
    """From `limit_options`."""
    if os.name != "posix":
        raise click.UsageError("This needs Linux or macOS. On Windows, run it under WSL 2.")
    variables = {name: os.environ[name] for name in install_env if name in os.environ}
    unset = (name for name in install_env if name not in variables)
    warn(f"{name} is not set, so pip will not get it." for name in unset)
    limits = Limits(timeout, memory, processes, output_size)
    return Confinement(limits, gpu, not no_sandbox, variables)


def _carry_out(
    submission: Path | None,
    out: Path,
    allowed: Tolerances,
    *,
    entry: Path,
    reference: Path,
    images: Path,
    team: str | None,
    pair_tolerance: float,
    agreement: float,
    no_probe: bool,
    retrain: bool,
    train_images: Path | None,
    train_annotations: Path | None,
    as_json: bool,
    **limits: Any,
) -> None:
    request = Request(
        entry=entry,
        submission=submission,
        reference=reference,
        images=images,
        out=out,
        team=team,
        confinement=confinement(**limits),
        tolerances=replace(allowed, pair=pair_tolerance, share=agreement),
        training=_training(reference, train_images, train_annotations) if retrain else None,
        probe=not no_probe,
    )
    record = verify(request)
    text = f"{describe(record)}\n\nThe record and the logs are in {out}."
    emit(to_json(record) | {"out": out}, text, as_json)
    click.get_current_context().exit(int(record.judgement.verdict != "reproduced"))


@click.command("verify")
@click.option("--submission", type=EXISTING, required=True, help="What the team submitted.")
@click.option(
    "--out", type=NEW, help="The new folder for the record and logs.  [default: verification-ENTRY]"
)
@click.option(
    "--accuracy-tolerance",
    type=SHARE,
    default=Tolerances.accuracy,
    help="How far the re-run's accuracy may be from the submission's.",
)
@click.option(
    "--bias-tolerance", type=SHARE, default=Tolerances.bias, help="The same, for each bias score."
)
@_running_options
def verify_command(
    submission: Path,
    out: Path | None,
    accuracy_tolerance: float,
    bias_tolerance: float,
    **options: Any,
) -> None:
    """Re-run ENTRY, a folder or zip with an entry.yaml. Exits with 1 unless it is reproduced."""
    stem = f"verification-{options['entry'].resolve().stem}"
    names = (Path(f"{stem}-{n}" if n > 1 else stem) for n in count(1))
    out = out or next(name for name in names if not os.path.lexists(name))
    _carry_out(submission, out, Tolerances(accuracy_tolerance, bias_tolerance), **options)


@click.command("run")
@click.option(
    "--out",
    type=NEW,
    required=True,
    help="The new folder for the submission, the record and the logs. Name it after the team.",
)
@_running_options
def run_command(out: Path, **options: Any) -> None:
    """Run ENTRY in a sandbox on images that its team has never seen, and keep its submission.

    Exits with 1 if it writes none. For the folder RUNS that holds each team's --out, rank with
    `fairverify rank RUNS --verifications RUNS`.
    """
    _carry_out(None, out, Tolerances(), **options)
