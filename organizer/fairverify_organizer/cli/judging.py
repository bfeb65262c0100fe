"""`fairverify rank` and `fairverify final`."""

import tempfile
from pathlib import Path
from typing import Any

import click

from fairverify.cli.common import (
    EXISTING,
    FILE,
    FOLDER,
    NEW,
    Number,
    emit,
    force_option,
    json_option,
    paper_option,
    seed_option,
)
from fairverify.io.baseline import Baseline
from fairverify.io.journal import settle
from fairverify.io.outputs import check_outputs, write_text
from fairverify.io.paths import Kit
from fairverify.io.rules import CHOICES

from ..leaderboard.admission import Admission, KitPhase
from ..leaderboard.decisions import read_decisions
from ..leaderboard.final import Final
from ..leaderboard.judging import rank
from ..leaderboard.output import ranking_page, ranking_text, write_ranking_csv, write_ranking_paper
from ..leaderboard.receipts import read_receipts
from ..leaderboard.times import parse_time
from .verifying import confinement, limit_options

_decisions_option = click.option(
    "--decisions", type=FILE, help="Your rulings: a CSV of team,decision,reason[,submission]."
)
_fact_sheets_option = click.option(
    "--fact-sheets", type=FOLDER, help="A folder with a file named after each team that sent one."
)


@click.command("rank")
@click.argument("source", type=EXISTING)
@click.option("--reference", type=FOLDER, help="The phase's reference, to score submissions.")
@click.option("--baseline", type=FILE, help="[default: the reference's baseline.json]")
@click.option(
    "--rule",
    "rule_name",
    type=click.Choice(CHOICES["rule"]),
    help="Order by the mean rank over the three scores, or by the worst-group FNMR.  [default: "
    "the kit's, or 2020]",
)
@click.option(
    "--fmr",
    type=Number(0, 1, min_open=True, max_open=True),
    help="The FMR that --rule worst-group holds every group to.  [default: the kit's, or 0.001]",
)
@click.option(
    "--ties",
    type=click.Choice(["dense", "average"]),
    default="dense",
    help="Ranks 1, 2, 2, 3 as in 2020, or 1, 2.5, 2.5, 4 as on Codabench.",
)
@click.option("--phase", help="The phase's name or number on the platform.  [default: the kit's]")
@click.option(
    "--submissions",
    type=FILE,
    help="Codabench's CSV of submissions: Submission ID, Owner, Created When, Status and Phase.",
)
@click.option(
    "--deadline",
    help="Such as '2027-04-30 23:59:59', in UTC; or none.  [default: the end of the kit's phase]",
)
@click.option(
    "--last-id", type=click.IntRange(min=0), help="Submissions with a higher id are late."
)
@_decisions_option
@click.option(
    "--verifications",
    type=EXISTING,
    multiple=True,
    help="A record from `verify`, or a folder of them. May be repeated.",
)
@_fact_sheets_option
@click.option("--csv", type=NEW, help="Also write the ranking as CSV.")
@click.option("--report", type=NEW, help="Also write it as an HTML page.")
@paper_option
@seed_option
@force_option
@json_option
def rank_command(
    source: Path,
    reference: Path | None,
    baseline: Path | None,
    phase: str | None,
    submissions: Path | None,
    deadline: str | None,
    last_id: int | None,
    decisions: Path | None,
    paper: Path | None,
    csv: Path | None,
    report: Path | None,
    force: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Rank the teams in SOURCE.

    SOURCE is a folder of submissions (TEAM.zip, or TEAM/ with numbered zips), a platform's
    export, or a CSV of team,accuracy,bias_positive,bias_negative[,submitted_at].
    """
    check_outputs([csv, report], [paper], force)
    settle(Kit.around(reference) if reference else None)  # before any of its files is read
    kit_phase = KitPhase.of(reference, phase) if reference else None
    end = kit_phase.end if kit_phase else None
    if deadline is not None:
        end = (
            None
            if deadline.lower() == "none"
            else parse_time(deadline, "--deadline", day_ends=True)
        )
    admission = Admission(
        end,
        last_id,
        phase,
        kit_phase,
        read_decisions(decisions) if decisions else [],
        read_receipts(submissions) if submissions else None,
    )
    bar = Baseline.load(baseline) if baseline else None
    found = rank(source, reference=reference, baseline=bar, admission=admission, **options)
    if csv:
        write_ranking_csv(found, csv, force)
    if report:
        write_text(report, ranking_page(found), force=force)
    if paper:
        write_ranking_paper(found, paper)
    emit(found, ranking_text(found), as_json)


@click.command("final")
@click.argument("kit", type=FOLDER)
@click.argument("entries", type=FOLDER)
@click.option(
    "--out", type=NEW, required=True, help="The folder for the results. A stopped final resumes."
)
@click.option("--baseline", type=EXISTING, help="An entry.  [default: the kit's trained baseline]")
@click.option(
    "--uploads", type=EXISTING, help="The test submissions, which each entry must then reproduce."
)
@_fact_sheets_option
@_decisions_option
@limit_options
@json_option
def final_command(
    kit: Path,
    entries: Path,
    out: Path,
    baseline: Path | None,
    uploads: Path | None,
    fact_sheets: Path | None,
    decisions: Path | None,
    as_json: bool,
    **limits: Any,
) -> None:
    """Run the finalists' code on KIT's reserve, and rank it.

    ENTRIES holds a folder or a zip for each team, named after it, with an embed command.
    """
    final = Final(Kit(kit), out, confinement(**limits))
    rulings = read_decisions(decisions) if decisions else []
    with tempfile.TemporaryDirectory(prefix="fairverify-") as scratch:
        ranking = final.hold(entries, baseline, uploads, fact_sheets, rulings, Path(scratch))
    emit(ranking, f"{ranking_text(ranking)}\n\nThe page is {out / 'ranking.html'}.", as_json)
    click.get_current_context().exit(2 if ranking.undecided else 0)
