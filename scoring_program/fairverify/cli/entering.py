"""The participant's commands, which need no labels: validate and pack."""

from pathlib import Path

import click

from ..errors import count
from ..io.template import Template
from ..io.terminal import printable
from ..scoring.local.api import check, pack
from .common import out_option
from .kinds import EXISTING
from .output import force_option, json_option, print_json, wants_json

template_option = click.option(
    "--template",
    type=EXISTING,
    required=True,
    help="The phase's template or, for embeddings, its folder of images.",
)


def _sizes(template: Template) -> dict[str, int]:
    return {"pairs": 0 if template.images_only else len(template), "images": len(template.ids)}


def _show(figures: dict[str, object], opening: str, template: Template) -> None:
    unit, value = ("image", "vector") if template.images_only else ("pair", "score")
    if wants_json():
        print_json(figures)
    else:
        click.echo(printable(f"{opening}: {count(len(template), unit)}, each with a {value}."))


@click.command("validate")
@click.argument("submission", type=EXISTING)
@template_option
@json_option
def validate_command(submission: Path, template: Path) -> None:
    """Check SUBMISSION (a zip, a folder, a CSV or an .npz) as the platform will."""
    wanted = Template.load(template)
    warnings = check(submission, wanted).warnings
    _show({"valid": True, **_sizes(wanted), "warnings": warnings}, f"{submission} is valid", wanted)


@click.command("pack")
@click.argument("predictions", type=EXISTING)
@template_option
@out_option("The zip to write.")
@force_option
@json_option
def pack_command(predictions: Path, template: Path, out: Path, force: bool) -> None:
    """Check PREDICTIONS and write a clean zip, with every score unchanged."""
    wanted = Template.load(template)
    pack(predictions, wanted, out, force=force)
    _show({"out": str(out), **_sizes(wanted)}, f"Wrote {out}", wanted)
