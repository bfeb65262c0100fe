"""A reference for a participant's own use: held-out people, under the ids that they have."""

import shlex
from dataclasses import astuple, dataclass
from pathlib import Path

import numpy as np

from ..encoding import Inline, to_json
from ..errors import FaultyReferenceError, Notice, count
from ..io.annotations import Annotations
from ..io.ids import IdIndex
from ..io.outputs import atomic_folder, check_empty, write_json
from ..io.paths import IMAGES, PAIRS, SPLIT_RECORD, TRAINING
from ..io.reference import Reference
from ..io.template import Template, write_pairs
from ..io.terminal import progress
from ..metrics.arrays import Array
from ..metrics.sampling import deal_people, same_group_pairs
from ..report.document import Document, Paragraph, Table, Warnings
from ..report.result import Reported
from ..stats.influence import thin_groups


@dataclass(frozen=True)
class FoldSize:
    people: int
    images: int
    pairs: int
    training_images: int


@dataclass(frozen=True)
class HeldOut:
    reference: str
    size: Inline[FoldSize]


@dataclass(frozen=True)
class Split(Reported):
    out: str
    references: list[HeldOut]
    warnings: list[Notice]

    def document(self) -> Document:
        header = ["Reference", "People", "Images", "Pairs", "Images left to train on"]
        rows = [[f.reference, *(f"{n:,}" for n in astuple(f.size))] for f in self.references]
        step = ["score", "embeddings.npz", "--reference", self.references[0].reference, "--details"]
        text = f"Next: fairverify {shlex.join(step)}"
        if self.references[0].size.training_images:
            text += (
                "\nThat scores the held-out people only. For a model that was trained on none of "
                "these people,\n`fairverify evaluate` uses them all, and so can show gaps that "
                "this cannot."
            )
        blocks = (Table(header, rows), Warnings(self.warnings), Paragraph(text, wrap=False))
        return Document("Held-out people", blocks)


def _write_fold(
    folder: Path, images: Annotations, held: Array, pairs: int, rng: np.random.Generator
) -> tuple[FoldSize, list[Notice]]:
    group = np.where(held, images.classes(images.protocol.protected).codes, -1)
    template = Template(
        IdIndex(images.ids), *same_group_pairs(images.subjects.codes, group, pairs, rng)
    )
    reference = Reference(images, template)
    try:
        reference.design.require_defined()
    except FaultyReferenceError as problem:
        raise FaultyReferenceError(
            f"The held-out people cannot be scored. {problem} Holding out more people, or more "
            "--pairs, may also help."
        ) from None
    images.write(folder / IMAGES, template.used)
    write_pairs(folder / PAIRS, template)
    if not held.all():
        images.write(folder / TRAINING, np.flatnonzero(~held))
    size = FoldSize(
        people=len(np.unique(images.subjects.codes[template.used])),
        images=len(template.used),
        pairs=len(template),
        training_images=int((~held).sum()),
    )
    return size, thin_groups("validation", reference.design, reference.people)


def split_annotations(
    source: Path, out: Path, folds: int | None, share: float, pairs: int, seed: int
) -> Split:
    check_empty(out)
    images, rng = Annotations.load(source), np.random.default_rng(seed)
    group = images.classes(images.protocol.protected).codes
    place = deal_people(images.subjects.codes, group, rng)
    if folds:
        parts = {f"fold-{n + 1}": (place * folds).astype(int) == n for n in range(folds)}
    else:
        parts = {"": place < share}
    rows, warnings = [], list(images.warnings)
    if unknown := int((group < 0).sum()):
        text = "with a blank protected attribute: in no group, and so in no pair."
        warnings.append(Notice("images-in-no-group", f"{count(unknown, 'image')} {text}"))
    with atomic_folder(out) as draft:
        for name, held in progress(parts.items(), "Pairing"):
            size, said = _write_fold(draft / name, images, held, pairs, rng)
            write_json(draft / name / SPLIT_RECORD, {"format": 1, "seed": seed, **to_json(size)})
            rows.append(HeldOut(str(out / name), size))
            warnings += [notice.about(name) if name else notice for notice in said]
    return Split(str(out), rows, warnings)
