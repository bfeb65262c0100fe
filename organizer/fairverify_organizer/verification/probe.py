"""Does a pair's score come from its two images alone? Run the entry again with much left out."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from fairverify import Reference
from fairverify.inputs.template import Template
from fairverify.metric.arrays import Array

from .agreement import Tolerances, pair_agreement
from .changes import Changes, Rounding, is_random, sign_of_dependence
from .results import Probe, ProbeFigures, ProbeFinding
from .runner import Runner, StepFailedError

FINDINGS: dict[ProbeFinding, str] = {
    "independent": "its scores stayed the same, apart from rounding, when many images and "
    "pairs were left out",
    "rescaled": "its scores were only shifted or scaled when many images and pairs were left "
    "out, which changes none of the three scores",
    "dependent": "its scores depend on the other pairs or the other images",
    "random": "its scores are random: two runs on all but the same input differ",
    "failed": "its code failed when many images and pairs were left out, so its independence "
    "is not shown",
}
PASSING = ("independent", "rescaled")
_LOPSIDED_SHARE = 1 / 4


def _among(pairs: Template, is_kept: Array) -> Array:
    return np.flatnonzero(is_kept[pairs.first] & is_kept[pairs.second])


def _halved(pairs: Template, embeds: bool, rng: np.random.Generator) -> Array:
    """Deal the images to two sides. The pairs across them are half of all, and close no triangle.

    An entry that is given no pairs gets one side's images.
    """
    side = rng.random(len(pairs.ids)) < 0.5
    return (
        _among(pairs, side) if embeds else np.flatnonzero(side[pairs.first] != side[pairs.second])
    )


def _lopsided(reference: Reference, rng: np.random.Generator) -> Array:
    """Few groups and few people, less some of their images: unlike the phase in any average."""
    images, pairs = reference.images, reference.template
    group = images.classes(images.protocol.protected).codes + 1
    used = pairs.used[rng.random(len(pairs.used)) < 2 / 3]
    turns = [rng.permutation(own.max() + 1)[own[used]] for own in (images.subjects.codes, group)]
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
    rounding: float | None = None  # the change in a score that was put down to it


def _finding(
    runs: list[Changes], control: Changes, allowed: Tolerances
) -> tuple[ProbeFinding, str | None]:
    rounding = Rounding.of(control)
    for changes in runs:
        if sign := sign_of_dependence(changes, rounding, allowed):
            return "dependent", sign
    if not is_random(control, allowed):
        return "independent", None
    # In a small phase, the one image that the control lacks can itself move many pairs.
    *changed, by_one_image = (np.mean(own.shift >= 1) for own in (*runs, control))
    is_by_others = max(changed) > max(0.5, 1.2 * by_one_image)
    return ("dependent", "most") if is_by_others else ("random", None)


def examine(
    answer: Callable[[str, Array], Array],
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
        return Changes(before, answer(name, rows), ends, reference.design.positive[rows], ordered)

    half, few = (
        rng.permutation(rows if len(rows) else np.arange(1))
        for rows in (_halved(pairs, embeds, rng), _lopsided(reference, rng))
    )
    runs = [run("probe", half, scores[half]), run("lopsided", few, scores[few])]
    seen = len(np.union1d(half, few))
    if not any((changes.shift >= 1).any() for changes in runs):
        return Examination("independent", runs, seen)
    kept = _less_one_image(pairs, half)
    control = run("repeat", half[kept], runs[0].after[kept])
    finding, sign = _finding(runs, control, allowed)
    if finding != "independent":
        fitted = [changes.on_one_scale(changes.before) for changes in runs]
        again = replace(control.on_one_scale(scores[half[kept]]), before=fitted[0].after[kept])
        # The line must explain most of the change, or it would only blur a small cheat.
        is_needed = any(
            np.median(rest.sizes) < np.median(whole.sizes) / 2
            for rest, whole in zip(fitted, runs, strict=True)
        )
        if is_needed and _finding(fitted, again, allowed)[0] == "independent":
            return Examination("rescaled", runs, seen, None, Rounding.of(again).size)
    return Examination(finding, runs, seen, sign, Rounding.of(control).size)


def probe(
    runner: Runner,
    reference: Reference,
    photos: dict[int, Path],
    scores: Array,
    allowed: Tolerances,
) -> Probe:
    sizes, steps = [], len(runner.steps)

    def answer(name: str, rows: Array) -> Array:
        sizes.append(len(rows))
        return runner.answer(name, runner.disguise(name, reference.template, rows, photos)).scores

    rng = np.random.default_rng()  # from the operating system: nobody can know it in advance
    try:
        found = examine(answer, reference, scores, runner.entry.embeds, allowed, rng)
    except StepFailedError as failure:
        return Probe(sizes[-1], "failed", depends_on_other_images=None, reason=str(failure))
    before = np.concatenate([changes.before for changes in found.runs])
    after = np.concatenate([changes.after for changes in found.runs])
    figures = ProbeFigures(
        sign=found.sign,
        rounding=found.rounding and min(found.rounding, float(np.finfo(float).max)),
        moved=max(int(changes.moved(allowed.pair).sum()) for changes in found.runs),
        seconds=sum(step.outcome.seconds for step in runner.steps[steps:]),
        agreement=pair_agreement(before, after, allowed.pair),
    )
    return Probe(found.pairs, found.finding, found.finding != "independent", figures)
