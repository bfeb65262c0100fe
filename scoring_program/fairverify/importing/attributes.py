"""Each sample's attributes, from a list's own columns or from the table of subjects."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..errors import FairverifyError, Notice, count, few_quoted, quote
from ..io.annotations import BANDS
from ..io.columns import Column
from ..io.protocol import Protocol
from ..labels.labelling import join_tables
from ..labels.namesakes import with_several
from ..labels.table import Labelling, LabelTable, NoKeyError, at_rows
from .pair_list import PairList
from .people import Identities, Reading
from .source import ListOptions


def _from_list(name: str, pairs: PairList) -> tuple[list[str], str] | None:
    """A value for each sample, and where it is from."""
    source = pairs.aliases.get(name.lower(), name.lower())
    if name in pairs.attributes:
        values, how = pairs.attributes[name], pairs.read_as.attributes[name]
    elif source == "folder":
        folders = [path.partition("/")[0] for path in pairs.samples.words]
        return folders, "the first part of each path"
    elif source == "file":
        stems = pairs.file.map(lambda file: Path(file).stem)
        values, how = Column(np.stack([stems.codes] * 2), stems.words), "each list's name"
    else:
        return None
    if len(clashes := pairs.differing(values)):
        fix = "Give it one or, if two samples share an id, give --columns with A+B."
        pairs.refuse(clashes, f"a sample has another {name} than elsewhere", fix)
    return pairs.by_sample(values), how


class Attributes:
    def __init__(
        self, pairs: PairList, protocol: Protocol, readings: Sequence[Reading], options: ListOptions
    ) -> None:
        roles, listed, path = (protocol.protected, protocol.legitimate), {}, options.subjects
        labelling = Labelling(path, *roles, options.key, per=options.per, flag="--protected")
        for name in protocol.attributes:
            if held := _from_list(BANDS.sub("", name), pairs):
                listed[name] = labelling.classes(name, held[0]), held[1]
        self.table: LabelTable | None = None
        if path:
            ways = {reading: reading.paths for reading in readings}
            try:
                joined = join_tables(pairs.samples.words, labelling, ways, optional=listed)
            except NoKeyError as problem:
                fix = "If nothing shows who is in the list's samples, give --samples."
                raise FairverifyError(f"{problem} {fix}") from None
            self.table = joined.table
            listed |= {name: (cells, str(path)) for name, cells in joined.values.items()}
        if absent := [name for name in protocol.attributes if name not in listed]:
            raise FairverifyError(
                f"Neither {pairs.name} nor {path or 'a table'} has {quote(absent[0])}. Give a "
                "table of people that has it with --subjects. `folder` stands for the first part "
                "of each path, and `file` for the list's name."
            )
        self.values = {name: listed[name][0] for name in protocol.attributes}
        self.sources = {name: listed[name][1] for name in protocol.attributes}

    def warnings(
        self, people: Identities, samples: Sequence[str], protected: Sequence[str]
    ) -> list[Notice]:
        table, warnings = self.table, list(self.table.warnings if self.table else ())
        if table and table.attributes:
            named = people.names if people.are_known else samples
            keyed = list(zip(at_rows(table.keys, table.join.rows), named, strict=True))
            if lost := sorted({name for key, name in keyed if not key}):
                unit = ("person", "people") if people.are_known else ("sample",)
                text = f"{table.path} has no row for {count(len(lost), *unit)}, who count in "
                text += f"accuracy but are in no group: {few_quoted(lost)}."
                warnings.append(Notice("no-row", text))
            shared = with_several((key, name) for key, name in keyed if name.endswith(f"/{key}"))
            if shared and people.are_known:
                text = (
                    f"{table.path} has one row for several people who are named "
                    f"{few_quoted(shared)}. If they differ, write a row for each, with its folder."
                )
                warnings.append(Notice("one-row-for-namesakes", text))
        for name in protected if people.are_known else ():
            values = zip(people.names, self.values[name], strict=True)
            if twice := with_several((person, value) for person, value in values if value):
                text = (
                    f"{count(len(twice), 'person has', 'people have')} more than one {name}: "
                    f"{few_quoted(twice)}. If each group numbers its own people, join its column "
                    "to theirs, as in --people GROUP+A,GROUP+B."
                )
                warnings.append(Notice("person-in-several-groups", text))
        return warnings
