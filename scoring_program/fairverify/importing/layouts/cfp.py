"""Celebrities in Frontal-Profile. A row has two numbers, which point into its lists of photos."""

from pathlib import Path

import numpy as np

from ...errors import FairverifyError, few_quoted
from ...io.columns import Column, InputTable
from ..pair_list import PairList, in_file, sides
from ..results import ReadAs
from ..sheet import Sheet
from ..source import Source

_KINDS = {"same.txt": True, "diff.txt": False}
_PROTOCOLS = ("FF", "FP")  # frontal against frontal, or against profile


def protocol_of(path: Path) -> Path | None:
    folder = path.absolute().parent.parent
    return folder if path.name in _KINDS and folder.name in _PROTOCOLS else None


def lists_in(folder: Path) -> list[Path]:
    lists = sorted(path for name in _KINDS for path in folder.rglob(name) if protocol_of(path))
    if len(protocols := sorted({str(path.parents[1]) for path in lists})) > 1:
        raise FairverifyError(
            f"{folder} holds several of CFP's protocols. Give one: {' or '.join(protocols)}."
        )
    for path in lists:
        if absent := [name for name in _KINDS if not path.with_name(name).is_file()]:
            raise FairverifyError(f"{path.parent}: no {absent[0]}. Restore it.")
    return lists


def _two_columns(path: Path) -> InputTable:
    sheet = Sheet(path)
    if len(sheet.names) != 2 or sheet.reader.skipped:
        raise FairverifyError(f"{path}: each line must have two columns. {sheet.preview()}")
    return sheet.read(sheet.names)


def _photos(rows: InputTable, column: str, path: Path) -> Column:
    """As PERSON/POSE/NUMBER.jpg, which is their path below CFP's folder of images."""
    listed = _two_columns(path)
    number, photo = listed.fields
    paths = [name.replace("\\", "/").split("/")[-3:] for name in listed.filled(photo).tolist()]
    if len(odd := np.flatnonzero([len(parts) < 3 for parts in paths])):
        listed.refuse(odd, photo, f"{photo} is not like PERSON/POSE/NUMBER.jpg", "Correct it.")
    known = dict(zip(listed.unique(number), map("/".join, paths), strict=True))
    numbers = rows.ids(column)
    if len(lost := np.flatnonzero([entry not in known for entry in numbers.tolist()])):
        rows.refuse(lost, column, f"{column} is no number of {path.name}", "Give CFP's own files.")
    return numbers.map(known.__getitem__)


def read(source: Source) -> PairList | None:
    if not (protocol := protocol_of(source.path)):
        return None
    names = [f"Pair_list_{letter}.txt" for letter in protocol.name]
    folders = (protocol, *protocol.parents[:2])
    places = (folder for folder in folders if all((folder / name).is_file() for name in names))
    if not (home := next(places, None)):
        raise FairverifyError(
            f"{source.path}: its numbers point into {few_quoted(set(names))}. Put CFP's lists in "
            f"{protocol.parent.parent}."
        )
    rows = _two_columns(source.path)
    ends = zip(rows.fields, names, strict=True)
    samples = sides(*(_photos(rows, column, home / name) for column, name in ends))
    return PairList(
        in_file(source.path, len(rows)),
        rows.lines,
        samples,
        ReadAs(
            samples=f"column 1 in {names[0]} and column 2 in {names[1]}",
            person="the folder above frontal and profile",
            label="same.txt or diff.txt",
            folds="their folders",
        ),
        np.full(len(rows), _KINDS[source.path.name]),
        Column(np.zeros(len(rows), np.int32), [source.path.absolute().parent.name]),
        samples.map(lambda name: name.partition("/")[0]),
    )
