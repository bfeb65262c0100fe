"""`fairverify import`."""

import shlex
from pathlib import Path
from typing import Any

import click

from fairverify.cli.common import FILE, FOLDER, NEW, emit, json_option, option_group
from fairverify.inputs.protocol import Protocol
from fairverify.kit.terminal import text_table

from ..importing.folder import import_folder
from ..importing.lfw import import_lfw
from ..importing.trials import import_trials

out_option = click.option("--out", type=NEW, required=True, help="The new folder to write.")


def _names(ctx: click.Context, param: click.Parameter, given: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(name.strip() for text in given for name in text.split(",") if name.strip())


_label_options = option_group(
    click.option("--key", help="The table's column of ids.  [default: its first]"),
    click.option(
        "--legitimate",
        multiple=True,
        callback=_names,
        help="Columns to adjust for, with commas or repeated.",
    ),
    click.option(
        "--protected",
        multiple=True,
        required=True,
        callback=_names,
        help="Columns that define the groups, with commas or repeated.",
    ),
)


def _show(report: dict[str, Any], as_json: bool) -> None:
    if "reference" in report:
        step = ["score", report["predictions"], "--reference", report["reference"]]
    else:
        step = ["build", report["annotations"], "--images", report["image_folder"], "--out", "kit"]
    groups = text_table(["Group", "People"], report["people_by_group"].items())
    text = f"Imported {report['images']:,} samples of {report['people']:,} people.\n\n{groups}"
    emit(report, f"{text}\n\nNext: fairverify {shlex.join(step)}", as_json)


@click.group("import")
def import_command() -> None:
    """Convert a published data set into fairverify's formats."""


@import_command.command()
@click.argument("source", type=FOLDER)
@out_option
@click.option(
    "--race",
    type=click.Choice(["binary", "all"]),
    default="binary",
    help="White and non-White, or all four LFWA+ labels.",
)
@json_option
def lfw(source: Path, out: Path, race: str, as_json: bool) -> None:
    """Annotations from LFW.

    SOURCE holds the photos (a folder or lfw*.zip), male_names.txt, female_names.txt and
    lfw_att_73.mat.
    """
    _show(import_lfw(source, out, race == "binary"), as_json)


@import_command.command()
@click.argument("source", type=FOLDER)
@click.option("--labels", type=FILE, required=True, help="A row for each person or each image.")
@click.option(
    "--per", type=click.Choice(["person", "image"]), help="Which it is, if the ids could be either."
)
@_label_options
@out_option
@json_option
def folder(
    source: Path,
    labels: Path,
    per: str | None,
    protected: tuple[str, ...],
    legitimate: tuple[str, ...],
    key: str | None,
    out: Path,
    as_json: bool,
) -> None:
    """Annotations from SOURCE, which has a folder of images for each person."""
    _show(import_folder(source, labels, key, per, Protocol(protected, legitimate), out), as_json)


@import_command.command()
@click.argument("source", type=FILE)
@click.option("--subjects", type=FILE, required=True, help="A row for each subject.")
@click.option(
    "--columns",
    help="SOURCE's two samples, score and optional label.  [default: ref_file,com_file,sc,lab]",
)
@_label_options
@out_option
@json_option
def trials(
    source: Path,
    subjects: Path,
    columns: str | None,
    protected: tuple[str, ...],
    legitimate: tuple[str, ...],
    key: str | None,
    out: Path,
    as_json: bool,
) -> None:
    """A reference and predictions from SOURCE, a scored trial list.

    Each sample's name starts with its subject's id and a slash.
    """
    names = columns.split(",") if columns else None
    if names and len(names) not in (3, 4):
        raise click.BadParameter("give three or four names, with commas.", param_hint="--columns")
    _show(
        import_trials(source, subjects, names, key, Protocol(protected, legitimate), out), as_json
    )
