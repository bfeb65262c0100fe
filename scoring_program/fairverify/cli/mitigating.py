"""`fairverify mitigate`."""

from pathlib import Path
from typing import Any

import click

from ..mitigation.api import mitigate
from ..mitigation.fitting import PARTS
from .common import out_option, seed_option, take, unused_if
from .kinds import FILE, NEW
from .output import Output, details_option, force_option, json_option, report_option


@click.command("mitigate")
@click.argument("npz", type=FILE)
@click.option("--train", type=FILE, help="The same model's embeddings of the training images.")
@click.option("--annotations", type=FILE, help="The training images' people and attributes.")
@out_option("The corrected .npz, or a .zip to upload.")
@click.option("--save", type=NEW, help="Also keep the correction, as an .npz for --correction.")
@click.option("--correction", type=FILE, help="Apply a saved correction, instead of fitting one.")
@click.option("--methods", default=",".join(PARTS), help="The parts that may be chosen.")
@details_option
@report_option
@seed_option
@force_option
@json_option
def mitigate_command(npz: Path, out: Path, save: Path | None, **options: Any) -> None:
    """Lower the bias of the embeddings in NPZ, with a correction learnt from training images.

    Each image is corrected alone. Nothing about the evaluation's pairs or labels is read. To
    make --annotations from photos and a table of people, and hold some out for a test:

    \b
      fairverify import folder photos --labels people.csv --protected COLUMNS --out labels
      fairverify split labels/annotations.csv --share 0.5 --out held-out

    Then give held-out/train_annotations.csv.
    """
    fitting = "--train --annotations --save --methods --seed --details --report"
    unused_if(options["correction"], fitting, "with --correction, which is fitted already")
    output = take(Output, options, files=[out, save])
    output.present(mitigate(npz, out=out, save=save, force=output.force, **options))
