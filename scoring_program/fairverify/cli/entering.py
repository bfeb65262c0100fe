"""The participant's commands, which need no labels: validate and pack."""

from pathlib import Path

import click

from ..errors import count
from ..io.template import Template
from ..scoring.local.api import check, pack
from .common import EXISTING, NEW, force_option, json_option, show

template_option = click.option(
    "--template",
    type=EXISTING,
    required=True,
    help="The phase's template or, for embeddings, its folder of images.",
)


def _sizes(template: Template) -> dict[str, int]:
    return {"pairs": 0 if template.images_only else len(template), "images": len(template.ids)}


def _contents(template: Template) -> str:
    if template.images_only:
        return f"{count(len(template), 'image')}, each with a vector"
    return f"{count(len(template), 'pair')}, each with a score"


@click.command("validate")
@click.argument("submission", type=EXISTING)
@template_option
@json_option
def validate_command(submission: Path, template: Path, as_json: bool) -> None:
    """Check SUBMISSION (a zip, a folder, a CSV or an .npz) as the platform will."""
    wanted = Template.load(template)
    report = {"valid": True, **_sizes(wanted), "warnings": check(submission, wanted).warnings}
    show(report, f"{submission} is valid: {_contents(wanted)}.", as_json)


@click.command("pack")
@click.argument("predictions", type=EXISTING)
@template_option
@click.option("--out", type=NEW, required=True, help="The zip to write.")
@force_option
@json_option
def pack_command(predictions: Path, template: Path, out: Path, force: bool, as_json: bool) -> None:
    """Check PREDICTIONS and write a clean zip, with every score unchanged."""
    wanted = Template.load(template)
    pack(predictions, wanted, out, force=force)
    show({"out": str(out), **_sizes(wanted)}, f"Wrote {out}: {_contents(wanted)}.", as_json)
