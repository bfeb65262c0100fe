"""The images and people of a list most likely to be labelled wrongly. See docs/corrections.md."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, TypeAlias

import numpy as np

from ..errors import FairverifyError, Notice, warn
from ..io.embeddings import Embeddings
from ..io.reference import Reference
from ..io.template import Template
from ..io.terminal import progress
from ..metrics.arrays import Array, unordered_key
from ..metrics.cosines import unit_rows
from ..metrics.scores import measure
from ..metrics.shapes import PerScore, ScoreName, Scores
from ..scoring.submission import Predictions, read_predictions
from ..stats.concentration import loss_shares
from .evidence import ALIKE, UNLIKE, Evidence, with_partners

Removal: TypeAlias = Literal["images", "people", "duplicates", "all"]


@dataclass(frozen=True)
class WrongPhoto:
    id: str
    person: str
    likeness: float
    pairs: int
    compared_with: list[str]
    looks_like: str | None
    share_of_loss: float


@dataclass(frozen=True)
class DoubledPerson:
    people: tuple[str, str]
    likeness: float
    pairs: int
    ids: tuple[str, str]  # the most alike of their images
    share_of_loss: float


@dataclass(frozen=True)
class NearDuplicate:
    ids: tuple[str, str]
    likeness: float
    same_person: bool


@dataclass(frozen=True)
class Effect:
    """The scores with some pairs left out, and the share of each that those pairs explain."""

    pairs: int
    scores: Scores | None  # None: too few pairs are left
    share: PerScore[float | None] | None


@dataclass(frozen=True)
class Witness:
    name: str
    scores: Scores
    without: dict[Removal, Effect]


@dataclass(frozen=True)
class Suspects:
    images: list[WrongPhoto]
    people: list[DoubledPerson]
    duplicates: list[NearDuplicate]
    submissions: list[Witness]
    searched: Literal["listed pairs", "all images"]
    signature: str
    warnings: list[Notice]


_DUPLICATE_SPREADS = 2.5  # how far above the typical pair of one person a duplicate lies
_MOST_IMAGES = 100_000  # with more, only the listed pairs are searched
_NEAREST, _BLOCK = 1000, 512


def _likeness(name: str, scores: Array, positive: Array) -> Array:
    """`positive` is about the first of the scores, which set the scale for all."""
    others, same = (
        np.quantile(scores[: len(positive)][positive == side], 0.5, method="lower")
        for side in (False, True)
    )
    if same <= others:
        raise FairverifyError(
            f"{name}: its same-person pairs score no higher than its other pairs, so it cannot "
            "point to wrong labels. Leave it out or, if the scores are distances, negate them."
        )
    return (scores - others) / (same - others)


def _wrong_photos(
    reference: Reference, evidence: Evidence, loss: Array, top: int
) -> dict[int, WrongPhoto]:
    images, photos = reference.images, evidence.photos()
    return {
        image: WrongPhoto(
            id=images.ids[image],
            person=images.subjects.words[images.subjects.codes[image]],
            likeness=float(photos.likeness[image]),
            pairs=int(photos.pairs[image]),
            compared_with=[images.ids[other] for other in others[:3]],
            looks_like=None if np.isnan(rival := photos.rival[image]) else images.ids[int(rival)],
            share_of_loss=float(
                loss[reference.template.touching([image]) & reference.design.positive].sum()
            ),
        )
        for image, others in evidence.unexplained(photos[photos.likeness < UNLIKE], top).items()
    }


def _doubled_people(
    reference: Reference, evidence: Evidence, loss: Array, wrong: list[int], top: int
) -> list[tuple[DoubledPerson, Array]]:
    """Two ids whose pairs look like one person's, each with those of the pairs that are listed."""
    people, images, couples = reference.people, reference.images, evidence.couples(wrong)
    # One pair alone may be two look-alikes, so a couple with more pairs comes first.
    couples["weight"] = couples.likeness * couples.pairs / (couples.pairs + 0.5)
    is_sound, leads = ~reference.template.touching(wrong), []
    for couple in couples[couples.likeness > ALIKE].nlargest(top, "weight").itertuples():
        both = couple.person, couple.other_person
        is_between = np.isin(people.first, both) & np.isin(people.second, both)
        listed = np.flatnonzero(is_between & is_sound & ~reference.design.positive)
        person = DoubledPerson(
            people=(images.subjects.words[both[0]], images.subjects.words[both[1]]),
            likeness=couple.likeness,
            pairs=couple.pairs,
            ids=(images.ids[couple.image], images.ids[couple.other]),
            share_of_loss=float(loss[listed].sum()),
        )
        leads.append((person, listed))
    return leads


def _ids(reference: Reference, row: int) -> tuple[str, str]:
    pairs = reference.template
    return pairs.ids[pairs.first[row]], pairs.ids[pairs.second[row]]


