"""What the importers share: label tables, and writing annotations with their protocol."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..errors import FairverifyError, FaultyReferenceError
from ..inputs.annotations import Annotations, stray_warnings
from ..inputs.headers import header_key
from ..inputs.protocol import Protocol
from ..inputs.tables import open_table, read_table
from ..kit.outputs import write_csv, write_json
from ..kit.paths import PROTOCOL
from ..results.datasets import Census


@dataclass(frozen=True)
class LabelTable:
    path: Path
    attributes: list[str]
    rows: dict[str, list[str]]
    warnings: list[str]


def read_labels(
    path: Path, key: str | None, protocol: Protocol, optional: Collection[str] = ()
) -> LabelTable:
    """Each row's attributes, by the `key` column (by default the first named one)."""
    names = list(map(header_key, protocol.attributes))
    if len(set(names)) < len(names):
        raise FairverifyError("An attribute is named twice. Make each one protected or legitimate.")
    needed = [name for name in protocol.attributes if name not in optional]
    if key is None:
        reader = None
        for required in (protocol.attributes, needed):
            with suppress(FairverifyError):
                reader = reader or open_table(path, required)
        others = (reader or open_table(path, needed)).others()
        if not others:
            raise FairverifyError(f"{path}: no column says whom a row describes. Add one.")
        key = others[0]
    table = read_table(path, [key, *needed], list(optional))
    columns = {name: table.category(name) for name in protocol.attributes if name in table}
    values = (column.tolist() for column in columns.values())
    rows = {
        name.replace("\\", "/"): own for name, *own in zip(table.unique(key), *values, strict=True)
    }
    return LabelTable(path, list(columns), rows, stray_warnings(table, columns, protocol))


def write_annotations(
    path: Path, rows: Sequence[Sequence[str]], protocol: Protocol, quiet: LabelTable | None = None
) -> tuple[Census, list[str]]:
    """Write the table and its protocol, read them back as `build` will, and describe them.

    The attributes of `quiet` were checked in the user's own table, which a warning can name.
    """
    write_csv(path, ["TEMPLATE_ID", "SUBJECT_ID", *protocol.attributes], rows)
    write_json(path.with_name(PROTOCOL), protocol.to_dict())
    try:
        images = Annotations.load(path, protocol)
    except FaultyReferenceError as problem:  # this file is a draft, and is about to go
        source = quiet.path if quiet else "The imported labels"
        reason = re.sub(r": line \d+ .*\. (?=[A-Z])", ". ", str(problem).removeprefix(f"{path}: "))
        raise FairverifyError(f"{source}: {reason}") from None
    groups = images.classes(protocol.protected)
    people = {
        name: len(set(images.subjects.codes[groups.codes == code].tolist()))
        for code, name in [*enumerate(groups.labels), (-1, "no group")]
    }
    checked = tuple(f"{path}: {name} " for name in (quiet.attributes if quiet else ()))
    warnings = [
        re.sub(r" \((first on )?line \d+\)", "", text.removeprefix(f"{path}: "))
        for text in images.warnings
        if not text.startswith(checked)
    ]
    by_group = {name: size for name, size in people.items() if size}
    return Census(len(rows), len(images.subjects.words), by_group), warnings
