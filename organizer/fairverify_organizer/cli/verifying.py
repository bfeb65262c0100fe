"""`fairverify verify`."""

import os
from itertools import count
from pathlib import Path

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
    reference_option,
)
from fairverify.kit.paths import Kit

from ..verification.agreement import Tolerances
from ..verification.supervision import Limits
from ..verification.verifying import Request, describe, verify

SHARE = Number(0, 1)


@click.command("verify")
@click.argument("entry", type=EXISTING)
@click.option("--submission", type=EXISTING, required=True, help="What the team submitted.")
@reference_option
@click.option("--images", type=FOLDER, required=True, help="The phase's images.")
@click.option(
    "--out", type=NEW, help="The new folder for the record and logs.  [default: verification-ENTRY]"
)
@click.option("--team", help="Make the record count for this team only.")
@click.option(
    "--timeout",
    type=Number(0, min_open=True),
    default=14_400,
    help="Seconds for each step.",
)
@click.option(
    "--memory", type=POSITIVE, default=16_000, help="Megabytes, for all its processes together."
)
@click.option("--processes", type=POSITIVE, default=1024, help="Processes and threads.")
@click.option(
    "--output-size", type=POSITIVE, default=10_000, help="Megabytes that a step may write."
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
@click.option(
    "--pair-tolerance",
    type=SHARE,
    default=Tolerances.pair,
    help="How far a pair's score may move, as a share of the scores' interquartile range or "
    "in percentile rank.",
)
@click.option(
    "--agreement", type=SHARE, default=Tolerances.share, help="Share of pairs that must agree."
)
@click.option(
    "--probe", is_flag=True, help="Test whether a pair's score depends on the other images."
)
@click.option("--retrain", is_flag=True, help="Run the entry's train command first.")
@click.option("--train-images", type=FOLDER, help="[default: the kit's]")
@click.option("--train-annotations", type=FILE, help="[default: the kit's]")
@click.option("--gpu", is_flag=True, help="Pass the GPUs through.")
@click.option(
    "--install-env",
    multiple=True,
    help="A variable of yours that pip may see, such as HTTPS_PROXY. May be repeated.",
)
@click.option("--no-sandbox", is_flag=True, help="Run the code unconfined. The record says so.")
@json_option
@click.pass_context
def verify_command(
    ctx: click.Context,
    entry: Path,
    submission: Path,
    reference: Path,
    images: Path,
    out: Path | None,
    team: str | None,
    timeout: float,
    memory: int,
    processes: int,
    output_size: int,
    accuracy_tolerance: float,
    bias_tolerance: float,
    pair_tolerance: float,
    agreement: float,
    probe: bool,
    retrain: bool,
    train_images: Path | None,
    train_annotations: Path | None,
    gpu: bool,
    install_env: tuple[str, ...],
    no_sandbox: bool,
    as_json: bool,
) -> None:
    """Re-run ENTRY, a folder or zip with an entry.yaml. Exits with 1 unless it is reproduced."""
    if os.name != "posix":
        raise click.UsageError("verify needs Linux or macOS. On Windows, run it under WSL 2.")
    training = None
    if retrain:
        kit = Kit(reference.resolve().parent.parent)
        training = (
            train_images or kit.photos / "train",
            train_annotations or kit.training_annotations,
        )
        if not all(path.exists() for path in training):
            raise click.UsageError("--retrain needs --train-images and --train-annotations.")
    names = (
        Path(f"verification-{entry.resolve().stem}{f'-{n}' if n > 1 else ''}") for n in count(1)
    )
    out = out or next(name for name in names if not name.exists())
    record = verify(
        Request(
            entry,
            submission,
            reference,
            images,
            out,
            team,
            Limits(timeout, memory, processes, output_size),
            Tolerances(accuracy_tolerance, bias_tolerance, pair_tolerance, agreement),
            training,
            probe,
            gpu,
            not no_sandbox,
            {name: os.environ[name] for name in install_env if name in os.environ},
        )
    )
    emit(
        record | {"out": str(out)},
        f"{describe(record)}\n\nThe record and the logs are in {out}.",
        as_json,
    )
    ctx.exit(int(record["verdict"] != "reproduced"))
