"""The table of corrections that `suspects` starts and `amend` applies."""

from pathlib import Path

from ..io.outputs import spreadsheet_text, write_csv
from .suspects import Suspects

ACTIONS = ("withdraw", "move", "merge", "set")
COLUMNS = ("ACTION", "TEMPLATE_ID", "SUBJECT_ID", "ATTRIBUTE", "VALUE", "REASON")


def start_corrections(path: Path, suspects: Suspects, force: bool) -> None:
    """Every ACTION is blank, so nothing changes until a person has judged the case."""
    rows: list[tuple[str, ...]] = [
        (row.id, "", "", f"May not be {row.person}. If it is not, write withdraw or move.")
        for row in suspects.images
    ]
    rows += [("", *row.people, "May be one person. If so, write merge.") for row in suspects.people]
    rows += [
        (row.ids[1], "", "", f"May be a copy of {row.ids[0]}. If so, write withdraw.")
        for row in suspects.duplicates
    ]
    cells = (
        map(spreadsheet_text, ("", image, person, "", value, why))
        for image, person, value, why in rows
    )
    write_csv(path, COLUMNS, cells, force=force)
