"""The commands that score against a reference."""

from itertools import count
from pathlib import Path

import click

from .. import api
from ..kit.outputs import check_outputs
from ..kit.paths import Kit
from ..kit.terminal import note
from ..results.common import SCORES
from .common import (
    EXISTING,
    Number,
    force_option,
    json_option,
    note_written,
    paper_option,
    reference_option,
    report_option,
    seed_option,
    show,
)
from .gates import Requirement, judge

fmr_option = click.option(
    "--fmr",
    type=Number(0, 1, min_open=True, max_open=True),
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
@click.option(
    "--require",
    multiple=True,
    help="Exit with 1 unless a figure of the JSON meets this, such as 'accuracy>=0.99' or "
    "'rates.highest_over_lowest.fmr<2'. May be repeated.",
)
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
    require: tuple[str, ...],
    report: Path | None,
    paper: Path | None,
    seed: int,
    force: bool,
    as_json: bool,
    subtitle: str = "",
) -> None:
    """Score SUBMISSION for accuracy and bias.

    It is a predictions.csv or an embeddings.npz: bare, in a folder or in a zip. --fmr,
    --threshold, --report and --paper imply --details.
    """
    requirements = [Requirement.parse(text) for text in require]
    check_outputs([report], [paper], force)
    is_gated = any(wanted.key.partition(".")[0] not in _PLAIN_KEYS for wanted in requirements)
    result = api.score(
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
    document = result.to_dict()
    if verdicts := judge(requirements, document):
        document["requirements"] = verdicts
    show(document, str(result), as_json)
    note_written(report, paper)
    for verdict in verdicts:
        note(f"{'Met' if verdict.met else 'NOT MET'}: {verdict.require}, as {verdict.reason}")
    if not all(verdict.met for verdict in verdicts):
        click.get_current_context().exit(1)


@click.command("compare")
@click.argument("a", type=EXISTING)
@click.argument("b", type=EXISTING)
@click.argument("more", type=EXISTING, nargs=-1)
@reference_option
@click.option(
    "--name", multiple=True, help="A name for each system, in order.  [default: its file's]"
)
@fmr_option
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
    report: Path | None,
    paper: Path | None,
    force: bool,
    as_json: bool,
) -> None:
    """Set submissions side by side, and tell which differ by more than chance."""
    paths = (a, b, *more)
    if name and not len(name) == len(set(name)) == len(paths):
        raise click.BadParameter(f"give {len(paths)} different names.", param_hint="--name")
    check_outputs([report], [paper], force)
    systems = dict(zip(name, paths, strict=True)) if name else paths
    found = api.compare_all(systems, reference, fmr=fmr)
    show(found.to_dict(), str(found), as_json)
    if report:
        found.write_report(report, force=force)
    if paper:
        found.write_paper(paper)
    note_written(report, paper)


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
        as_json=as_json,
        subtitle=about,
    )
