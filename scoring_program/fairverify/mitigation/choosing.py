"""Choosing a correction by cross-validation over the training people."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from ..encoding import Hidden
from ..errors import FairverifyError, FaultyReferenceError, Notice, count
from ..evaluation.comparing import compare_systems
from ..evaluation.comparison import Comparison
from ..evaluation.differences import Difference
from ..io.annotations import Annotations
from ..io.embeddings import Embeddings
from ..io.ids import IdIndex
from ..io.provenance import Provenance, read_provenance
from ..io.reference import Reference
from ..io.template import Template
from ..io.terminal import progress
from ..labels.image_ids import as_known
from ..metrics.arrays import Array, rank_within
from ..metrics.cosines import unit_rows
from ..metrics.design import Design
from ..metrics.sampling import deal_people, same_group_pairs
from ..metrics.shapes import PerScore
from ..scoring.results import System
from ..scoring.submission import Predictions
from ..stats.choice import Choice
from .correction import Correction, preprocessing_of, require_uncorrected
from .fitting import NO_CHANGE, TrainingVectors, candidates

FOLDS = 4  # of the training people, each held out in turn
_MOST_IMAGES, _MOST_PER_PERSON, _LEAST_PEOPLE = 8000, 10, 40
_LEAST_NUMBERS = 2
_PAIRS_PER_FOLD = 60_000
_FMRS = (0.03, 0.01, 0.003, 0.001)
# Errors added to every count, so that a handful, such as a few wrong labels, cannot sway a ratio.
_CUSHION = 30
_GAP_WEIGHT = 0.5
_EVEN = 1.25  # chance alone gives ratios up to this, so there is nothing to gain below it
_MOST_MISSES = 1.02  # times those with no change
_MORE_MISSES, _FEW_MISSES = 1.1, 3  # a smaller rise in a group is not worth a sentence
_PRICES = {"centre": 0.08, "whiten": 0.1, "cohort": 0.04, "clusters": 0.03, "groups": 0.02}
_UNKNOWN_PEOPLE = Notice(
    "unknown-training-people",
    "The annotations do not say who is in each photo, so one person may be in several folds, or "
    "count as their own stranger. The choice may flatter the correction: confirm it on people who "
    "are known.",
)


@dataclass(frozen=True)
class TriedCorrection:
    """One candidate, on held-out training people."""

    method: str
    misses: float  # times those with no change
    fmr_ratio: float  # the highest group's FMR over the lowest's
    cost: float
    allowed: bool


@dataclass(frozen=True)
class MoreMisses:
    """A group's FNMR at the shared threshold, where the correction raises it."""

    group: str
    before: float
    after: float


@dataclass(frozen=True)
class Selection:
    helped: bool
    trials: list[TriedCorrection]  # the chosen one first
    before: System
    after: System
    differences: PerScore[Difference] | None  # None: the training people are not known
    choice: Choice | None  # between before and after
    more_misses: list[MoreMisses]  # the largest rise first
    comparison: Hidden[Comparison]  # of before and after, on held-out training people
    corrected: Hidden[Provenance | None] = None  # of the vectors that are corrected, not trained on


def _sample(images: Annotations, group: Array, rng: np.random.Generator) -> Array:
    """More would only take longer. Groups take turns, so that the small ones stay whole."""
    subject = images.subjects.codes
    rows = rng.permutation(len(subject))
    rows = rows[rank_within(subject[rows]) < _MOST_PER_PERSON]
    rows = rows[np.argsort(rng.permutation(subject.max() + 1)[subject[rows]], kind="stable")]
    return np.sort(rows[np.argsort(rank_within(group[rows] + 1), kind="stable")[:_MOST_IMAGES]])


def _errors(design: Design, scores: Array) -> tuple[float, float]:
    """False non-matches, and the highest group's FMR over the lowest's, across thresholds.

    These are counts of errors, not AUCs. A wrong label is then the same one error for every
    candidate, however far off its score is.
    """
    negative, group = scores[~design.positive], design.group[~design.positive]
    sizes = np.bincount(group)
    misses, gaps = [], []
    for fmr, threshold in zip(_FMRS, np.quantile(negative, 1 - np.array(_FMRS)), strict=True):
        misses.append((scores[design.positive] <= threshold).sum() + _CUSHION)
        cushion = _CUSHION / 10
        rates = (np.bincount(group, negative > threshold) + cushion) / (sizes + cushion / fmr)
        gaps.append(rates[sizes > 0].max() / rates[sizes > 0].min())
    return float(np.exp(np.log(misses).mean())), float(np.exp(np.log(gaps).mean()))


def rank_candidates(errors: dict[str, tuple[float, float]]) -> list[TriedCorrection]:
    """From each method's misses and gap, with the best first.

    One that adds misses or widens the gap is not allowed. Each part of a correction has a price,
    which its gain must pay for.
    """
    plain_misses, plain_gap = errors[NO_CHANGE]
    tried = []
    for method, (misses, gap) in errors.items():
        price = sum(price for part, price in _PRICES.items() if part in method)
        widening = max(gap, _EVEN) / max(plain_gap, _EVEN)
        cost = np.log(misses / plain_misses) + _GAP_WEIGHT * np.log(widening) + price
        is_allowed = misses <= _MOST_MISSES * plain_misses and widening <= 1
        tried.append(TriedCorrection(method, misses / plain_misses, gap, float(cost), is_allowed))
    return sorted(tried, key=lambda row: (not row.allowed, row.cost))


