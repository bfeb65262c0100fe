"""`fairverify evaluate`."""

from pathlib import Path
from typing import Any

import click

from ..evaluation.api import evaluate_files
from ..evaluation.entrants import METRICS
from ..io.outputs import check_outputs
from .common import (
    FILE,
    FOLDER,
    RATE,
    Number,
    column_names,
    details_option,
    force_option,
    json_option,
    paper_option,
    present,
    report_option,
    seed_option,
)
from .gates import Requirement, require_option
from .labelling import person_option, table_options
from .model_options import embedding_options


@click.command("evaluate")
@click.argument("systems", metavar="SYSTEM...", nargs=-1, required=True)
@click.option("--images", type=FOLDER, help="The photos: for a model to embed, and for the report.")
@click.option("--labels", type=FILE, help="A table with a row for each person or each image.")
@click.option(
    "--by",
    multiple=True,
    required=True,
    callback=column_names,
    help="The columns that define the groups, with commas. With no --labels, names for the "
    "folders above each person's.",
)
@table_options
@person_option
@click.option(
    "--given",
    multiple=True,
    callback=column_names,
    help="Columns of conditions, such as age or pose, to adjust the bias scores for.",
)
@click.option(
    "--fmr",
    type=RATE,
    multiple=True,
    help="A false match rate to measure at. May be repeated; the first decides.  [default: 0.001, "
    "and each tenth of it that the pairs can show]",
)
@click.option("--threshold", type=Number(), help="Measure at this cosine or distance, as deployed.")
@click.option("--metric", type=click.Choice(METRICS), default="cosine")
@click.option("--device", type=click.Choice(["auto", "cpu", "cuda"]), default="auto")
@details_option
@require_option("'worst_fnmr<0.05' or 'points.deployed.groups.*.fmr<0.002'")
@report_option
@click.option("--no-photos", is_flag=True, help="Keep faces out of the report.")
@paper_option
@embedding_options
@seed_option
@force_option
@json_option
def evaluate_command(
    systems: tuple[str, ...],
    details: bool,
    require: tuple[Requirement, ...],
    report: Path | None,
    no_photos: bool,
    paper: Path | None,
    force: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Measure each SYSTEM's errors by group, on every pair of images, and choose among them.

    A SYSTEM is an embeddings .npz, or a model as `embed` takes it. --detector and the options
    after it are for models.
    """
    check_outputs([report], [paper], force)
    shows_photos = bool(report) and not no_photos
    evaluation = evaluate_files(systems, shows_photos=shows_photos, outputs=[report], **options)
    present(evaluation, as_json, details, report=report, paper=paper, force=force, require=require)
