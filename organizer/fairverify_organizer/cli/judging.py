"""`fairverify rank`."""

from pathlib import Path

import click

from fairverify import Reference
from fairverify.cli.common import (
    EXISTING,
    FILE,
    FOLDER,
    NEW,
    emit,
    force_option,
    json_option,
    seed_option,
)
from fairverify.inputs.baseline import Baseline
from fairverify.kit.outputs import check_free, write_text

from ..leaderboard.judging import rank
from ..leaderboard.output import ranking_page, ranking_text, write_ranking_csv


@click.command("rank")
@click.argument("source", type=EXISTING)
@click.option("--reference", type=FOLDER, help="The phase's reference, to score submissions.")
@click.option("--baseline", type=FILE, help="[default: the reference's baseline.json]")
@click.option(
    "--ties",
    type=click.Choice(["dense", "average"]),
    default="dense",
    help="Ranks 1, 2, 2, 3 as in 2020, or 1, 2.5, 2.5, 4 as on Codabench.",
)
@click.option("--phase", help="Which phase to take from an export that has several.")
@click.option(
    "--verifications",
    type=EXISTING,
    multiple=True,
    help="A record from `verify`, or a folder of them. May be repeated.",
)
@click.option(
    "--fact-sheets", type=FOLDER, help="A folder with a file named after each team that sent one."
)
@click.option("--csv", type=NEW, help="Also write the ranking as CSV.")
@click.option("--report", type=NEW, help="Also write it as an HTML page.")
@seed_option
@force_option
@json_option
def rank_command(
    source: Path,
    reference: Path | None,
    baseline: Path | None,
    ties: str,
    phase: str | None,
    verifications: tuple[Path, ...],
    fact_sheets: Path | None,
    csv: Path | None,
    report: Path | None,
    seed: int,
    force: bool,
    as_json: bool,
) -> None:
    """Rank the teams in SOURCE.

    SOURCE is a folder of submissions (TEAM.zip, or TEAM/ with numbered zips), a platform's
    export, or a CSV of team,accuracy,bias_positive,bias_negative[,submitted_at].
    """
    for path in filter(None, (csv, report)):
        check_free(path, force)
    found = rank(
        source,
        reference=Reference.load(reference) if reference else None,
        baseline=Baseline.load(baseline) if baseline else None,
        ties=ties,
        phase=phase,
        verifications=verifications,
        fact_sheets=fact_sheets,
        seed=seed,
    )
    if csv:
        write_ranking_csv(found, csv, force)
    if report:
        write_text(report, ranking_page(found), force=force)
    emit(found, ranking_text(found), as_json)
