"""Each sample's attributes, from a list's own columns or from the table of subjects."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..errors import FairverifyError, count, few_quoted, quote
from ..io.columns import Column
from ..io.photos import without_suffix
from ..io.protocol import Protocol
from ..labels.namesakes import with_several
from ..labels.tables import LabelTable, read_labels
from .pair_list import PairList
from .people import Identities, Reading


def _from_list(name: str, pairs: PairList) -> tuple[list[str], str] | None:
    """A value for each sample, and where it is from."""
    source = pairs.aliases.get(name.lower(), name.lower())
    if name in pairs.attributes:
        values, how = pairs.attributes[name], pairs.read_as.attributes[name]
    elif source == "folder":
        return [own.partition("/")[0] for own in pairs.samples.words], "the first part of each path"
    elif source == "file":
        stems = pairs.file.map(lambda file: Path(file).stem)
        values, how = Column(np.stack([stems.codes] * 2), stems.words), "each list's name"
    else:
        return None
    if len(clashes := pairs.differing(values)):
        fix = (
            "Give it one. If two samples share an id, join a column to it in --columns, as in A+B."
        )
        pairs.refuse(clashes, f"a sample has another {name} than elsewhere", fix)
    return pairs.by_sample(values), how


@dataclass(frozen=True)
class Attributes:
    values: dict[str, list[str]]
    sources: dict[str, str]
    table: LabelTable | None
    keys: Sequence[str]  # by which the table knows each sample

    @classmethod
    def of(
        cls,
        pairs: PairList,
        protocol: Protocol,
        readings: Sequence[Reading],
        path: Path | None,
        key: str | None,
    ) -> "Attributes":
        own = {n: found for n in protocol.attributes if (found := _from_list(n, pairs))}
        table, samples = None, pairs.samples.words
        keys: Sequence[str] = samples
        if path:
            spellings = [keys for own in readings for keys in (own.paths, own.names)]
            spellings += [samples, list(map(without_suffix, samples))]
            table = read_labels(path, key, protocol, spellings, optional=own)
            rows = table.rows.keys()
            keys = max(spellings, key=lambda keys: len(rows & set(keys)))
            for place, name in enumerate(table.attributes):
                own[name] = (
                    [table.rows[key][place] if key in rows else "" for key in keys],
                    str(path),
                )
        if absent := [name for name in protocol.attributes if name not in own]:
            raise FairverifyError(
                f"Neither {pairs.name} nor {path or 'a table'} has {quote(absent[0])}. Give a "
                "table of people that has it with --subjects. `folder` stands for the first part "
                "of each path, and `file` for the list's name."
            )
        values = {name: own[name][0] for name in protocol.attributes}
        return cls(values, {name: own[name][1] for name in values}, table, keys)

    def columns(self, names: Sequence[str]) -> list[list[str]]:
        return [self.values[name] for name in names]

    def warnings(
        self, people: Identities, samples: Sequence[str], protected: Sequence[str]
    ) -> list[str]:
        table, found = self.table, list(self.table.warnings if self.table else ())
        named = people.names if people.are_known else samples
        if table and table.attributes:
            lost = sorted(
                {n for n, key in zip(named, self.keys, strict=True) if key not in table.rows}
            )
            if table.rows.keys().isdisjoint(self.keys):
                raise FairverifyError(
                    f"{table.path}: no row for anyone, such as {few_quoted(lost)}. Its column "
                    f"{quote(table.key)} has {few_quoted(table.rows)}. Write the same ids there "
                    "or, if the list's ids do not show their people, give --samples."
                )
            if lost:
                how_many = count(
                    len(lost), *(("person", "people") if people.are_known else ("sample",))
                )
                found.append(
                    f"{table.path} has no row for {how_many}, who count in accuracy but are in no "
                    f"group: {few_quoted(lost)}."
                )
            keyed = zip(self.keys, people.names, strict=True) if people.are_known else ()
            if shared := with_several(
                (k, n) for k, n in keyed if k in table.rows and n.endswith(f"/{k}")
            ):
                found.append(
                    f"{table.path} has one row for several people who are named "
                    f"{few_quoted(shared)}. If they differ, write a row for each, with its folder."
                )
        for name in protected if people.are_known else ():
            values = zip(people.names, self.values[name], strict=True)
            if twice := with_several((n, own) for n, own in values if own):
                found.append(
                    f"{count(len(twice), 'person has', 'people have')} more than one {name}: "
                    f"{few_quoted(twice)}. If each group numbers its own people, join its column "
                    "to theirs, as in --people GROUP+A,GROUP+B."
                )
        return found
