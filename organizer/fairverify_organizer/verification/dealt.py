"""An entry's run on the reserve: once for each batch, with nothing kept in between."""

import shutil
from itertools import cycle
from pathlib import Path

import numpy as np
import pandas as pd

from fairverify.io.embeddings import Embeddings
from fairverify.io.template import Template
from fairverify.metrics.arrays import Array
from fairverify.metrics.cosines import unit_rows
from fairverify.scoring.submission import Predictions, read_predictions

from .agreement import Tolerances
from .changes import Changes, Rounding
from .inputs import PhaseInputs
from .probe import Examination, finding_of
from .runner import Runner, StepFailedError


def _joined(parts: list[Embeddings]) -> Embeddings:
    if len({part.vectors.shape[1] for part in parts}) > 1:
        raise StepFailedError("invalid_output", "its vectors differ in length between runs")
    offsets = [np.zeros(len(part.ids)) if part.offsets is None else part.offsets for part in parts]
    ids = [image for part in parts for image in part.ids]
    vectors = np.concatenate([part.vectors for part in parts])
    return Embeddings(ids, vectors, np.concatenate(offsets), name="its output", copy=False)


class DealtRun:
    def __init__(self, runner: Runner, phase: PhaseInputs, batch: Array) -> None:
        self.runner, self.phase, self.reference, self.batch = runner, phase, phase.reference, batch
        used = self.reference.template.used
        self._batches = {number: used[batch[used] == number] for number in np.unique(batch[used])}

    def _embed(self, name: str, images: Array, photos: dict[int, Path]) -> Embeddings:
        alone = Template(self.reference.template.index, images, images, images_only=True)
        vectors = self.runner.answer(name, alone, photos).embeddings
        shutil.rmtree(self.runner.scratch / name, ignore_errors=True)
        assert vectors
        return vectors

    def _vectors(self, whole: Predictions, images: Array) -> Embeddings:
        assert whole.embeddings
        return whole.embeddings.select([self.reference.images.ids[row] for row in images])

    def answer(self, saved: Path) -> Predictions:
        """Batches whose vectors are in `saved` are not run again."""
        parts = []
        for number, images in self._batches.items():
            if not (file := saved / f"{number}.npz").exists():
                self._embed(f"batch-{number}", images, self.phase.photos).write(file)
            parts.append(Embeddings.load(file))
        return read_predictions(_joined(parts), self.reference.template)

    def _examine(
        self, number: int, kept: Array, whole: Predictions, allowed: Tolerances
    ) -> Examination:
        """Run one batch again, with stand-ins for all but `kept`. Its size stays the same, and so
        does its arithmetic.
        """
        pairs, images, phase = self.reference.template, self._batches[number], self.phase
        swapped = phase.photos | dict(zip(np.setdiff1d(images, kept), cycle(phase.stand_ins)))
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
        rounding = Rounding(run("repeat", phase.photos))
        finding, sign = finding_of([probed], rounding, allowed)

        def moved(changes: Changes) -> set[int]:
            is_moved = rounding.exceeded_by(changes) & changes.moved(allowed.pair / 10)
            by_image = pd.Series(is_moved).groupby(ends[np.isin(ends, kept)])
            return {image for image, share in by_image.mean().items() if share > 0.5}

        # One image can move by chance, as when its face is examined elsewhere, but not twice.
        suspects = moved(probed) - moved(rounding.control)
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
            examined = self._examine(number, kept, whole, allowed)
            if examined.finding != "independent":
                break
        return examined
