"""`fairverify split`."""

from typing import Any

import click

from ..importing.split import split_annotations
from ..metrics.sampling import USUAL_PAIRS
from .common import out_option, seed_option, unused_if
from .kinds import FILE, PAIRS, Number
from .output import json_option, present


@click.command("split")
@click.argument("source", metavar="ANNOTATIONS", type=FILE)
@out_option("The new folder for the reference.")
@click.option(
    "--share",
    type=Number(0, 1, min_open=True),
    default=0.2,
    help="The share of people to hold out. Use 1 for a model that has seen none.",
)
@click.option(
    "--folds",
    type=click.IntRange(2, 100),
    help="Hold out everyone in turn, in OUT/fold-1 and so on.",
)
@click.option("--pairs", type=PAIRS, default=USUAL_PAIRS, help="At most.")
@seed_option
@json_option
def split_command(**options: Any) -> None:
    """Make a reference from some of the people in ANNOTATIONS, with their ids unchanged.

    The other people go into its train_annotations.csv.
    """
    unused_if(options["folds"], "--share", "with --folds, which sets the share")
    present(split_annotations(**options))
