"""Writing the annotations of an import, with their protocol."""

import re
from collections.abc import Sequence
from pathlib import Path

from ..errors import FairverifyError, FaultyReferenceError, Notice
from ..io.annotations import PERSON, Annotations, stray_warnings, twin_warnings
from ..io.outputs import write_csv, write_json
from ..io.paths import PROTOCOL
from ..io.protocol import Protocol
from ..labels.table import LabelTable
from .results import Census


def write_annotations(
    path: Path,
    rows: Sequence[Sequence[str]],
    protocol: Protocol,
    quiet: LabelTable | None = None,
    more: Sequence[str] = (),
) -> tuple[Census, list[Notice]]:
    """Write the table and its protocol, read them back as `build` will, and describe them.

    The columns of `quiet` were checked in the user's own table, which a warning can name.
    `more` are further columns, which the protocol does not use.
    """
    write_csv(path, ["TEMPLATE_ID", PERSON, *protocol.attributes, *more], rows)
    write_json(path.with_name(PROTOCOL), protocol.to_dict())
    try:
        images = Annotations.load(path, protocol)
    except FaultyReferenceError as problem:  # this file is a draft, and is about to go
        source = quiet.path if quiet else "The imported labels"
        reason = re.sub(r": line \d+ .*\. (?=[A-Z])", ". ", str(problem).removeprefix(f"{path}: "))
        raise FairverifyError(
            f"{source}: {reason.replace(', or take it out of protocol.json', '')}"
        ) from None
    groups = images.classes(protocol.protected)
    people = {
        name: size
        for code, name in [*enumerate(groups.labels), (-1, "no group")]
        if (size := len(set(images.subjects.codes[groups.codes == code].tolist())))
    }
    subjects = {} if quiet and quiet.has_people else {PERSON: images.subjects}
    columns = {n: c for n, c in images.attributes.items() if not (quiet and n in quiet.attributes)}
    warnings = stray_warnings(subjects | columns, protocol, fix="give a table in which it is blank")
    return Census(len(rows), len(images.subjects.words), people), warnings + twin_warnings(subjects)
