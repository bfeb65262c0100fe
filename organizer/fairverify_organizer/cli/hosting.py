"""`fairverify bundle`, `rehearse` and `submit`."""

import os
from functools import partial
from typing import Any

import click

from fairverify.cli.common import out_option, unused_if
from fairverify.cli.kinds import EXISTING, FILE, FOLDER, POSITIVE, Number
from fairverify.cli.output import force_option, json_option, present

from ..hosting.rehearsal import rehearse


@click.command("bundle")
@click.argument("kit", type=FOLDER)
@out_option("The zip to write.")
@click.option("--platform", type=click.Choice(["codabench", "codalab"]), default="codabench")
@click.option(
    "--average-rank", is_flag=True, help="Order the board by mean rank (Codabench 1.29 or newer)."
)
@click.option(
    "--allow-leaks", is_flag=True, help="Bundle a reference that fails `fairverify check`."
)
@force_option
@json_option
def bundle_command(**options: Any) -> None:
    """Check KIT and write the zip that creates the competition."""
    from ..hosting.bundling import write_bundle  # pydantic is slow to import

    present(write_bundle(**options))


@click.command("rehearse")
@click.argument("bundle", type=FILE)
@click.argument("submission", type=EXISTING)
@click.option("--phase", help="A phase's name, or its first letters.  [default: the first]")
@click.option("--python", help="The interpreter that stands for the image's.  [default: this one]")
@json_option
def rehearse_command(**options: Any) -> None:
    """Score SUBMISSION with BUNDLE's own program. That runs its code: use a bundle you trust."""
    present(rehearse(**options))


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
def submit_command(server: str, username: str | None, **options: Any) -> None:
    """Check SUBMISSION, upload it to Codabench, and print its scores.

    The token comes from CODABENCH_TOKEN, or from a prompt.
    """
    from ..hosting.codabench import Codabench  # requests is slow to import
    from ..hosting.submitting import submit

    ask = partial(click.prompt, hide_input=True, err=True)
    site, token = Codabench(server), os.environ.get("CODABENCH_TOKEN", "")
    unused_if(token, "--username", "while CODABENCH_TOKEN is set")
    present(submit(site, partial(site.log_in, token, username, ask), **options))
