"""`fairverify bundle`, `rehearse` and `submit`."""

import os
import re
from pathlib import Path

import click

from fairverify import FairverifyError
from fairverify.cli.common import (
    EXISTING,
    FILE,
    FOLDER,
    NEW,
    POSITIVE,
    Number,
    emit,
    force_option,
    json_option,
    warn,
)
from fairverify.io.documents import read_json
from fairverify.io.terminal import note, text_table
from fairverify.metrics.shapes import SCORES
from fairverify.report.formats import TITLES, number
from fairverify.scoring.job import RECEIVED

from ..hosting.results import Upload


@click.command("bundle")
@click.argument("kit", type=FOLDER)
@click.option("--out", type=NEW, required=True, help="The zip to write.")
@click.option("--platform", type=click.Choice(["codabench", "codalab"]), default="codabench")
@click.option(
    "--average-rank", is_flag=True, help="Order the board by mean rank (Codabench 1.29 or newer)."
)
@click.option(
    "--allow-leaks", is_flag=True, help="Bundle a reference that fails `fairverify check`."
)
@force_option
@json_option
def bundle_command(
    kit: Path,
    out: Path,
    platform: str,
    average_rank: bool,
    allow_leaks: bool,
    force: bool,
    as_json: bool,
) -> None:
    """Check KIT and write the zip that creates the competition."""
    from ..hosting.bundling import write_bundle

    report = write_bundle(
        kit, out, platform, average_rank=average_rank, allow_leaks=allow_leaks, force=force
    )
    labels = " and ".join(report.labels) or "no phase"
    text = f"It holds the labels of {labels}. Upload it to {platform}, and to nowhere else."
    emit(report, f"Wrote {out} ({report.bytes:,} bytes). {text}", as_json)


@click.command("rehearse")
@click.argument("bundle", type=FILE)
@click.argument("submission", type=EXISTING)
@click.option("--phase", help="A phase's name, or its first letters.  [default: the first]")
@click.option("--python", help="The interpreter that stands for the image's.  [default: this one]")
@json_option
def rehearse_command(
    bundle: Path, submission: Path, phase: str | None, python: str | None, as_json: bool
) -> None:
    """Score SUBMISSION with BUNDLE's own program. That runs its code: use a bundle you trust."""
    from ..hosting.rehearsal import rehearse

    report = rehearse(bundle, submission, phase, python)
    row = text_table(["Phase", *report.row], [[report.phase, *report.row.values()]])
    emit(report, f"{RECEIVED}\n\n{row}" if report.blind else row, as_json)


@click.command("submit")
@click.argument("submission", type=EXISTING)
@click.option("--server", required=True, help="Such as https://www.codabench.org.")
@click.option(
    "--competition", type=POSITIVE, required=True, help="The number in the competition's address."
)
@click.option(
    "--template", type=EXISTING, help="The phase's template, to check the entry before uploading."
)
@click.option("--phase", help="Submit only if this is the open phase.")
@click.option("--username", help="Ask for this user's password, where CODABENCH_TOKEN is not set.")
@click.option("--secret-key", envvar="CODABENCH_SECRET_KEY", help="A private competition's key.")
@click.option("--answers", type=FILE, help="JSON with the answers to the competition's fact sheet.")
@click.option("--wait", type=Number(min=0), default=1800, help="Seconds to wait for the scores.")
@click.option("--again", is_flag=True, help="Submit even if your last submission is this same one.")
@json_option
def submit_command(
    submission: Path,
    server: str,
    competition: int,
    template: Path | None,
    phase: str | None,
    username: str | None,
    secret_key: str | None,
    answers: Path | None,
    wait: float,
    again: bool,
    as_json: bool,
) -> None:
    """Check SUBMISSION, upload it to Codabench, and print its scores.

    The token comes from CODABENCH_TOKEN, or from a prompt.
    """
    from ..hosting import submitting
    from ..hosting.codabench import Codabench

    site = Codabench(server)
    content, warnings = submitting.upload_for(submission, template)
    warn(warnings)
    sheet = read_json(answers) if answers else {}
    token = os.environ.get("CODABENCH_TOKEN", "")
    try:
        if not token and username:
            login = {
                "username": username,
                "password": click.prompt("Password", hide_input=True, err=True),
            }
            token = site.call("POST", "api-token-auth/", json=login)["token"]
        site.token = (token or click.prompt("Codabench token", hide_input=True, err=True)).strip()
        if not re.fullmatch(r"[!-~]+", site.token):
            raise FairverifyError("The token has spaces or odd characters. Give the token alone.")
        details = site.call(
            "GET", f"competitions/{competition}/", params={"secret_key": secret_key}
        )
        chosen = submitting.open_phase(details, phase)
        sheet = submitting.checked_answers(details, sheet, answers)
        if template:
            submitting.check_template(template, chosen)
        identifier, resumed = submitting.send(site, chosen, content, sheet, again)
        if resumed:
            note(f"This is already your submission {identifier}, so nothing was sent.")
        state = submitting.wait_for(site, identifier, wait)
        position = None if state.blind else submitting.board_position(site, chosen, identifier)
        report = Upload(state, chosen["name"], resumed, position)
    except (KeyError, TypeError, AttributeError):
        raise FairverifyError(
            "The server's answer is not what Codabench sends. Check --server."
        ) from None
    if state.blind:
        text = f"Submission {identifier}: {RECEIVED}"
    elif state.scores.accuracy is None:
        text = f"Submission {identifier} is in." + (
            " The organizers will run it later." if state.held else ""
        )
    else:
        text = text_table(
            [f"Submission {identifier}", "Score"],
            ([TITLES[key], number(state.scores[key], 10)] for key in SCORES),
        )
        text += f"\n\nRow {report.position} of the leaderboard." if report.position else ""
    emit(report, text, as_json)
