"""`fairverify score` and `fairverify demo`."""

from itertools import count
from pathlib import Path
from typing import Any

import click

from ..io.paths import Kit
from ..io.terminal import note
from ..metrics.shapes import SCORES
from ..scoring.local.api import score
from .common import reference_option, seed_option, take, unused_if
from .gates import hold_target, require_option
from .kinds import EXISTING, RATE, Number
from .output import Output, force_option, json_option, paper_option, report_option

fmr_option = click.option(
    "--fmr",
    type=RATE,
    help="The target FMR: of each group for the recommended threshold, and overall for the "
    "threshold at which groups are compared.",
)
_PLAIN_KEYS = (*SCORES, "pairs", "folds")


def _score(submission: Path, output: Output, subtitle: str, **options: Any) -> None:
    is_gated = any(wanted.key.partition(".")[0] not in _PLAIN_KEYS for wanted in output.require)
    details = bool(output.details or output.report or output.paper or is_gated)
    result = score(submission, details=details, **options)
    is_plain = "intervals" not in result.to_dict()
    unused_if(is_plain, "--intervals", "where the reference lacks the people or the groups")
    unused_if(is_plain, "--seed", "without the noise floors of --intervals")
    if output.report:
        result.write_report(output.report, subtitle=subtitle, force=output.force)
    if output.paper:
        result.write_paper(output.paper, name=submission.stem)
    output.show(result)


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
def score_command(submission: Path, **options: Any) -> None:
    """Score SUBMISSION for accuracy and bias.

    It is a predictions.csv or an embeddings.npz: bare, in a folder or in a zip. --fmr,
    --threshold, --report and --paper give the finding too, on one screen.
    """
    output = take(Output, options)
    hold_target(options, output.require)
    _score(submission, output, submission.name, **options)


@click.command("demo")
@report_option
@force_option
@json_option
def demo_command(report: Path | None, force: bool) -> None:
    """Score a simulated entry in a simulated challenge, and write fairverify-demo.html."""
    about = "Simulated data: no real people, and a bias planted against the group 'female, dark'."
    note(about + "\n")
    names = (Path(f"fairverify-demo{f'-{n}' if n > 1 else ''}.html") for n in count(1))
    report = report or next(name for name in names if force or not name.exists())
    kit, output = Kit.demo(), Output(report=report, force=force)
    _score(kit.sample_submission, output, about, reference=kit.reference("dev"))
