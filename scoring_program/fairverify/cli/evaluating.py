"""`fairverify evaluate`."""

from pathlib import Path
from typing import Any

import click

from ..evaluation.entrants import METRICS
from ..evaluation.from_files import evaluate_files
from ..io.outputs import check_outputs
from ..io.terminal import note
from ..labels.table import Labelling
from .common import columns_option, person_option, seed_option, table_options, take, unused_if
from .gates import reads_target, require_option
from .kinds import FILE, FOLDER, NEW, RATE, Number
from .model_options import embedding_options
from .output import Output, details_option, force_option, json_option, paper_option, report_option


@click.command("evaluate")
@click.argument("systems", metavar="SYSTEM...", nargs=-1, required=True)
@click.option("--images", type=FOLDER, help="The photos: for a model to embed, and for the report.")
@click.option("--labels", type=FILE, multiple=True, help="Tables of people or of images.")
@columns_option(
    "--by",
    "The columns that define the groups, with commas; age:35:65 makes bands. With no --labels, "
    "names for the folders above each person's.",
    required=True,
)
@table_options
@person_option
@columns_option(
    "--given", "Columns of conditions, such as age or pose, to adjust the bias scores for."
)
@click.option(
    "--fmr",
    type=RATE,
    multiple=True,
    help="A target false match rate. May be repeated; the first decides.  [default: 0.001, "
    "and each tenth of it that the pairs can show]",
)
@click.option("--threshold", type=Number(), help="Measure at this cosine or distance, as deployed.")
@click.option(
    "--against", metavar="SYSTEM", help="The old release. Test each SYSTEM for regressions from it."
)
@click.option("--metric", type=click.Choice(METRICS), default="cosine")
@click.option("--device", type=click.Choice(["auto", "cpu", "cuda"]), default="auto")
@click.option("--suspects", type=NEW, help="A new folder for the labels to check, with photos.")
@click.option("--corrections", type=FILE, help="Your rulings on labels, as --suspects starts them.")
@details_option
@require_option("'recommended.0.groups.*.fnmr<0.05' or 'regressions<1'")
@report_option
@click.option("--no-photos", is_flag=True, help="Keep faces out of the report.")
@paper_option
@embedding_options
@seed_option
@force_option
@json_option
def evaluate_command(
    person_depth: int | None, no_photos: bool, suspects: Path | None, **options: Any
) -> None:
    """Measure each SYSTEM's errors by group, on every pair of images, and choose among them.

    A SYSTEM is an embeddings .npz, or a model as `embed` takes it. --detector and the options
    after it are for models.
    """
    output, (table, *more) = take(Output, options), options.pop("labels") or [None]
    labelling = take(Labelling, options, table=table, more=more, depth=person_depth, flag="--by")
    shows_faces = output.report and options["images"]
    unused_if(not shows_faces, "--no-photos", "without --report and --images")
    shows_photos = bool(output.report) and not no_photos
    at_point = ["points", "identification", "changes", "regressions"]  # which a threshold would set
    options["is_gated"] = reads_target(output.require, *at_point * (options["threshold"] is None))
    check_outputs([output.report], [output.paper, suspects], output.force)
    evaluation = evaluate_files(labelling, output.report, shows_photos, **options)
    if suspects:
        evaluation.write_suspects(suspects)
        note(f"Wrote {suspects / 'suspects.html'} and {suspects / 'corrections.csv'}")
    output.present(evaluation)
