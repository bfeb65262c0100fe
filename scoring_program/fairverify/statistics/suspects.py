"""The images and people most likely to be labelled wrongly. See docs/corrections.md.

Scores of any scale are first turned into a likeness: 0 for a typical pair of strangers, and 1
for a typical pair of one person. Several submissions are averaged on that scale.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from ..errors import FairverifyError, FaultyReferenceError, count, first_few, quote
from ..inputs.reference import Reference
from ..inputs.submission import Predictions
from ..metric.arrays import Array
from ..metric.placements import Placements
from ..metric.scores import SCORES, measure
from ..result import Facts
from .influence import person_totals
from .neighbours import MOST_IMAGES, unlisted_pairs

_UNLIKE = 0.5  # below this, a pair looks more like strangers than like one person
_ALIKE = 0.65  # stricter, as there are far more pairs of strangers to pass it by chance
_DUPLICATE_SPREADS = 2.5  # how far above the typical pair of one person a duplicate lies
_FEW_PEOPLE, _FEW_PAIRS = 10, 0.05


def _loss(placements: Placements) -> Array:
    """Each pair's share of 1 - AUC. The shares of each side sum to 1, unless there is no loss."""
    loss = np.zeros(len(placements.level))
    for side in (True, False):
        rows = np.flatnonzero(placements.positive == side)
        lost = 1 - placements.shares(rows, side)
        loss[rows] = lost / (lost.sum() or 1)
    return loss


def concentration_warnings(placements: Placements, reference: Reference) -> list[str]:
    loss, found = _loss(placements), []
    for side, title in ((True, "same-person"), (False, "different-people")):
        rows = np.flatnonzero(placements.positive == side)
        carried, pairs = (
            person_totals(reference.people, rows, values, side) / (1 if side else 2)
            for values in (loss[rows], np.full(len(rows), 1 / len(rows)))
        )
        order = np.argsort(-carried, kind="stable")
        few = order[: np.searchsorted(np.cumsum(carried[order]), 0.5, "right") + 1]
        if len(few) <= _FEW_PEOPLE and pairs[few].sum() <= _FEW_PAIRS:
            names = first_few((quote(reference.images.subjects.words[p]) for p in few), len(few))
            found.append(
                f"{carried[few].sum():.0%} of the AUC lost on {title} pairs comes from "
                f"{count(len(few), 'person', 'people')} with {pairs[few].sum():.1%} of those "
                f"pairs: {names}. The scores rest on them, and wrong labels are a common cause. "
                "`fairverify suspects` shows which images to check."
            )
    return found


def _likeness(name: str, scores: Array, positive: Array) -> Array:
    """`positive` is about the first of the scores, which set the scale for all."""
    strangers, same = (
        np.quantile(scores[: len(positive)][positive == side], 0.5, method="lower")
        for side in (False, True)
    )
    if same <= strangers:
        raise FairverifyError(
            f"{name}: its same-person pairs score no higher than its other pairs, so it cannot "
            "point to wrong labels. Leave it out or, if the scores are distances, negate them."
        )
    return (scores - strangers) / (same - strangers)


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


def _wrong_photos(reference: Reference, likeness: Array, top: int) -> dict[int, Facts]:
    images, template, positive = reference.images, reference.template, reference.design.positive
    own = _both_ways(reference, likeness, positive & (template.first != template.second))
    matches = _both_ways(reference, likeness, ~positive & (likeness > _ALIKE))
    match = matches.sort_values("likeness", kind="stable").groupby("image").last()
    typical = own.groupby("image").likeness.median()
    # Of two photos that disagree, the one that matches someone else is the likelier to be wrong.
    doubt = (1 - typical[typical < _UNLIKE]).add(match.likeness - _ALIKE, fill_value=0)
    doubt = doubt[typical.reindex(doubt.index) < _UNLIKE].sort_values(
        ascending=False, kind="stable"
    )
    pairs_of = own.groupby("image")
    found: dict[int, Facts] = {}
    for image in doubt.index:
        pairs = pairs_of.get_group(image)
        unexplained = pairs.likeness[~pairs.other.isin(list(found))]
        if len(unexplained) and unexplained.median() >= _UNLIKE:
            continue  # it only looked wrong beside a photo that is listed already
        if unexplained.empty and any(found[other]["pairs"] > 1 for other in pairs.other):
            continue
        twin = match.other.get(image)
        found[image] = {
            "id": images.ids[image],
            "person": images.subjects.words[images.subjects.codes[image]],
            "likeness": float(typical[image]),
            "pairs": len(pairs),
            "compared_with": [images.ids[other] for other in pairs.other.unique()[:3]],
            "looks_like": None if twin is None else images.ids[twin],
        }
        if len(found) == top:
            break
    return found


