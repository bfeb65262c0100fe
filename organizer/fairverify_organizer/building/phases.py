"""Drawing each phase's people and pairs, and what an organizer should be told about them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np
import pandas as pd

from fairverify import Reference
from fairverify.encoding import IfAny
from fairverify.errors import FaultyReferenceError, Notice
from fairverify.io.annotations import Annotations
from fairverify.io.ids import IdIndex
from fairverify.io.rules import PhaseRules
from fairverify.io.template import Template
from fairverify.io.text import spreadsheet_text
from fairverify.metrics.arrays import Array
from fairverify.metrics.shapes import PerSide
from fairverify.stats.influence import thin_groups

from .leaks import IF_BY_GROUP, LeakProbe, describe_leaks, leak_probes
from .pairing import MOST_IMAGES, SMALLEST_BLOCK, choose_pairs
from .secret import generator

# Where one group's people have many more images than another's, a pair's group hints at its
# label. Then fewer images of each person are taken, and perhaps nobody who has only one.
_MOST_IMAGES = (MOST_IMAGES, 16, 8, 6, 4, 3, 2)
_TRIES = 5  # a short list may miss every complete stratum by chance


@dataclass(frozen=True)
class SplitSize:
    people: int
    images: int
    pairs: IfAny[int] = None  # the training split has none
    complete_strata: IfAny[PerSide[int]] = None
    probes: IfAny[dict[str, LeakProbe]] = None


def split_people(
    subject: Array, group: Array, shares: tuple[float, ...], rng: np.random.Generator
) -> Array:
    """Each image's position in `shares`.

    Each group is divided on its own, evenly along its people's numbers of images. People with
    no group can be in no pair, so they all go to the first.
    """
    people = subject.max() + 1
    votes = np.zeros((people, group.max() + 1), int)
    np.add.at(votes, (subject[group >= 0], group[group >= 0]), 1)
    home, size = votes.argmax(axis=1), votes.max(axis=1)
    split = np.zeros(people, int)
    for code in range(votes.shape[1]):
        members = rng.permutation(np.flatnonzero((home == code) & (size > 0)))
        members = members[np.argsort(-size[members], kind="stable")]
        counts = np.rint(np.array(shares) / sum(shares) * len(members)).astype(int)
        if len(members) >= 5:  # a negative pair needs two people
            counts[1:] = np.maximum(counts[1:], 2)
        counts[0] = max(len(members) - counts[1:].sum(), 0)
        places = np.concatenate([(np.arange(n) + rng.random(n)) / max(n, 1) for n in counts])
        labels = np.repeat(np.arange(len(counts)), counts)
        split[members] = labels[np.argsort(places)][: len(members)]
    return split[subject]


def scorable(images: Annotations, draw: Callable[[], Iterable[Array]]) -> Reference:
    index = IdIndex(images.ids)
    for _ in range(_TRIES):
        reference = Reference(images, Template(index, *draw()))
        if all(cells.defined for cells in reference.design.sides):
            break
    reference.design.require_defined()
    return reference


def _without_singles(images: Annotations, chosen: Array) -> Array:
    """Less the people with one photo, except in a group that would then be lost."""
    group, subject = images.classes(images.protocol.protected).codes + 1, images.subjects.codes
    kept = chosen & (np.bincount(subject, chosen)[subject] > 1)
    return kept | (chosen & (np.bincount(group, kept)[group] < 2 * SMALLEST_BLOCK))


def draw_phase(
    images: Annotations, chosen: Array, phase: str, pairs: int, rules: PhaseRules, secret: str
) -> tuple[Reference, dict[str, LeakProbe]]:
    """The fullest list that does not leak or, if all do, the one that leaks least."""
    fewer, rng = _without_singles(images, chosen), generator(secret, phase)
    choices = [chosen] if (fewer == chosen).all() else [chosen, fewer]
    best: tuple[Reference, dict[str, LeakProbe]] | None = None
    for most, taken in product(_MOST_IMAGES, choices):
        try:
            reference = scorable(images, partial(choose_pairs, images, taken, pairs, rng, most))
        except FaultyReferenceError as problem:
            if best:
                continue
            raise FaultyReferenceError(
                f"The {phase} phase cannot be scored. {problem} A larger --pairs, or a --split "
                f"that gives {phase} more people, may also help."
            ) from None
        probes = leak_probes(reference, shows_pairs=not rules.wants_embeddings)
        if not describe_leaks(probes):
            return reference, probes
        if not best or probes["list_shape"].auc < best[1]["list_shape"].auc:
            best = reference, probes
    assert best
    return best


def phase_warnings(phase: str, reference: Reference, probes: dict[str, LeakProbe]) -> list[Notice]:
    is_by_group = bool(probes) and probes["list_shape"].leak
    fix = IF_BY_GROUP if is_by_group else "Build again, or try another --pairs."
    texts = (f"The {phase} pairs leak: {leak}. {fix}" for leak in describe_leaks(probes))
    warnings: list[Notice] = [Notice("labels-leak", text) for text in texts]
    return warnings + thin_groups(phase, reference.design, reference.people)


def image_list(ids: Iterable[str]) -> str:
    """A table of TEMPLATE_ID. It is sorted, since the order of images can follow their people."""
    names = pd.Series(sorted(ids, key=lambda name: (len(name), name)), name="TEMPLATE_ID")
    return names.map(spreadsheet_text).to_csv(index=False, lineterminator="\n")
