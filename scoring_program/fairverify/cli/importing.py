"""`fairverify import`."""

import shlex
from pathlib import Path
from typing import Any

import click

from ..datasets.folder import import_folder
from ..datasets.layouts import Hints
from ..datasets.lfw import import_lfw
from ..datasets.trials import Sources, import_list
from ..inputs.protocol import Protocol
from ..kit.terminal import text_table
from ..results.datasets import Census, ImportedList, ImportedPhotos
from .common import (
    EXISTING,
    FILE,
    FOLDER,
    NEW,
    POSITIVE,
    column_names,
    emit,
    json_option,
    option_group,
)

out_option = click.option("--out", type=NEW, required=True, help="The new folder to write.")


def _two(ctx: click.Context, param: click.Parameter, text: str | None) -> tuple[str, ...]:
    names = column_names(ctx, param, (text or "",))
    if len(names) not in (0, 2):
        raise click.BadParameter("give two columns, with a comma.")
    return names


_depth_option = click.option(
    "--person-depth",
    type=POSITIVE,
    help="Which part of a path is the person: 2 in group/person/image.",
)
_label_options = option_group(
    click.option("--key", help="The table's column of ids.  [default: its first]"),
    click.option(
        "--legitimate",
        multiple=True,
        callback=column_names,
        help="Columns to adjust for, with commas or repeated.",
    ),
    click.option(
        "--protected",
        multiple=True,
        callback=column_names,
        help="Columns that define the groups, with commas or repeated.",
    ),
)


def _groups(census: Census) -> str:
    return text_table(["Group", "People"], census.people_by_group.items())


def _show_photos(found: ImportedPhotos, as_json: bool) -> None:
    step = ["evaluate", "embeddings.npz", "--images", found.image_folder]
    step += ["--labels", found.annotations, "--by", ",".join(found.protected)]
    step += ["--given", ",".join(found.legitimate)] if found.legitimate else []
    build = ["build", found.annotations, "--images", found.image_folder, "--out", "kit"]
    text = (
        f"Imported {found.census.images:,} samples of {found.census.people:,} people.\n\n"
        f"{_groups(found.census)}\n\n"
        f"Next: fairverify {shlex.join(step)}\n"
        "In place of embeddings.npz, give your own vectors or models, one or several.\n"
        f"Or, for a challenge: fairverify {shlex.join(build)}"
    )
    emit(found, text, as_json)


def _show_list(found: ImportedList, as_json: bool) -> None:
    entries = list(found.systems.values()) if found.systems else ["embeddings.npz"]
    step = ["score" if len(entries) == 1 else "compare", *entries, "--reference", found.reference]
    step += ["--details"] if len(entries) == 1 else []  # the scores alone give no finding
    folds = f" in {found.folds} folds" if found.folds else ""
    text = f"Imported {found.pairs:,} pairs{folds}. Layout: {found.layout}."
    if "people" not in found.unknown:
        text += f" {found.census.people:,} people, from {found.people_from}."
    if not found.unknown:
        text += f"\n\n{_groups(found.census)}"
    emit(found, f"{text}\n\nNext: fairverify {shlex.join(step)}", as_json)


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
    _show_photos(import_lfw(source, out, race == "binary"), as_json)


@import_command.command()
@click.argument("source", type=FOLDER)
@click.option("--labels", type=FILE, help="A row for each person or each image.")
@click.option(
    "--per", type=click.Choice(["person", "image"]), help="Which it is, if the ids could be either."
)
@_depth_option
@_label_options
@out_option
@json_option
def folder(
    source: Path,
    labels: Path | None,
    per: str | None,
    person_depth: int | None,
    protected: tuple[str, ...],
    legitimate: tuple[str, ...],
    key: str | None,
    out: Path,
    as_json: bool,
) -> None:
    """Annotations from SOURCE, which has a folder of images for each person.

    With no --labels, the folders above each person's are the attributes, as in group/person/image.
    """
    if labels and not protected:
        raise click.UsageError("Say which columns define the groups, with --protected.")
    protocol = Protocol(protected or ("group",), legitimate)
    _show_photos(import_folder(source, labels, key, per, person_depth, protocol, out), as_json)


_list_options = option_group(
    click.argument("source", type=EXISTING, nargs=-1, required=True),
    click.option("--subjects", type=FILE, help="A row for each person, with the attributes."),
    _label_options,
    click.option("--labels", type=FILE, help="A second list with the labels, as Kaldi's trials."),
    click.option("--people", callback=_two, help="SOURCE's two columns of people, with a comma."),
    _depth_option,
    click.option(
        "--samples",
        type=FILE,
        help="Each sample's person: Kaldi's utt2spk, or columns TEMPLATE_ID and SUBJECT_ID.",
    ),
    click.option("--templates", type=FILE, help="Rows of image, template and media, as IJB's."),
    click.option(
        "--images", type=FOLDER, help="The photos. Pairs that lack one are counted and left out."
    ),
    out_option,
    json_option,
)
_COLUMNS = "by name or by position from 1. A+B joins two.  [default: from a known layout]"


def _columns(text: str | None, sizes: tuple[int, int]) -> list[str]:
    names = [name.strip() for name in text.split(",")] if text else []
    if names and (len(names) not in sizes or not all(names)):
        raise click.BadParameter(
            f"give {sizes[0]} or {sizes[1]}, with commas.", param_hint="--columns"
        )
    return names


def _import(
    hints: Hints,
    scored: bool,
    *,
    source: tuple[Path, ...],
    protected: tuple[str, ...],
    legitimate: tuple[str, ...],
    out: Path,
    as_json: bool,
    **others: Any,
) -> None:
    sources = Sources(source, hints, **others)
    _show_list(import_list(sources, Protocol(protected, legitimate), out, scored), as_json)


@import_command.command()
@click.option("--columns", help=f"The two samples, the score and perhaps the label, {_COLUMNS}")
@click.option(
    "--score",
    multiple=True,
    callback=column_names,
    help="Columns of scores, with commas or repeated.",
)
@click.option(
    "--scores", type=FILE, multiple=True, help="Scores in SOURCE's order: a .npy, or one to a line."
)
@click.option(
    "--distances/--similarities",
    default=None,
    help="Whether lower means more alike.  [default: from a known layout, or similarities]",
)
@_list_options
def trials(
    columns: str | None,
    score: tuple[str, ...],
    distances: bool | None,
    people: tuple[str, ...],
    **options: Any,
) -> None:
    """A reference and predictions from scored lists of pairs, or a folder of them.

    It knows the layouts of BFW, RFW, IJB, bob, bt4vt, Kaldi, SpeechBrain, pyeer and deepface.
    """
    names = _columns(columns, (3, 4))
    named = (*names[2:3], *score)
    label = names[3] if len(names) == 4 else None
    _import(Hints(tuple(names[:2]), label, named or None, people, distances), True, **options)


@import_command.command()
@click.option("--columns", help=f"The two samples and perhaps the label, {_COLUMNS}")
@_list_options
def pairs(columns: str | None, people: tuple[str, ...], **options: Any) -> None:
    """A reference from lists of pairs with no scores, to score embeddings against.

    It knows the layouts of LFW, RFW, BFW, IJB, VoxCeleb and Kaldi.
    """
    names = _columns(columns, (2, 3))
    label = names[2] if len(names) == 3 else None
    _import(Hints(tuple(names[:2]), label, (), people), False, **options)
