"""`fairverify rank` and `fairverify final`."""

import tempfile
from pathlib import Path
from typing import Any

import click

from fairverify.cli.common import out_option, seed_option, take, unused_if
from fairverify.cli.kinds import EXISTING, FILE, FOLDER, NEW, RATE
from fairverify.cli.output import Output, force_option, json_option, paper_option, present
from fairverify.io.paths import Kit
from fairverify.io.rules import CHOICES

from ..leaderboard.final import Final
from ..leaderboard.judging import rank
from .verifying import limit_options, take_confinement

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
    type=RATE,
    help="The FMR that --rule worst-group holds every group to.  [default: the kit's, or the "
    "strictest that every group can show]",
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
def rank_command(csv: Path | None, **options: Any) -> None:
    """Rank the teams in SOURCE.

    SOURCE is a folder of submissions (TEAM.zip, or TEAM/ with numbered zips), a platform's
    export, or a CSV of team,accuracy,bias_positive,bias_negative[,submitted_at].
    """
    output = take(Output, options, files=[csv])
    ranking = rank(**options)
    unused_if(not ranking.terms.fmr, "--fmr", "without --rule worst-group")
    unused_if(ranking.terms.fmr, "--ties", "under the worst-group rule")
    unused_if(not ranking.people, "--seed", "with no people to resample, as in a table of scores")
    if csv:
        ranking.write_csv(csv, output.force)
    output.present(ranking)


@click.command("final")
@click.argument("kit", type=FOLDER)
@click.argument("entries", type=FOLDER)
@out_option("The folder for the results. A stopped final resumes.")
@click.option("--baseline", type=EXISTING, help="An entry.  [default: the kit's trained baseline]")
@click.option(
    "--uploads", type=EXISTING, help="The test submissions, which each entry must then reproduce."
)
@_fact_sheets_option
@_decisions_option
@limit_options
@json_option
def final_command(kit: Path, **options: Any) -> None:
    """Run the finalists' code on KIT's reserve, and rank it.

    ENTRIES holds a folder or a zip for each team, named after it, with an embed command.
    """
    confinement = take_confinement(options)
    with tempfile.TemporaryDirectory(prefix="fairverify-") as scratch:
        ranking = Final(Kit(kit), confinement=confinement, **options).hold(Path(scratch))
    present(ranking)
    click.get_current_context().exit(2 if ranking.undecided else 0)
