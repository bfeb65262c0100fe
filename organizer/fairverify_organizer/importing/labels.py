"""What the importers share: label tables, and writing annotations with their protocol."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fairverify.errors import FairverifyError
from fairverify.inputs.annotations import Annotations
from fairverify.inputs.headers import header_key
from fairverify.inputs.protocol import Protocol
from fairverify.inputs.tables import open_table, read_table
from fairverify.kit.outputs import write_csv, write_json
from fairverify.kit.paths import PROTOCOL


def read_labels(path: Path, key: str | None, protocol: Protocol) -> dict[str, list[str]]:
    """Each row's attributes, by the `key` column (by default the first named one)."""
    names = list(map(header_key, protocol.attributes))
    if len(set(names)) < len(names):
        raise FairverifyError("An attribute is named twice. Make each one protected or legitimate.")
    if key is None:
        others = open_table(path, protocol.attributes).others()
        if not others:
            raise FairverifyError(f"{path}: no column says whom a row describes. Add one.")
        key = others[0]
    table = read_table(path, [key, *protocol.attributes])
    columns = [table.category(name).tolist() for name in protocol.attributes]
    return {
        name.replace("\\", "/"): values
        for name, *values in zip(table.unique(key), *columns, strict=True)
    }


def write_annotations(
    path: Path, rows: Sequence[Sequence[str]], protocol: Protocol
) -> dict[str, Any]:
    """Write the table and its protocol, read them back as `build` will, and describe them."""
    write_csv(path, ["TEMPLATE_ID", "SUBJECT_ID", *protocol.attributes], rows)
    write_json(path.with_name(PROTOCOL), protocol.to_dict())
    images = Annotations.load(path, protocol)
    groups = images.classes(protocol.protected)
    people = {
        name: len(set(images.subjects.codes[groups.codes == code].tolist()))
        for code, name in enumerate([*groups.labels, "no group"])
    }
    people["no group"] = len(set(images.subjects.codes[groups.codes < 0].tolist()))
    return {
        "images": len(rows),
        "people": len(images.subjects.words),
        "people_by_group": {name: size for name, size in people.items() if size},
        "warnings": list(images.warnings),
    }
