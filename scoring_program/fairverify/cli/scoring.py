"""The commands that score against a reference."""

from itertools import count
from pathlib import Path

import click

from ..errors import Notice
from ..evaluation.api import compare_all
from ..io.outputs import check_outputs
from ..io.paths import Kit
from ..io.terminal import note
from ..metrics.shapes import SCORES
from ..scoring.local.api import score
from .common import (
    EXISTING,
    RATE,
    Number,
    details_option,
    force_option,
    json_option,
    paper_option,
    present,
    reference_option,
    report_option,
    seed_option,
    warn,
)
from .gates import Requirement, require_option


def _last_fmr(ctx: click.Context, param: click.Parameter, given: tuple[float, ...]) -> float | None:
    if len(set(given)) > 1:
        text = (
            f"This command takes one --fmr, and uses the last: {given[-1]:g}. --details has the "
            "rates at each power of ten, and `fairverify evaluate` takes several."
        )
        warn([Notice("several-fmr-targets", text)])
    return given[-1] if given else None


fmr_option = click.option(
    "--fmr",
    type=RATE,
    multiple=True,
    callback=_last_fmr,
    help="The overall FMR that sets the threshold at which groups are compared.",
)
_PLAIN_KEYS = (*SCORES, "pairs", "folds")


@click.command("score")
@click.argument("submission", type=EXISTING)
@reference_option
@click.option(
    "--intervals", is_flag=True, help="Add the finding, 95% intervals, p-values and noise floors."
)
@click.option(
    "--details", is_flag=True, help="Add those, error rates, and where the bias comes from."
)
@fmr_option
@click.option(
    "--threshold", type=Number(), help="Compare groups at this score instead, as deployed."
)
@require_option("'accuracy>=0.99', 'worst_fnmr<0.05' or 'rates.groups.*.fmr.rate<0.002'")
@report_option
@paper_option
@seed_option
@force_option
@json_option
def score_command(
    submission: Path,
    reference: Path,
    intervals: bool,
    details: bool,
    fmr: float | None,
    threshold: float | None,
    require: tuple[Requirement, ...],
    report: Path | None,
    paper: Path | None,
    seed: int,
    force: bool,
    as_json: bool,
    subtitle: str = "",
) -> None:
    """Score SUBMISSION for accuracy and bias.

    It is a predictions.csv or an embeddings.npz: bare, in a folder or in a zip. --fmr,
    --threshold, --report and --paper give the finding too, on one screen.
    """
    check_outputs([report], [paper], force)
    is_gated = any(wanted.key.partition(".")[0] not in _PLAIN_KEYS for wanted in require)
    result = score(
        submission,
        reference,
        intervals=intervals,
        details=details or is_gated or bool(report or paper),
        fmr=fmr,
        threshold=threshold,
        seed=seed,
    )
    if report:
        result.write_report(report, subtitle=subtitle or submission.name, force=force)
    if paper:
        result.write_paper(paper, name=submission.stem)
    present(result, as_json, details, require=require, written=[report, paper])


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
    a: Path,
    b: Path,
    more: tuple[Path, ...],
    reference: Path,
    name: tuple[str, ...],
    fmr: float | None,
    details: bool,
    require: tuple[Requirement, ...],
    report: Path | None,
    paper: Path | None,
    force: bool,
    as_json: bool,
) -> None:
    """Choose among submissions, and tell which differ by more than chance."""
    paths = (a, b, *more)
    if name and not len(name) == len(set(name)) == len(paths):
        raise click.BadParameter(f"give {len(paths)} different names.", param_hint="--name")
    check_outputs([report], [paper], force)
    systems = dict(zip(name, paths, strict=True)) if name else paths
    comparison = compare_all(systems, reference, fmr=fmr)
    present(comparison, as_json, details, report=report, paper=paper, force=force, require=require)


@click.command("demo")
@report_option
@force_option
@json_option
@click.pass_context
def demo_command(ctx: click.Context, report: Path | None, force: bool, as_json: bool) -> None:
    """Score a simulated entry in a simulated challenge, and write fairverify-demo.html."""
    about = "Simulated data: no real people, and a bias planted against the group 'female, dark'."
    note(about + "\n")
    names = (Path(f"fairverify-demo{f'-{n}' if n > 1 else ''}.html") for n in count(1))
    ctx.invoke(
        score_command,
        submission=Kit.demo().sample_submission,
        reference=Kit.demo().reference("dev"),
        report=report or next(name for name in names if force or not name.exists()),
        force=force,
        require=(),
        fmr=None,
        as_json=as_json,
        subtitle=about,
    )
