"""The commands that score against a reference."""

from itertools import count
from pathlib import Path

import click

from ..api import compare
from ..inputs.reference import Reference
from ..inputs.submission import read_predictions
from ..kit.outputs import check_free, write_text
from ..kit.paths import Kit
from ..kit.terminal import note
from ..report.pages import full_report
from ..report.text import summarize, summarize_comparison
from ..statistics.evaluation import evaluate, with_details, with_intervals
from .common import (
    EXISTING,
    NEW,
    Number,
    emit,
    force_option,
    json_option,
    reference_option,
    seed_option,
)

report_option = click.option("--report", type=NEW, help="Write a self-contained HTML report here.")


@click.command("score")
@click.argument("submission", type=EXISTING)
@reference_option
@click.option(
    "--intervals", is_flag=True, help="Add the finding, 95% intervals, p-values and noise floors."
)
@click.option(
    "--details", is_flag=True, help="Add those, error rates, and where the bias comes from."
)
@click.option(
    "--fmr",
    type=Number(0, 1, min_open=True, max_open=True),
    help="Overall FMR that sets the groups' shared threshold. Implies --details.",
)
@report_option
@seed_option
@force_option
@json_option
def score_command(
    submission: Path,
    reference: Path,
    intervals: bool,
    details: bool,
    fmr: float | None,
    report: Path | None,
    seed: int,
    force: bool,
    as_json: bool,
    subtitle: str = "",
) -> None:
    """Score SUBMISSION (a zip, a folder or a CSV) for accuracy and bias."""
    if report:
        check_free(report, force)
    truth = Reference.load(reference)
    evaluation = evaluate(read_predictions(submission, truth.template), truth)
    if details or fmr or report:
        evaluation = with_details(evaluation, seed, fmr)
    elif intervals:
        evaluation = with_intervals(evaluation, seed)
    emit(evaluation.facts, summarize(evaluation.facts), as_json)
    if report:
        write_text(report, full_report(evaluation, subtitle or submission.name), force=force)
        note(f"\nWrote {report}")


@click.command("compare")
@click.argument("a", type=EXISTING)
@click.argument("b", type=EXISTING)
@reference_option
@json_option
def compare_command(a: Path, b: Path, reference: Path, as_json: bool) -> None:
    """Tell whether submissions A and B differ by more than chance."""
    found = compare(a, b, reference)
    text = f"A: {a}\nB: {b}\n\n{summarize_comparison(found)}"
    emit(found, text, as_json)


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
        as_json=as_json,
        subtitle=about,
    )
