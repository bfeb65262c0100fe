"""The participant's commands, which need no labels: validate and pack."""

from pathlib import Path

import click

from ..api import pack
from ..errors import count
from ..inputs.submission import read_predictions
from ..inputs.template import Template
from .common import EXISTING, FILE, NEW, emit, force_option, json_option

template_option = click.option("--template", type=FILE, required=True, help="The phase's template.")


@click.command("validate")
@click.argument("submission", type=EXISTING)
@template_option
@json_option
def validate_command(submission: Path, template: Path, as_json: bool) -> None:
    """Check SUBMISSION (a zip, a folder, a CSV or an .npz) as the platform will."""
    predictions = read_predictions(submission, Template.load(template))
    pairs = len(predictions.scores)
    report = {"valid": True, "pairs": pairs, "warnings": predictions.warnings}
    emit(report, f"{submission} is valid: {count(pairs, 'pair')}, each with a score.", as_json)


@click.command("pack")
@click.argument("predictions", type=EXISTING)
@template_option
@click.option("--out", type=NEW, required=True, help="The zip to write.")
@force_option
@json_option
def pack_command(predictions: Path, template: Path, out: Path, force: bool, as_json: bool) -> None:
    """Check PREDICTIONS and write a clean zip, with every score unchanged."""
    pairs = pack(predictions, template, out, force=force)
    emit({"out": str(out), "pairs": pairs}, f"Wrote {out}: {count(pairs, 'pair')}.", as_json)