def _doubled_people(
    reference: Reference, likeness: Array, chosen: Array, top: int
) -> list[tuple[Facts, Array]]:
    """Two ids whose pairs look like one person's, each with the rows of those pairs."""
    people, images, rows = reference.people, reference.images, np.flatnonzero(chosen)
    ends = people.first[rows], people.second[rows]
    couples = pd.Series(likeness[rows], rows).groupby([np.minimum(*ends), np.maximum(*ends)])
    table = couples.agg(["mean", "size"])
    # One pair alone may be two look-alikes, so a couple with more pairs comes first.
    weight = (table["mean"] * table["size"] / (table["size"] + 0.5))[table["mean"] > _ALIKE]
    found = []
    for couple in weight.nlargest(top).index:
        own = rows[(np.minimum(*ends) == couple[0]) & (np.maximum(*ends) == couple[1])]
        row = {
            "people": [images.subjects.words[person] for person in couple],
            "likeness": float(likeness[own].mean()),
            "pairs": len(own),
            "ids": _ids(reference, own[likeness[own].argmax()]),
        }
        found.append((row, own))
    return found


def _ids(reference: Reference, row: int) -> list[str]:
    pairs = reference.template
    return [pairs.ids[pairs.first[row]], pairs.ids[pairs.second[row]]]


def _near_duplicates(reference: Reference, likeness: Array, top: int) -> Array:
    spread = np.quantile(likeness[reference.design.positive], 0.84) - 1
    distinct = reference.template.first != reference.template.second
    rows = np.flatnonzero(distinct & (likeness > 1 + _DUPLICATE_SPREADS * max(spread, 0)))
    return rows[np.argsort(-likeness[rows], kind="stable")[:top]]


def _without(reference: Reference, scores: Array, before: Facts, dropped: Array) -> Facts:
    """The scores with some pairs left out, and the share of each that those pairs explain."""
    design = reference.only(~dropped).design
    try:
        design.require_defined()
    except FaultyReferenceError:
        return {"pairs": int(dropped.sum()), "scores": None, "share": None}
    after = measure(design, scores[~dropped]).scores
    best = {"accuracy": 1, "bias_positive": 0, "bias_negative": 0}
    share = {
        key: 1 - (after[key] - best[key]) / (before[key] - best[key])
        if before[key] != best[key]
        else None
        for key in SCORES
    }
    return {"pairs": int(dropped.sum()), "scores": after, "share": share}


def _widened(
    entries: Mapping[str, Predictions], reference: Reference
) -> tuple[Reference, dict[str, Array]]:
    """With vectors, the search need not stop at the listed pairs. Those stay first."""
    pairs, vectors = reference.template, [e.embeddings for e in entries.values() if e.embeddings]
    if len(vectors) < len(entries) or pairs.pooling is not None or len(pairs.used) > MOST_IMAGES:
        return reference, {name: entry.scores for name, entry in entries.items()}
    first, second = unlisted_pairs(vectors[0], reference)
    wider = replace(
        pairs, first=np.append(pairs.first, first), second=np.append(pairs.second, second)
    )
    scores = {name: own.pair_scores(wider)[0] for name, own in zip(entries, vectors, strict=True)}
    return Reference(reference.images, wider), scores


def find_suspects(entries: Mapping[str, Predictions], reference: Reference, top: int) -> Facts:
    """What `suspects --json` prints, with at most `top` rows of each kind."""
    positive, template = reference.design.positive, reference.template
    wider, scores = _widened(entries, reference)
    likeness = np.mean([_likeness(name, own, positive) for name, own in scores.items()], axis=0)
    listed = len(reference)
    measured = {name: measure(reference.design, entry.scores) for name, entry in entries.items()}
    loss = np.mean([_loss(found.placements) for found in measured.values()], axis=0)
    photos = _wrong_photos(reference, likeness[:listed], top)
    dropped = {kind: np.zeros(len(reference), bool) for kind in ("images", "people", "duplicates")}
    for image, row in photos.items():
        pairs = (template.first == image) | (template.second == image)
        row["share_of_loss"] = float(loss[pairs & positive].sum())
        dropped["images"] |= pairs
    is_doubted = np.isin([wider.template.first, wider.template.second], list(photos)).any(axis=0)
    people = _doubled_people(wider, likeness, ~wider.design.positive & ~is_doubted, top)
    for row, own in people:
        row["share_of_loss"] = float(loss[own[own < listed]].sum())
        dropped["people"][own[own < listed]] = True
    duplicates = _near_duplicates(wider, likeness, top)
    dropped["duplicates"][duplicates[duplicates < listed]] = True
    dropped["all"] = np.logical_or.reduce(list(dropped.values()))
    return {
        "images": list(photos.values()),
        "people": [row for row, _ in people],
        "duplicates": [
            {
                "ids": _ids(wider, row),
                "likeness": float(likeness[row]),
                "same_person": bool(wider.design.positive[row]),
            }
            for row in duplicates
        ],
        "submissions": [
            {
                "name": name,
                "scores": found.scores,
                "without": {
                    kind: _without(reference, entries[name].scores, found.scores, rows)
                    for kind, rows in dropped.items()
                },
            }
            for name, found in measured.items()
        ],
        "searched": "listed pairs" if wider is reference else "all images",
        "signature": reference.signature,
        "warnings": [f"{name}: {text}" for name, e in entries.items() for text in e.warnings]
        + reference.warnings,
    }
