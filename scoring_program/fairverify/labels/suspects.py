"""The images and people most likely to be labelled wrongly. See docs/corrections.md.

Scores of any scale are first turned into a likeness: 0 for a typical non-mated pair, and 1
for a typical pair of one person. Several submissions are averaged on that scale.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd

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


_UNLIKE = 0.5  # below this, a pair looks more non-mated than mated
_ALIKE = 0.65  # stricter, as there are far more non-mated pairs to pass it by chance
_DUPLICATE_SPREADS = 2.5  # how far above the typical pair of one person a duplicate lies
_MOST_IMAGES = 100_000  # with more, only the listed pairs are searched
_COUPLES, _IMAGES_EACH, _BLOCK = 300, 10, 512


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


def _both_ways(reference: Reference, likeness: Array, chosen: Array) -> pd.DataFrame:
    """Each chosen pair, once from the side of each of its images."""
    first, second = reference.template.first[chosen], reference.template.second[chosen]
    return pd.DataFrame(
        {
            "image": np.append(first, second),
            "other": np.append(second, first),
            "likeness": np.tile(likeness[chosen], 2),
        }
    )


def _wrong_photos(
    reference: Reference, likeness: Array, loss: Array, top: int
) -> dict[int, WrongPhoto]:
    images, template, positive = reference.images, reference.template, reference.design.positive
    mated = _both_ways(reference, likeness, positive & (template.first != template.second))
    matches = _both_ways(reference, likeness, ~positive & (likeness > _ALIKE))
    match = matches.sort_values("likeness", kind="stable").groupby("image").last()
    typical = mated.groupby("image").likeness.median()
    # Of two photos that disagree, the one that matches someone else is the likelier to be wrong.
    suspicion = (1 - typical[typical < _UNLIKE]).add(match.likeness - _ALIKE, fill_value=0)
    suspicion = suspicion[typical.reindex(suspicion.index) < _UNLIKE]
    pairs_of = mated.groupby("image")
    leads: dict[int, WrongPhoto] = {}
    for image in suspicion.sort_values(ascending=False, kind="stable").index:
        pairs = pairs_of.get_group(image)
        unexplained = pairs.likeness[~pairs.other.isin(list(leads))]
        if len(unexplained) and unexplained.median() >= _UNLIKE:
            continue  # it only looked wrong beside a photo that is listed already
        if unexplained.empty and any(leads[other].pairs > 1 for other in pairs.other):
            continue
        twin = match.other.get(image)
        leads[image] = WrongPhoto(
            id=images.ids[image],
            person=images.subjects.words[images.subjects.codes[image]],
            likeness=float(typical[image]),
            pairs=len(pairs),
            compared_with=[images.ids[other] for other in pairs.other.unique()[:3]],
            looks_like=None if twin is None else images.ids[twin],
            share_of_loss=float(loss[template.touching([image]) & positive].sum()),
        )
        if len(leads) == top:
            break
    return leads


def _doubled_people(
    reference: Reference, likeness: Array, loss: Array, chosen: Array, top: int
) -> list[tuple[DoubledPerson, Array]]:
    """Two ids whose pairs look like one person's, each with those of the pairs that are listed."""
    people, images, rows = reference.people, reference.images, np.flatnonzero(chosen)
    ends = people.first[rows], people.second[rows]
    couples = pd.Series(likeness[rows], rows).groupby([np.minimum(*ends), np.maximum(*ends)])
    table = couples.agg(["mean", "size"])
    # One pair alone may be two look-alikes, so a couple with more pairs comes first.
    weight = (table["mean"] * table["size"] / (table["size"] + 0.5))[table["mean"] > _ALIKE]
    leads = []
    for couple in weight.nlargest(top).index:
        between = rows[(np.minimum(*ends) == couple[0]) & (np.maximum(*ends) == couple[1])]
        listed = between[between < len(loss)]
        person = DoubledPerson(
            people=(images.subjects.words[couple[0]], images.subjects.words[couple[1]]),
            likeness=float(likeness[between].mean()),
            pairs=len(between),
            ids=_ids(reference, between[likeness[between].argmax()]),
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
    """The listed pairs, and then those of the people whose nearest images are the most alike.

    The nearest pair alone is the luckiest of many, so those people's other pairs come too.
    """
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
    candidates, couples = [], set[frozenset[int]]()
    for row in np.argsort(-closeness, kind="stable"):
        if len(couples) == _COUPLES:
            break
        candidates.append((row, nearest[row]))
        if (couple := frozenset(person[[row, nearest[row]]].tolist())) not in couples:
            couples.add(couple)
            members, other = (
                np.flatnonzero(person == person[end])[:_IMAGES_EACH] for end in candidates[-1]
            )
            candidates += [(a, b) for a in members for b in other]
    first, second = used[np.array(candidates).T]
    keys, places = np.unique(unordered_key(first, second, len(pairs.ids)), return_index=True)
    new = places[~np.isin(keys, unordered_key(pairs.first, pairs.second, len(pairs.ids)))]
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
    photos = _wrong_photos(truth, likeness[rows], loss, top)
    is_non_mated = ~wider.design.positive & ~wider.template.touching(list(photos))
    people = _doubled_people(wider, likeness, loss, is_non_mated, top)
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
