"""An entry's run on the reserve: once for each batch, with nothing kept in between."""

import shutil
from dataclasses import dataclass
from functools import cached_property
from itertools import cycle
from pathlib import Path

import numpy as np
import pandas as pd

from fairverify import Reference
from fairverify.io.embeddings import Embeddings
from fairverify.io.paths import Kit
from fairverify.io.photos import require_photos
from fairverify.io.template import Template
from fairverify.metrics.arrays import Array
from fairverify.metrics.cosines import unit_rows
from fairverify.scoring.submission import Predictions, read_predictions

from .agreement import Tolerances
from .changes import Changes, Rounding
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
        alone = Template(self.reference.template.index, images, images)
        rows = np.arange(len(images))
        disguise = Disguise.write(alone, rows, photos, folder / "data", is_safe, False)
        vectors = self.runner.answer(name, disguise).embeddings
        shutil.rmtree(folder, ignore_errors=True)
        assert vectors
        return vectors

    def _vectors(self, whole: Predictions, images: Array) -> Embeddings:
        assert whole.embeddings
        return whole.embeddings.select([self.reference.images.ids[row] for row in images])

    @cached_property
    def _batches(self) -> dict[int, Array]:
        used = self.reference.template.used
        return {number: used[self.batch[used] == number] for number in np.unique(self.batch[used])}

    def answer(self, saved: Path) -> Predictions:
        """Batches whose vectors are in `saved` are not run again."""
        parts = []
        for number, images in self._batches.items():
            if not (file := saved / f"{number}.npz").exists():
                self._embed(f"batch-{number}", images, self.photos).write(file)
            parts.append(Embeddings.load(file))
        return read_predictions(_joined(parts), self.reference.template)

    def _examine(
        self, number: int, kept: Array, whole: Predictions, allowed: Tolerances
    ) -> Examination:
        """Run one batch again, with stand-ins for all but `kept`. Its size stays the same, and so
        does its arithmetic.
        """
        pairs, images = self.reference.template, self._batches[number]
        swapped = self.photos | dict(zip(np.setdiff1d(images, kept), cycle(self.stand_ins)))
        rows = np.flatnonzero(pairs.touching(kept))
        ends = np.column_stack([pairs.first[rows], pairs.second[rows]])
        partners = self._vectors(whole, np.setdiff1d(ends, kept))
        positive, ordered = self.reference.design.positive[rows], np.sort(whole.scores)

        def run(name: str, photos: dict[int, Path]) -> Changes:
            again = _joined([self._embed(f"{name}-{number}", images, photos), partners])
            after, _ = again.pair_scores(pairs.only(rows))
            return Changes(whole.scores[rows], after, ends, positive, ordered)

        if (probed := run("probe", swapped)).keeps_order:
            return Examination("independent", [probed], len(rows))
        # The very same input, so that an entry cannot tell when noise would excuse it.
        control = run("repeat", self.photos)
        finding, sign = finding_of([probed], control, allowed)

        def moved(changes: Changes) -> set[int]:
            is_moved = Rounding(control).exceeded_by(changes) & changes.moved(allowed.pair / 10)
            by_image = pd.Series(is_moved).groupby(ends[np.isin(ends, kept)])
            return {image for image, share in by_image.mean().items() if share > 0.5}

        # One image can move by chance, as when its face is found elsewhere, but not twice.
        suspects = moved(probed) - moved(control)
        if finding == "independent" and suspects and suspects & moved(run("again", swapped)):
            finding, sign = "dependent", "image"
        return Examination(finding, [probed], len(rows), sign)

    def examine(self, whole: Predictions, allowed: Tolerances) -> Examination:
        """A batch is a sample of faces to normalise by, which the terms forbid. That pays most
        among look-alikes, so they are parted, in the batch with the closest two and in one other.
        """
        rng = np.random.default_rng()  # from the operating system: nobody can know it in advance
        nearest = {}
        for number, images in self._batches.items():
            units = unit_rows(self._vectors(whole, images).vectors)
            nearest[number] = (units @ units.T - 2 * np.eye(len(units))).max(axis=1)
        closest = max(nearest, key=lambda number: nearest[number].max())
        for number in {closest, int(self.batch[rng.choice(self.reference.template.used)])}:
            images = self._batches[number][np.argsort(-nearest[number])]
            kept = images[rng.integers(2) % len(images) :: 2]
            found = self._examine(number, kept, whole, allowed)
            if found.finding != "independent":
                break
        return found
