"""`fairverify build`, `check` and `amend`."""

import re
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import click

from fairverify.cli.common import out_option, take, unused_if
from fairverify.cli.kinds import EXISTING, FILE, FOLDER, PAIRS, RATE, Number
from fairverify.cli.output import Output, json_option, present
from fairverify.io.paths import BASELINE, Kit
from fairverify.io.protocol import Protocol
from fairverify.io.rules import CHOICES, WORST_GROUP, PhaseRules

from ..amending.amending import amend
from ..building.checking import check_reference
from ..building.kit import KitSettings, build_kit


def _shares(ctx: click.Context, param: click.Parameter, text: str) -> tuple[float, ...]:
    if re.fullmatch(r"\d+(\.\d+)?([/,:]\d+(\.\d+)?){2}", text):
        shares = tuple(map(float, re.split("[/,:]", text)))
        _, dev, test = shares
        if dev and test:
            return shares
    raise click.BadParameter("give the shares of train, dev and test, such as 70/10/20.")


@click.command("build")
@click.argument("annotations", type=FILE)
@out_option("The new folder for the kit.")
@click.option("--pairs", type=PAIRS, default=1_000_000, help="Pairs per phase, at most.")
@click.option(
    "--images", type=FOLDER, help="Folder of <TEMPLATE_ID>.jpg, to copy under the new ids."
)
@click.option(
    "--protocol", type=FILE, help="[default: protocol.json beside ANNOTATIONS, or the 2020 columns]"
)
@click.option(
    "--split",
    default="70/10/20",
    callback=_shares,
    help="Shares of people for train, dev and test.",
)
@click.option(
    "--reserve",
    type=Number(0, 1),
    help="Share of all people to keep for the final, out of train's, such as 0.2; or 0 for no "
    "final.  [default: the test's share, and at most half of train's]",
)
@click.option(
    "--keep-sizes", is_flag=True, help="Leave each photo its size, though sizes can reveal labels."
)
@click.option(
    "--allow-levelling",
    is_flag=True,
    help="Leave out of the terms the condition that keeps levelling down from winning.",
)
@click.option(
    "--seed",
    type=click.IntRange(min=0),
    help="Repeat a build. Keep it secret: anyone who also has the annotations can use it to "
    "work out the labels.  [default: a new random one]",
)
@click.option(
    "--title", default="Fair Face Verification Challenge", help="The competition's title."
)
@click.option(
    "--start",
    type=click.DateTime(["%Y-%m-%d"]),
    help="First day of the development phase.  [default: today]",
)
@click.option(
    "--submit",
    type=click.Choice(CHOICES["submit"]),
    default="pairs",
    help="What participants upload: a score for each listed pair, or a vector for each image.",
)
@click.option(
    "--test-scores",
    "scores",
    type=click.Choice(CHOICES["scores"]),
    default="blind",
    help="blind keeps the test labels off the platform. live uploads them, and shows scores.",
)
@click.option(
    "--rule",
    type=click.Choice(CHOICES["rule"]),
    default="2020",
    help="How the terms rank entries: by the mean rank over the three scores, or by the "
    "worst-group FNMR, which does not reward levelling down.",
)
@click.option(
    "--fmr",
    type=RATE,
    help="The FMR that --rule worst-group holds every group to.  [default: the lowest of 0.001, "
    "0.01 and 0.1 that every group has pairs enough for]",
)
@json_option
def build_command(
    annotations: Path, out: Path, images: Path | None, protocol: Path | None, **options: Any
) -> None:
    """Make a kit from ANNOTATIONS, a table of TEMPLATE_ID, SUBJECT_ID and attributes."""
    levelling = "allowed" if options.pop("allow_levelling") else "barred"
    rules = take(PhaseRules, options, levelling=levelling)
    unused_if(rules.rule != WORST_GROUP, "--fmr", "without --rule worst-group")
    first_day = (options.pop("start") or datetime.now(UTC)).date()
    settings = KitSettings(start=first_day, test=rules, **options)
    unused_if(not images, "--keep-sizes", "without --images")
    columns = Protocol.load(protocol) if protocol else Protocol.beside(annotations)
    present(build_kit(annotations, columns, images, out, settings))


@click.command("check")
@click.argument("reference", type=FOLDER)
@click.option("--strata", is_flag=True, help="List every stratum's pairs by group.")
@json_option
def check_command(reference: Path, strata: bool) -> None:
    """Report a reference's coverage, label oddities and leaks. Exits with 1 on a leak."""
    check = check_reference(reference)
    Output(details=strata).show(check)
    click.get_current_context().exit(2 if check.fault else int(check.exposure.leak))


@click.command("amend")
@click.argument("kit", type=FOLDER)
@click.argument("corrections", type=FILE)
@click.option(
    "--baseline-entry",
    type=EXISTING,
    multiple=True,
    help="The baseline's submission for a phase, to score it again.  [default: those of `baseline "
    "run`]",
)
@click.option("--dry-run", is_flag=True, help="Say what would change, and change nothing.")
@json_option
def amend_command(
    kit: Path, corrections: Path, baseline_entry: tuple[Path, ...], dry_run: bool
) -> None:
    """Correct KIT's labels. Ids, splits and templates stay, and so does the earlier state.

    CORRECTIONS is a CSV of ACTION,TEMPLATE_ID,SUBJECT_ID,ATTRIBUTE,VALUE,REASON, which `suspects
    --corrections` can start. An ACTION is withdraw, move, merge, set or keep.
    """
    has_bar = any((Kit(kit).reference(name) / BASELINE).exists() for name in Kit(kit).scored_splits)
    unused_if(not has_bar, "--baseline-entry", f"in a kit with no {BASELINE}")
    present(amend(Kit(kit), corrections, baseline_entry, dry_run))
