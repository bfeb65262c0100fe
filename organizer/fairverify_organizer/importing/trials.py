"""A scored trial list and a subject table, as speaker verification publishes them."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fairverify import Reference
from fairverify.errors import FairverifyError, first_few, quote
from fairverify.inputs.columns import Column, Table
from fairverify.inputs.headers import header_key
from fairverify.inputs.ids import IdIndex
from fairverify.inputs.protocol import Protocol
from fairverify.inputs.tables import open_table
from fairverify.inputs.template import Template
from fairverify.kit.outputs import atomic_folder
from fairverify.kit.pair_files import PREDICTIONS, write_pairs
from fairverify.kit.paths import IMAGES, PAIRS
from fairverify.metric.arrays import Array

from .labels import read_labels, write_annotations

_COLUMNS, _LABEL = ("ref_file", "com_file", "sc"), "lab"
_LABEL_WORDS = {"target": 1, "nontarget": 0, "tgt": 1, "imp": 0, "true": 1, "false": 0}


def _is_target(table: Table, name: str) -> Array:
    column = table[name].map(header_key)
    if set(column.words) <= set(_LABEL_WORDS):
        return np.array([_LABEL_WORDS[word] for word in column.words], bool)[column.codes]
    return table.numbers(name) > 0


def import_trials(
    trials: Path,
    subjects: Path,
    columns: Sequence[str] | None,
    key: str | None,
    protocol: Protocol,
    out: Path,
) -> dict[str, Any]:
    """`columns` names the two samples, the score and, if the list has it, the label."""
    labels = read_labels(subjects, key, protocol)
    sample, other, score, *named = columns or _COLUMNS
    label_columns = named if columns else [_LABEL]
    reader = open_table(trials, [sample, other, score, *named])
    table = reader.read(label_columns, numeric=[score])
    samples = Column.of(table.fields[sample], table.fields[other]).sorted()
    owners = [re.split(r"[/\\]", sample)[0] for sample in samples.words]
    if unknown := sorted(set(owners) - set(labels)):
        raise FairverifyError(
            f"{subjects}: no row for {first_few(map(quote, unknown), len(unknown))}. Each sample "
            f"in {trials} must start with its subject's id and a slash; name the id column with "
            "--key."
        )
    first, second = np.split(samples.codes, 2)
    owner = np.unique(owners, return_inverse=True)[1]
    for name in label_columns:
        if name in table and len(
            wrong := np.flatnonzero(_is_target(table, name) != (owner[first] == owner[second]))
        ):
            table.refuse(
                wrong,
                name,
                f"{name} contradicts the samples' subjects",
                "Correct the label or the ids.",
            )
    template = Template(IdIndex(samples.words), first, second)
    with atomic_folder(out) as draft:
        rows = [
            [sample, person, *labels[person]]
            for sample, person in zip(samples.words, owners, strict=True)
        ]
        report = write_annotations(draft / "reference" / IMAGES, rows, protocol)
        write_pairs(draft / "reference" / PAIRS, template)
        write_pairs(draft / PREDICTIONS, template, table.numbers(score))
        Reference.read(draft / "reference").design.require_defined()
    return {
        "reference": str(out / "reference"),
        "predictions": str(out / PREDICTIONS),
        "pairs": len(table),
        **report,
    }
