"""`fairverify split`."""

from pathlib import Path

import click

from ..importing.split import split_annotations
from ..metrics.sampling import USUAL_PAIRS
from .common import FILE, NEW, Number, json_option, present, seed_option


@click.command("split")
@click.argument("annotations", type=FILE)
@click.option("--out", type=NEW, required=True, help="The new folder for the reference.")
@click.option(
    "--share",
    type=Number(0, 1, min_open=True),
    help="The share of people to hold out. Use 1 for a model that has seen none.  [default: 0.2]",
)
@click.option(
    "--folds",
    type=click.IntRange(2, 100),
    help="Hold out everyone in turn, in OUT/fold-1 and so on.",
)
@click.option("--pairs", type=click.IntRange(4, 20_000_000), default=USUAL_PAIRS, help="At most.")
@seed_option
@json_option
def split_command(
    annotations: Path,
    out: Path,
    share: float | None,
    folds: int | None,
    pairs: int,
    seed: int,
    as_json: bool,
) -> None:
    """Make a reference from some of the people in ANNOTATIONS, with their ids unchanged.

    The other people go into its train_annotations.csv.
    """
    if folds and share:
        raise click.UsageError("--folds sets the share. Give one of the two.")
    split = split_annotations(annotations, out, folds, share or 0.2, pairs, seed)
    present(split, as_json, warns=True)
