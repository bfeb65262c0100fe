"""An entry's run on the reserve: once for each batch, with nothing kept in between."""

import shutil
from dataclasses import dataclass, replace
from itertools import cycle
from pathlib import Path

import numpy as np

from fairverify import Reference
from fairverify.inputs.embeddings import Embeddings
from fairverify.inputs.submission import Predictions, read_predictions
from fairverify.inputs.template import Template
from fairverify.kit.paths import Kit
from fairverify.kit.photos import require_photos
from fairverify.metric.arrays import Array

from .agreement import Tolerances
from .changes import Changes
from .disguise import Disguise
from .probe import Examination, finding_of
from .runner import Runner, StepFailedError


def stand_ins(kit: Kit) -> list[Path]:
    """A photo of each test person. They are compared with nothing in the reserve."""
    test = Reference.read(kit.reference("test"))
    used = test.template.used
    rows = used[np.unique(test.images.subjects.codes[used], return_index=True)[1]]
    return require_photos(kit.photos_of("test"), [test.images.ids[row] for row in rows])


def _joined(parts: list[Embeddings]) -> Embeddings:
    if len({part.vectors.shape[1] for part in parts}) > 1:
        raise StepFailedError("invalid_output", "its vectors differ in length between runs")
    offsets = [np.zeros(len(part.ids)) if part.offsets is None else part.offsets for part in parts]
    ids = [image for part in parts for image in part.ids]
    vectors = np.concatenate([part.vectors for part in parts])
    return Embeddings(ids, vectors, np.concatenate(offsets), name="its output", copy=False)


@dataclass(frozen=True)
class DealtRun:
    runner: Runner
    reference: Reference
    batch: Array  # for each image
    photos: dict[int, Path]
    stand_ins: list[Path]

    def _embed(self, name: str, images: Array, photos: dict[int, Path]) -> Embeddings:
        folder, is_safe = self.runner.scratch / name, self.runner.sandbox.confines
        listed, rows = Template(self.reference.template.index, images, images), range(len(images))
        disguise = Disguise.write(listed, np.array(rows), photos, folder / "data", is_safe, False)
        vectors = self.runner.answer(name, disguise).embeddings
        shutil.rmtree(folder, ignore_errors=True)
        assert vectors
        return vectors

    def _batches(self) -> dict[int, Array]:
        used = self.reference.template.used
        return {number: used[self.batch[used] == number] for number in np.unique(self.batch[used])}

    def answer(self, saved: Path) -> Predictions:
        """Batches whose vectors are in `saved` are not run again."""
        parts = []
        for number, images in self._batches().items():
            if not (file := saved / f"{number}.npz").exists():
                self._embed(f"batch-{number}", images, self.photos).write(file)
            parts.append(Embeddings.load(file))
        return read_predictions(_joined(parts), self.reference.template)

    def examine(self, whole: Predictions, allowed: Tolerances) -> Examination:
        """Run half of one batch again, among other people. A batch is a sample of faces to
        normalise by, which the terms forbid. The run keeps its size, and so its arithmetic.
        """
        rng = np.random.default_rng()  # from the operating system: nobody can know it in advance
        pairs, vectors = self.reference.template, whole.embeddings
        images = rng.permutation(self._batches()[self.batch[rng.choice(pairs.used)]])
        kept, replaced = np.array_split(images, 2)
        photos = self.photos | dict(zip(replaced.tolist(), cycle(self.stand_ins)))
        rows = rng.permutation(np.flatnonzero(pairs.touching(kept)))
        ends = np.column_stack([pairs.first[rows], pairs.second[rows]])
        assert vectors
        partners = vectors.select([pairs.ids[code] for code in np.setdiff1d(ends, kept)])

        def scores(name: str) -> Array:
            again = _joined([self._embed(name, images, photos), partners])
            return again.pair_scores(pairs.only(rows))[0]

        positive, ordered = self.reference.design.positive[rows], np.sort(whole.scores)
        changes = Changes(whole.scores[rows], scores("probe"), ends, positive, ordered)
        if changes.keeps_order:
            return Examination("independent", [changes], len(rows))
        control = replace(changes, before=changes.after, after=scores("repeat"))
        finding, sign = finding_of([changes], control, allowed)
        return Examination(finding, [changes], len(rows), sign)
