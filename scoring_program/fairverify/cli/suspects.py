"""The command that looks for wrong labels."""

from pathlib import Path
from typing import Any

import click

from ..errors import FairverifyError
from ..io.outputs import check_outputs
from ..io.terminal import note
from ..labels.corrections import write_corrections
from ..labels.sections import ContactSheet
from ..labels.suspects import suspects
from .common import reference_option, unused_if
from .kinds import EXISTING, FOLDER, NEW, POSITIVE
from .output import force_option, json_option, present


@click.command("suspects")
@click.argument("submissions", type=EXISTING, nargs=-1, required=True)
@reference_option
@click.option("--top", type=POSITIVE, default=20, help="The most rows to list of each kind.")
@click.option("--images", type=FOLDER, help="Folder with the photos. Writes a contact sheet.")
@click.option(
    "--report", type=NEW, help="Where the contact sheet goes.", show_default="suspects.html"
)
@click.option("--corrections", type=NEW, help="Start a CSV for `fairverify amend` here.")
@force_option
@json_option
def suspects_command(
    images: Path | None, report: Path | None, corrections: Path | None, force: bool, **options: Any
) -> None:
    """List the labels that SUBMISSIONS cast most doubt on. Several good systems are best."""
    if report and not images:
        raise FairverifyError("The contact sheet shows photos. Add --images FOLDER.")
    unused_if(not (images or corrections), "--force", "without --images or --corrections")
    sheet = report or Path("suspects.html")
    check_outputs([sheet if images else None, corrections], force=force)
    contacts = ContactSheet(suspects(**options))
    if images:
        contacts.with_photos(images).write_report(sheet, force=force)
    if corrections:
        write_corrections(corrections, contacts.corrections(), force)
    present(contacts)
    if images:
        note(f"\nWrote {sheet}. It shows labels, so keep it from participants.")