def _near_duplicates(reference: Reference, likeness: Array, top: int) -> Array:
    spread = np.quantile(likeness[reference.design.positive], 0.84) - 1
    distinct = reference.template.first != reference.template.second
    rows = np.flatnonzero(distinct & (likeness > 1 + _DUPLICATE_SPREADS * max(spread, 0)))
    return rows[np.argsort(-likeness[rows], kind="stable")[:top]]


def _without(reference: Reference, scores: Array, before: Scores, dropped: Array) -> Effect:
    design = reference.only(~dropped).design
    if not all(cells.defined for cells in design.sides):
        return Effect(int(dropped.sum()), None, None)
    after = measure(design, scores[~dropped]).scores

    def share(key: ScoreName) -> float | None:
        best = 1 if key == "accuracy" else 0
        return 1 - (after[key] - best) / (before[key] - best) if before[key] != best else None

    return Effect(int(dropped.sum()), after, PerScore.of(share))


def _with_neighbours(reference: Reference, vectors: Embeddings) -> Template:
    """The listed pairs, and then those of the people whose nearest images are the most alike."""
    pairs = reference.template
    used = pairs.used
    units = unit_rows(vectors.select([pairs.ids[code] for code in used]).vectors).astype(np.float32)
    person = reference.images.subjects.codes[used]
    nearest, closeness = np.empty(len(used), int), np.empty(len(used))
    for start in progress(range(0, len(used), _BLOCK), "Searching"):
        rows = slice(start, start + _BLOCK)
        cosines = units[rows] @ units.T
        cosines[person[rows, None] == person] = -2
        nearest[rows], closeness[rows] = cosines.argmax(axis=1), cosines.max(axis=1)
    closest = np.argsort(-closeness, kind="stable")[:_NEAREST]
    first, second = used[
        np.array(np.divmod(with_partners(person, closest, nearest[closest]), len(used)))
    ]
    listed = unordered_key(pairs.first, pairs.second, len(pairs.ids))
    new = ~np.isin(unordered_key(first, second, len(pairs.ids)), listed)
    first, second = np.append(pairs.first, first[new]), np.append(pairs.second, second[new])
    return replace(pairs, first=first, second=second)


def _widened(
    entries: Mapping[str, Predictions], reference: Reference
) -> tuple[Reference, dict[str, Array]]:
    """With vectors, the search need not stop at the listed pairs. Those stay first."""
    pairs, vectors = reference.template, [e.embeddings for e in entries.values() if e.embeddings]
    if len(vectors) < len(entries) or pairs.pooling is not None or len(pairs.used) > _MOST_IMAGES:
        return reference, {name: entry.scores for name, entry in entries.items()}
    wider = _with_neighbours(reference, vectors[0])
    scores = {name: one.pair_scores(wider)[0] for name, one in zip(entries, vectors, strict=True)}
    return Reference(reference.images, wider), scores


def suspects(submissions: Sequence[Path], reference: Path, top: int) -> Suspects:
    """The labels that these submissions cast most doubt on: at most `top` of each kind."""
    truth = Reference.load_with_groups(reference)
    entries = {
        str(path): read_predictions(path, truth.template)
        for path in progress(submissions, "Reading")
    }
    positive, rows = truth.design.positive, np.arange(len(truth))
    wider, scores = _widened(entries, truth)
    likeness = np.mean([_likeness(name, wide, positive) for name, wide in scores.items()], axis=0)
    measured = {name: measure(truth.design, entry.scores) for name, entry in entries.items()}
    loss = np.mean([loss_shares(system.placements) for system in measured.values()], axis=0)
    pairs = wider.template
    evidence = Evidence(truth.images.subjects.codes, pairs.first, pairs.second, likeness)
    photos = _wrong_photos(truth, evidence, loss, top)
    people = _doubled_people(truth, evidence, loss, list(photos), top)
    duplicates = _near_duplicates(wider, likeness, top)
    dropped: dict[Removal, Array] = {
        "images": truth.template.touching(list(photos)),
        "people": np.isin(rows, [row for _, listed in people for row in listed]),
        "duplicates": np.isin(rows, duplicates),
    }
    dropped["all"] = np.logical_or.reduce(list(dropped.values()))

    def witness(name: str) -> Witness:
        listed, before = entries[name].scores, measured[name].scores
        effects = {kind: _without(truth, listed, before, gone) for kind, gone in dropped.items()}
        return Witness(name, before, effects)

    warnings = [notice.about(name) for name, entry in entries.items() for notice in entry.warnings]
    warnings += truth.warnings
    warn(warnings)
    return Suspects(
        images=list(photos.values()),
        people=[person for person, _ in people],
        duplicates=[
            NearDuplicate(_ids(wider, row), float(likeness[row]), bool(wider.design.positive[row]))
            for row in duplicates
        ],
        submissions=list(map(witness, entries)),
        searched="listed pairs" if wider is truth else "all images",
        signature=truth.signature,
        warnings=warnings,
    )
