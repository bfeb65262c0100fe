"""What other files say of a list's samples: their people, their images and their photos."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from ..errors import FairverifyError, few_quoted, quote
from ..io.columns import Column
from ..io.ids import without_suffix
from ..io.local.user_table import UserTable
from ..labels.image_ids import as_path, match_images
from ..labels.photos import list_photos, photo_names
from ..labels.table import at_rows


def _plain_table(path: Path, names: Sequence[str]) -> pd.DataFrame:
    """Columns of ids, under these names or with no header."""
    sheet = UserTable(path, headers=[names])
    columns = list(filter(None, map(sheet.titled, names))) or sheet.names  # or in other words
    if len(columns) != len(names):
        raise FairverifyError(
            f"{path}: it must have a header with {', '.join(names)}, or those columns alone and no "
            f"header. {sheet.preview()}"
        )
    table = sheet.read(columns)
    ids = (table.ids(column).map(as_path).tolist() for column in columns)
    return pd.DataFrame(dict(zip(names, ids, strict=True)), dtype=object)


def read_people(path: Path, samples: Column) -> list[str]:
    """Each sample's. One side of the pairs may name people instead, as Kaldi's speakers do."""
    rows = _plain_table(path, ["TEMPLATE_ID", "SUBJECT_ID"]).drop_duplicates()
    if len(twice := rows.TEMPLATE_ID[rows.TEMPLATE_ID.duplicated()]):
        raise FairverifyError(f"{path}: {quote(twice.iloc[0])} has two people. Keep one.")
    ids, match = pd.Index(samples.words), match_images(samples.words, rows.TEMPLATE_ID.tolist())
    is_lost = (match.rows < 0) | (match.rivals >= 0) | match.shared
    rowless = [ids[side] for side in map(np.unique, samples.codes) if is_lost[side].all()]
    is_person = ids.isin([n for side in rowless if side.isin(rows.SUBJECT_ID).any() for n in side])
    if lost := ids[is_lost & ~is_person].tolist():
        raise FairverifyError(
            f"{path} has no row for {few_quoted(lost)}. Give each sample's person. One side may "
            "name the table's people instead, if no sample has such a name."
        )
    return np.where(is_person, ids, at_rows(rows.SUBJECT_ID.tolist(), match.rows)).tolist()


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
    photos = list(dict.fromkeys(map(without_suffix, list_photos(folder))))
    return photo_names(folder, photos, names, any_top=True)