def _held_out_reference(images: Annotations, first: Array, second: Array) -> Reference:
    """Under the annotations' conditions or, where those leave no stratum whole, under none."""
    template = Template(IdIndex(images.ids), first, second)
    reference = Reference(images, template)
    if not all(cells.defined for cells in reference.design.sides):
        pooled = replace(images.protocol, legitimate=(), min_cell=1)
        reference = Reference(replace(images, protocol=pooled), template)
    try:
        reference.design.require_defined()
    except FaultyReferenceError as problem:
        raise FairverifyError(f"The training people cannot be cross-validated. {problem}") from None
    return reference


def _cross_validate(
    data: TrainingVectors, parts: set[str], seed: int, rng: np.random.Generator
) -> tuple[Array, dict[str, Array]]:
    """Pairs of held-out rows, and each method's scores for them."""
    fold = (deal_people(data.subject, data.group, rng) * FOLDS).astype(int)
    pairs, scores = [], defaultdict(list)
    for number in progress(range(FOLDS), "Cross-validating"):
        held = data.only(fold == number)
        first, second = same_group_pairs(held.subject, held.group, _PAIRS_PER_FOLD, rng)
        pairs.append(np.flatnonzero(fold == number)[np.stack([first, second])])
        for correction in candidates(data.only(fold != number), parts, seed):
            if correction.cohort is None and correction.levels is None:  # a new change of vectors
                moved = correction.moved(held.units)
                cosines = replace(held, units=moved).cosines(first, second)
            offsets = correction.offsets(moved)
            scores[correction.method].append(cosines - offsets[first] - offsets[second])
    return np.hstack(pairs), {method: np.concatenate(folds) for method, folds in scores.items()}


def more_misses(before: System, after: System) -> list[MoreMisses]:
    """Lowering a group's scores cuts its false matches, and can cost it true ones."""
    old, new = (s.assessment.rates.groups if s.assessment.rates else [] for s in (before, after))
    rises = [
        MoreMisses(a.group, was.errors / was.pairs, now.errors / now.pairs)
        for a, b in zip(old, new, strict=True)
        for was, now in [(a.errors.fnmr, b.errors.fnmr)]
        if now.errors >= max(was.errors * _MORE_MISSES, was.errors + _FEW_MISSES)
    ]
    return sorted(rises, key=lambda rise: rise.before - rise.after)


def choose_correction(
    train: Embeddings, images: Annotations, parts: set[str], seed: int
) -> tuple[Correction, Selection]:
    require_uncorrected(train)
    if (numbers := train.vectors.shape[1]) < _LEAST_NUMBERS:
        train.refuse(
            f"its vectors have {count(numbers, 'number')}, which is too few to fit a correction "
            f"to. Give the model's whole embeddings, of {_LEAST_NUMBERS} numbers or more."
        )
    rng, group = np.random.default_rng(seed), images.classes(images.protocol.protected).codes
    rows = _sample(images, group, rng)
    vectors = train.select(as_known([images.ids[row] for row in rows], train.ids)).vectors
    data = TrainingVectors(unit_rows(vectors), images.subjects.codes[rows], group[rows])
    if (people := len(np.unique(data.subject[data.group >= 0]))) < _LEAST_PEOPLE:
        raise FairverifyError(
            f"The annotations have {people} people with a group. With under {_LEAST_PEOPLE}, a "
            "correction would only learn their luck. Add people."
        )
    if not np.ptp(data.units, axis=0).any():
        train.refuse("all its vectors are the same. Check the model.")
    pairs, scores = _cross_validate(data, parts, seed, rng)
    reference = _held_out_reference(images, *rows[pairs])
    tried = rank_candidates(
        {method: _errors(reference.design, scores[method]) for method in scores}
    )
    best = tried[0].method
    provenance, told = provenance_of(train)
    shown = {
        name: Predictions(scores[method], [], None, provenance, told)
        for name, method in (("before", NO_CHANGE), ("after", best))
    }
    compared = compare_systems(shown, reference)
    before, after = compared.systems
    chosen = next(fitted for fitted in candidates(data, parts, seed) if fitted.method == best)
    selection = Selection(
        helped=best != NO_CHANGE,
        trials=tried,
        before=before,
        after=after,
        differences=next((pair.differences for pair in compared.comparisons), None),
        choice=compared.choice,
        more_misses=more_misses(before, after),
        comparison=compared,
    )
    return replace(chosen, model=preprocessing_of(train)), selection


def provenance_of(embeddings: Embeddings) -> tuple[Provenance | None, list[Notice]]:
    return read_provenance(embeddings.about, lambda: embeddings.ids)


def training_warnings(
    held_out: list[Notice], given: Embeddings, train: Embeddings, images: Annotations
) -> list[Notice]:
    """Those of the held-out scores, and what may make the correction look better than it is."""
    of_train_alone = set(provenance_of(train)[1]) - set(provenance_of(given)[1])
    warnings = [text.about(train.name) if text in of_train_alone else text for text in held_out]
    if "people" in images.protocol.unknown:
        warnings.append(_UNKNOWN_PEOPLE)
    if set(as_known(given.ids, images.ids)) <= set(images.ids):
        text = (
            f"Every image of {given.name} is a training image, so its scores will flatter the "
            "correction. Hold people out with `fairverify split`, and fit on its "
            "train_annotations.csv."
        )
        warnings.append(Notice("corrected-training-images", text))
    return warnings
