"""Does a pair's score come from its two images alone? Run the entry again, on other input."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import cycle
from pathlib import Path

import numpy as np
import pandas as pd

from fairverify import Reference
from fairverify.io.embeddings import Embeddings
from fairverify.io.template import Template
from fairverify.metrics.arrays import Array
from fairverify.metrics.cosines import unit_rows
from fairverify.scoring.submission import Predictions, read_predictions

from .agreement import SIGNS, Changes, Rounding, Tolerances, pair_agreement, sign_of_dependence
from .inputs import PhaseInputs
from .records import Probe, ProbeFigures, ProbeFinding
from .runner import Runner, StepFailedError

_KEPT_SHARE, _LOPSIDED_SHARE = 4 / 5, 1 / 4


def _among(pairs: Template, is_kept: Array) -> Array:
    return np.flatnonzero(is_kept[pairs.first] & is_kept[pairs.second])


def _halved(pairs: Template, embeds: bool, rng: np.random.Generator) -> Array:
    """Deal most of the images to two sides. The pairs across them close no triangle.

    An entry that is given no pairs gets one side's images.
    """
    side, is_kept = rng.random((2, len(pairs.ids))) < [[0.5], [_KEPT_SHARE]]
    if embeds:
        return _among(pairs, side)
    rows = _among(pairs, is_kept)
    return rows[side[pairs.first[rows]] != side[pairs.second[rows]]]


def _lopsided(reference: Reference, rng: np.random.Generator) -> Array:
    """Few groups and few people, less some of their images: unlike the phase in any average."""
    images, pairs = reference.images, reference.template
    group = images.classes(images.protocol.protected).codes + 1
    used = pairs.used[rng.random(len(pairs.used)) < 2 / 3]
    turns = [rng.permutation(keys.max() + 1)[keys[used]] for keys in (images.subjects.codes, group)]
    is_kept = np.zeros(len(pairs.ids), bool)
    is_kept[used[np.lexsort(turns)][: int(_LOPSIDED_SHARE * len(pairs.used))]] = True
    return _among(pairs, is_kept)


def _less_one_image(pairs: Template, rows: Array) -> Array:
    """Places among `rows`. One image fewer changes the batches' sizes, and next to nothing else."""
    image = pairs.first[rows[0]]
    places = np.flatnonzero((pairs.first[rows] != image) & (pairs.second[rows] != image))
    return places if len(places) else np.arange(len(rows))


@dataclass(frozen=True)
class Examination:
    finding: ProbeFinding
    runs: list[Changes]  # against the run on the whole phase
    pairs: int  # in any of them
    sign: str | None = None  # of dependence: a key of `SIGNS`


def finding_of(
    runs: list[Changes], rounding: Rounding, allowed: Tolerances
) -> tuple[ProbeFinding, str | None]:
    signs = [sign_of_dependence(changes, rounding, allowed) for changes in runs]
    if plainest := next((sign for sign in SIGNS if sign in signs), None):
        return "dependent", plainest
    if not rounding.control.disagree(allowed):
        return "independent", None
    # In a small phase, the one image that the control lacks can itself move many pairs.
    *changed, by_one_image = (np.mean(run.shift >= 1) for run in (*runs, rounding.control))
    is_by_others = max(changed) > max(0.5, 1.2 * by_one_image)
    return ("dependent", "most") if is_by_others else ("random", None)


def examine(
    answer: Callable[[str, Array], Predictions],
    reference: Reference,
    scores: Array,
    embeds: bool,
    allowed: Tolerances,
    rng: np.random.Generator,
) -> Examination:
    """`answer` runs the entry, as a step of some name, on some rows of the reference.

    It is called three times at most, and never with more than half the pairs on average.
    """
    pairs, ordered = reference.template, np.sort(scores)

    def run(name: str, rows: Array, before: Array) -> Changes:
        ends = np.column_stack([pairs.first[rows], pairs.second[rows]])
        after = answer(name, rows).scores
        return Changes(before, after, ends, reference.design.positive[rows], ordered)

    half, few = (
        rng.permutation(rows if len(rows) else np.arange(1))
        for rows in (_halved(pairs, embeds, rng), _lopsided(reference, rng))
    )
    runs = [run("probe", half, scores[half]), run("lopsided", few, scores[few])]
    seen = len(np.union1d(half, few))
    if all(changes.keeps_order for changes in runs):
        return Examination("independent", runs, seen)
    kept = _less_one_image(pairs, half)
    control = run("repeat", half[kept], runs[0].after[kept])
    finding, sign = finding_of(runs, Rounding(control), allowed)
    if finding != "independent":
        fitted = [changes.on_one_scale(changes.before) for changes in runs]
        again = replace(control.on_one_scale(scores[half[kept]]), before=fitted[0].after[kept])
        # The line must explain most of the change, or it would only blur a small cheat.
        is_needed = any(
            np.median(rest.shift) < np.median(whole.shift) / 2
            for rest, whole in zip(fitted, runs, strict=True)
        )
        if is_needed and finding_of(fitted, Rounding(again), allowed)[0] == "independent":
            return Examination("rescaled", runs, seen)
    return Examination(finding, runs, seen, sign)


def probe(runner: Runner, examination: Callable[[], Examination], allowed: Tolerances) -> Probe:
    steps = len(runner.steps)
    try:
        examined = examination()
    except StepFailedError as failure:
        return Probe(0, "failed", reason=str(failure))
    before = np.concatenate([changes.before for changes in examined.runs])
    after = np.concatenate([changes.after for changes in examined.runs])
    figures = ProbeFigures(
        sign=examined.sign,
        moved=max(int(changes.moved(allowed.pair).sum()) for changes in examined.runs),
        seconds=sum(step.seconds for step in runner.steps[steps:]),
        agreement=pair_agreement(before, after, allowed.pair),
    )
    return Probe(examined.pairs, examined.finding, figures)


def _joined(parts: list[Embeddings]) -> Embeddings:
    if len({part.vectors.shape[1] for part in parts}) > 1:
        raise StepFailedError("invalid_output", "its vectors differ in length between runs")
    offsets = [np.zeros(len(part.ids)) if part.offsets is None else part.offsets for part in parts]
    ids = [image for part in parts for image in part.ids]
    vectors = np.concatenate([part.vectors for part in parts])
    return Embeddings(ids, vectors, np.concatenate(offsets), name="its output", copy=False)


class DealtRun:
    """An entry's run on the reserve: once for each batch, with nothing kept in between."""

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
