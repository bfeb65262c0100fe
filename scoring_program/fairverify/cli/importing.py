"""`fairverify import`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from ..importing.folder import import_folder
from ..importing.layouts import LAYOUTS, agedb
from ..importing.lfw import import_lfw
from ..importing.source import ListOptions
from ..importing.trials import import_list
from ..importing.vectors import import_vectors
from ..io.protocol import Protocol
from ..labels.table import Labelling
from .common import (
    columns_option,
    option_group,
    out_option,
    person_option,
    table_options,
    take,
    unused_if,
)
from .kinds import EXISTING, FILE, FOLDER
from .output import force_option, json_option, present

_out_option = out_option("The new folder to write.")


def _some_columns(most: int) -> Callable[..., tuple[str, ...]]:
    def parse(ctx: click.Context, param: click.Parameter, text: str | None) -> tuple[str, ...]:
        names = tuple(name.strip() for name in text.split(",")) if text else ()
        if names and not (2 <= len(names) <= most and all(names)):
            raise click.BadParameter(f"give 2{f' to {most}' * (most > 2)} columns, with commas.")
        return names

    return parse


_label_options = option_group(
    table_options,
    columns_option("--legitimate", "Columns to adjust for, with commas or repeated."),
    columns_option("--protected", "The groups' columns, with commas. age:35:65 makes bands."),
)


@click.group("import")
def import_command() -> None:
    """Convert a published data set into fairverify's formats."""


@import_command.command()
@click.argument("source", type=FOLDER)
@_out_option
@click.option(
    "--race",
    type=click.Choice(["binary", "all"]),
    default="binary",
    help="White and non-White, or all four LFWA+ labels.",
)
@json_option
def lfw(source: Path, out: Path, race: str) -> None:
    """Annotations from LFW.

    SOURCE holds the photos (a folder or lfw*.zip), male_names.txt, female_names.txt and
    lfw_att_73.mat.
    """
    present(import_lfw(source, out, race == "binary"))


@import_command.command()
@click.argument("source", type=FOLDER)
@click.option("--labels", type=FILE, multiple=True, help="Tables of people or of images.")
@person_option
@click.option(
    "--format",
    type=click.Choice(["folders", agedb.NAME]),
    help=f"A folder for each person, or names like {agedb.FORM}.  [default: from the names]",
)
@_label_options
@_out_option
@json_option
def folder(source: Path, format: str | None, out: Path, **options: Any) -> None:
    """Annotations from SOURCE, which has a folder of images for each person.

    With no --labels, the folders above each person's are the attributes, as in group/person/image.
    """
    by, given, depth = map(options.pop, ("protected", "legitimate", "person_depth"))
    table, *more = options.pop("labels") or [None]
    if table and not by:
        raise click.UsageError("Say which columns define the groups, with --protected.")
    labelling = Labelling(table, by, given, depth=depth, more=more, flag="--protected", **options)
    present(import_folder(source, labelling, format, out))


@import_command.command()
@click.argument("source", type=EXISTING, nargs=-1, required=True)
@click.option("--ids", type=FILE, help="The images or people, in the order of the vectors.")
@click.option(
    "--key", help="The ids' column or array, in --ids or SOURCE.  [default: the one that fits]"
)
@click.option("--vector", help="The vector's column or array, or FIRST:LAST, or ARRAY:FIRST:LAST.")
@out_option("The .npz to write.")
@force_option
@json_option
def embeddings(source: tuple[Path, ...], ids: Path | None, **options: Any) -> None:
    """An embeddings.npz from vectors that were saved in another way.

    SOURCE is a .npy, .npz, .parquet, .h5, .safetensors or .pt, a table, lines of a path and
    numbers, or a folder with a .npy for each image. Several are joined, tables by their titles.
    """
    present(import_vectors(source, ids, **options))


_list_options = option_group(
    click.argument("source", type=EXISTING, nargs=-1, required=True),
    click.option(
        "--format",
        type=click.Choice(list(LAYOUTS), case_sensitive=False),
        metavar="NAME",
        help=f"The layout: {', '.join(LAYOUTS)}.  [default: the one that the list shows]",
    ),
    click.option("--label-column", help="SOURCE's column of labels."),
    click.option("--subjects", type=FILE, help="A row for each person, with the attributes."),
    _label_options,
    click.option("--labels", type=FILE, help="A second list with the labels, as Kaldi's trials."),
    click.option(
        "--people", callback=_some_columns(2), help="SOURCE's two columns of people, with a comma."
    ),
    click.option(
        "--samples",
        type=FILE,
        help="Each sample's person: Kaldi's utt2spk, or columns TEMPLATE_ID and SUBJECT_ID.",
    ),
    click.option("--templates", type=FILE, help="Rows of image, template and media, as IJB's."),
    click.option(
        "--pooling",
        type=click.Choice(["unit", "raw"]),
        default="unit",
        help="Average a template's vectors at length 1, or at their own, as papers on IJB do.",
    ),
    click.option(
        "--failed",
        type=click.Choice(["reject", "drop"]),
        help="Count failed comparisons as rejections, or leave them out. With either, a blank "
        "score is a failure too.  [default: reject]",
    ),
    click.option(
        "--images", type=FOLDER, help="The photos. Pairs that lack one are counted and left out."
    ),
    _out_option,
    json_option,
)
_COLUMNS = "by name or by position from 1. A+B joins two.  [default: from a known layout]"


def _import(source: tuple[Path, ...], out: Path, **given: Any) -> None:
    protocol = take(Protocol, given)
    options = ListOptions(**given)
    if options.label_column and options.label != options.label_column:
        raise click.UsageError("--columns names the label already. Leave out --label-column.")
    unused_if(not options.templates, "--pooling", "without --templates")
    present(import_list(source, options, protocol, out))


@import_command.command()
@click.option(
    "--columns",
    callback=_some_columns(4),
    help=f"The two samples, the score and perhaps the label, {_COLUMNS}",
)
@columns_option(
    "--score", "Columns of scores, with commas or repeated. Those of --scores, if that has several."
)
@click.option(
    "--scores", type=FILE, multiple=True, help="Scores in SOURCE's order: a .npy, or a row each."
)
@click.option(
    "--distances/--similarities",
    default=None,
    help="Whether lower means more alike.  [default: from a known layout, or similarities]",
)
@_list_options
def trials(**options: Any) -> None:
    """A reference and predictions from scored lists of pairs, or a folder of them.

    A layout is taken only where the list shows it. Otherwise give --format or --columns.
    """
    _import(scored=True, **options)


@import_command.command()
@click.option(
    "--columns",
    callback=_some_columns(3),
    help=f"The two samples and perhaps the label, {_COLUMNS}",
)
@_list_options
def pairs(**options: Any) -> None:
    """A reference from lists of pairs with no scores, to score embeddings against.

    A layout is taken only where the list shows it. Otherwise give --format or --columns.
    """
    _import(**options)
