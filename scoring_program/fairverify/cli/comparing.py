"""`fairverify compare`. It is apart from `score`, which starts sooner without its imports."""

from pathlib import Path
from typing import Any

import click

from ..evaluation.comparing import compare_all
from .common import reference_option, take
from .gates import hold_target, require_option
from .kinds import EXISTING
from .output import Output, details_option, force_option, json_option, paper_option, report_option
from .scoring import fmr_option


@click.command("compare")
@click.argument("a", type=EXISTING)
@click.argument("b", type=EXISTING)
@click.argument("more", type=EXISTING, nargs=-1)
@reference_option
@click.option(
    "--name", multiple=True, help="A name for each system, in order.  [default: its file's]"
)
@fmr_option
@details_option
@require_option("'worst_fnmr<0.05' or 'systems.ours.accuracy>0.99'")
@report_option
@paper_option
@force_option
@json_option
def compare_command(
    a: Path, b: Path, more: tuple[Path, ...], name: tuple[str, ...], **options: Any
) -> None:
    """Choose among submissions, and tell which differ by more than chance."""
    paths = (a, b, *more)
    if name and not len(name) == len(set(name)) == len(paths):
        raise click.BadParameter(f"give {len(paths)} different names.", param_hint="--name")
    output = take(Output, options)
    hold_target(options, output.require)
    output.present(compare_all(dict(zip(name, paths, strict=True)) if name else paths, **options))
