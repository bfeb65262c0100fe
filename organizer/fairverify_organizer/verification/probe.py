"""Does a pair's score come from its two images alone? Run the entry again with much left out."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from fairverify import Reference
from fairverify.io.template import Template
from fairverify.metrics.arrays import Array
from fairverify.scoring.submission import Predictions

from .agreement import Tolerances, pair_agreement
from .changes import SIGNS, Changes, Rounding, sign_of_dependence
from .results import Probe, ProbeFigures, ProbeFinding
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
