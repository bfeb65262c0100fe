"""Which teams have handed in a fact sheet."""

import re
from pathlib import Path

from fairverify.errors import Notice
from fairverify.io.paths import Kit
from fairverify.io.text import loose_spelling, tidy
from fairverify.io.zips import is_litter

from .teams import Contender

_TITLE = re.compile(r"[ _-]*fact.?sheet[ _-]*", re.I)


def is_submission_name(path: Path) -> bool:
    """A zip or a table that only mentions a fact sheet is more likely a submission."""
    return path.suffix.lower() in (".zip", ".csv", ".npz") and not _TITLE.fullmatch(path.stem)


def is_sheet_name(path: Path) -> bool:
    return bool(_TITLE.search(path.stem)) and not is_submission_name(path)


def _is_filled(path: Path) -> bool:
    blank = Kit.demo().fact_sheet.read_bytes().split()
    return any(
        file.is_file() and not is_litter(file.name) and file.read_bytes().split() not in ([], blank)
        for file in (path, *path.rglob("*"))
    )


def has_sheet(folder: Path) -> bool:
    """For a team's own folder of submissions."""
    return any(is_sheet_name(path) and _is_filled(path) for path in folder.glob("*"))


def credit_sheets(entries: list[Contender], folder: Path) -> list[Notice]:
    """Mark the teams that a file in `folder` is named after, and warn of the other files."""
    warnings: list[Notice] = []
    for path in sorted(folder.iterdir()):
        if is_litter(path.name):
            continue
        names = set(map(tidy, (path.name, path.stem, _TITLE.sub("", path.stem))))
        owners = [entry for entry in entries if entry.team in names] or [
            entry for entry in entries if loose_spelling(entry.team) in map(loose_spelling, names)
        ]
        if len(owners) != 1:
            text = f"{path} is not named after one team, and was ignored."
            warnings.append(Notice("fact-sheet-unmatched", text))
        elif not _is_filled(path):
            warnings.append(Notice("fact-sheet-blank", f"{path} is not filled in."))
        else:
            owners[0].fact_sheet = True
    return warnings
