"""What other files say of a list's samples: their people, their images and their photos."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from ..errors import FairverifyError, few_quoted, quote
from ..io.photos import list_photos, without_suffix
from ..io.tables import read_bytes
from .sheet import Sheet


def _plain_table(path: Path, names: Sequence[str]) -> pd.DataFrame:
    """Columns of ids, under these names or with no header."""
    sheet = Sheet(path, read_bytes(path), [names])
    columns = (
        [own for name in names if (own := sheet.titled(name))] if sheet.has_header else sheet.names
    )
    if not columns and len(sheet.names) == len(names):  # under a header in other words
        columns = sheet.names
    if len(columns) != len(names):
        raise FairverifyError(
            f"{path}: it must have a header with {', '.join(names)}, or those columns alone and no "
            f"header. {sheet.preview()}"
        )
    table = sheet.read(columns)
    ids = (table.ids(own).map(lambda word: word.replace("\\", "/")).tolist() for own in columns)
    return pd.DataFrame(dict(zip(names, ids, strict=True)), dtype=object)


def read_owners(path: Path) -> dict[str, str]:
    rows = _plain_table(path, ["TEMPLATE_ID", "SUBJECT_ID"]).drop_duplicates()
    if len(twice := rows.TEMPLATE_ID[rows.TEMPLATE_ID.duplicated()]):
        raise FairverifyError(f"{path}: {quote(twice.iloc[0])} has two people. Keep one.")
    return dict(zip(rows.TEMPLATE_ID, rows.SUBJECT_ID, strict=True))


def read_members(path: Path, templates: Sequence[str]) -> pd.DataFrame:
    members = _plain_table(path, ["IMAGE", "TEMPLATE_ID", "MEDIA"])
    if lost := sorted(set(templates) - set(members.TEMPLATE_ID)):
        raise FairverifyError(
            f"{path}: no image for the templates {few_quoted(lost)}. Give the file of image, "
            "template and media that belongs to this list."
        )
    return members[members.TEMPLATE_ID.isin(templates)]


def photo_ids(names: Sequence[str], folder: Path) -> list[str]:
    """Each name's id as `embed` will write it for this folder, or "" where there is no photo."""
    by_file: dict[str, list[str]] = {}
    for photo in dict.fromkeys(map(without_suffix, list_photos(folder))):
        by_file.setdefault(photo.rpartition("/")[2], []).append(photo)
    found = []
    for name in map(without_suffix, names):
        same = by_file.get(name.rpartition("/")[2], [])
        fits = (
            [name]
            if name in same
            else [p for p in same if p.endswith(f"/{name}") or name.endswith(f"/{p}")]
        )
        if len(fits) > 1:
            raise FairverifyError(
                f"{folder}: {' and '.join(fits[:2])} could both be {quote(name)}. Keep one."
            )
        found.append(fits[0] if fits else "")
    return found
