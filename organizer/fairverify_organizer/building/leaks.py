"""Probes that try to tell the labels from the template and the photos' files alone.

Those of the list's shape guess as an adversary would, who is told one bit for each group: which
way round to read a guess there. Any weak model would supply that.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias

import numpy as np
import scipy  # its parts load on first use

from fairverify import Reference
from fairverify.io.documents import read_json
from fairverify.io.paths import SPLIT_RECORD, TRAINING, Kit
from fairverify.io.template import Template
from fairverify.io.terminal import progress
from fairverify.labels.photos import find_photos
from fairverify.metrics.arrays import Array, unordered_key
from fairverify.metrics.placements import Placements

from .images import photo_size

TOLERANCE = 0.05
_SHAPE_TOLERANCE = 0.08  # wider, since it is the best of several guesses, each given some help
_SIZE_TOLERANCE = 0.1  # the files of one person's photos are a little alike by their content
_NEVER_CHANCE = 0.6
_SAMPLED_PAIRS = 20_000
_Sparse: TypeAlias = "scipy.sparse.csr_matrix"
_MOST_PAIRS = 120_000  # a longer list is coloured on a random part of its images
_MEETINGS = 12  # other pairs that each pair is compared with, at each of its two images
_ROUNDS = 400
_CAUSES = {
    "id_distance": "one person's ids are close together",
    "row_position": "the rows are not shuffled",
    "id_frequency": "how often an id occurs depends on the label",
    "frequency_gap": "the two ids of a pair occur about equally often in one class",
    "shared_partners": "one person's images form a cluster in the list of pairs",
    "list_shape": "the list's shape, or a pair's group, tells the two kinds of pair apart",
    "photo_pixels": "one person's photos have about one size in pixels",
    "photo_bytes": "one person's photos have about one size in bytes",
}
DESIGN = "blocks"  # in a kit's build.json. Earlier releases named none.
_MIRRORED = (
    "an earlier release of fairverify made the negative pairs a mirror of the positive ones, and "
    "such a list can give nearly every label away"
)
_REBUILD = "Make new ids, pairs and photos with `fairverify build`, without --keep-sizes."
IF_BY_GROUP = (
    "Some group has too few people with two photos. Merge it with another, or build with --submit "
    "embeddings."
)
_IF_MIRRORED = (
    "Before a launch, run `fairverify build` again. After one, a template that is not yet out can "
    "still be replaced. If it is out, treat its labels as known: let no entry win unless "
    "`fairverify verify` reproduces it and its probe passes, and read the winners' code. "
    "docs/pairs.md has the steps."
)


@dataclass(frozen=True)
class LeakProbe:
    auc: float
    leak: bool


def _judged(auc: float, positive: Array, tolerance: float) -> LeakProbe:
    """A leak is an AUC further from 0.5 than the tolerance, and than chance on so few pairs."""
    chance = 3.3 * np.sqrt((len(positive) + 1) / (12 * positive.sum() * (~positive).sum()))
    return LeakProbe(auc, leak=bool(abs(auc - 0.5) > max(tolerance, chance)))


def probe(positive: Array, values: Array, tolerance: float = TOLERANCE) -> LeakProbe:
    return _judged(Placements.of(positive, values.astype(float)).auc(), positive, tolerance)


def _graph(first: Array, second: Array, size: int) -> _Sparse:
    ends = np.r_[first, second], np.r_[second, first]
    return scipy.sparse.csr_matrix((np.ones(2 * len(first), bool), ends), (size, size))


def _parts(graph: _Sparse) -> Array:
    """For each image, the number of the connected part of the list that it lies in."""
    return scipy.sparse.csgraph.connected_components(graph, directed=False)[1]


def block_size(pairs: Template) -> int | None:
    """If the list is every pair, once, within disjoint blocks of one size: that size."""
    first, second, size = pairs.first, pairs.second, len(pairs.ids)
    graph = _graph(first, second, size)
    if graph.nnz != 2 * len(first):  # a repeat, or an image paired with itself
        return None
    members = np.bincount(part := _parts(graph))[part][pairs.used]
    is_complete = (np.diff(graph.indptr)[pairs.used] == members - 1).all()
    return int(members[0]) if is_complete and not np.ptp(members) else None


def shared_partners(pairs: Template, rows: Array) -> Array:
    """For some pairs, how many third images are paired with both of theirs."""
    links = _graph(pairs.first, pairs.second, len(pairs.ids))
    return np.concatenate(
        [
            links[pairs.first[part]].multiply(links[pairs.second[part]]).getnnz(axis=1)
            for part in np.array_split(rows, len(rows) // 2000 + 1)
        ]
    )


def _relations(first: Array, second: Array, size: int, rng: np.random.Generator) -> _Sparse:
    """Two pairs that share an image are likely of one kind if they close a triangle, and else not.

    Each row averages some pairs of the first sort, less some of the second.
    """
    count = len(first)
    near, far = np.r_[first, second], np.r_[second, first]  # each pair, seen from both images
    by_image, degree = np.argsort(near, kind="stable"), np.bincount(near, minlength=size)
    one = np.repeat(np.arange(2 * count), _MEETINGS)
    other = by_image[(np.cumsum(degree) - degree)[near[one]] + rng.integers(degree[near[one]])]
    closes = np.isin(unordered_key(far[one], far[other], size), unordered_key(first, second, size))

    def averaging(chosen: Array) -> _Sparse:
        links = _graph(one[chosen] % count, other[chosen] % count, count).astype(np.float32)
        weights = scipy.sparse.diags(1 / np.diff(links.indptr).clip(1).astype(np.float32))
        return (weights @ links).tocsr()

    return averaging(closes) - averaging(~closes & (one != other))


def two_colouring(first: Array, second: Array, size: int, rng: np.random.Generator) -> Array:
    """The split of the pairs in two that best fits those relations: their leading eigenvector."""
    relations = _relations(first, second, size, rng)
    part = _parts(_graph(first, second, size))[first]
    colour = rng.standard_normal(len(first), np.float32)
    for _ in range(_ROUNDS):  # power iteration, in each connected part by itself
        colour += 4 * (relations @ colour)
        colour /= np.sqrt(np.bincount(part, colour**2) + 1e-30)[part]
    return colour


def _with_bits(guess: Array, positive: Array, group: Array) -> float:
    """The AUC of a guess that is turned, group by group, the way that fits the labels."""
    fit = np.bincount(group + 1, np.sign(guess) * (positive - positive.mean()))
    return Placements.of(positive, (guess * np.sign(fit)[group + 1]).astype(float)).auc()


def _shape_auc(pairs: Template, positive: Array, group: Array) -> float:
    """The best AUC of several guesses. Equal blocks leave only one: the same for every pair."""
    by_group = _with_bits(np.ones(len(pairs)), positive, group)
    if block_size(pairs):
        return by_group
    rng, size = np.random.default_rng(0), len(pairs.ids)
    kept = rng.random(size) ** 2 < _MOST_PAIRS / len(pairs)
    rows = np.flatnonzero(kept[pairs.first] & kept[pairs.second])
    pairs, positive, group = pairs.only(rows), positive[rows], group[rows]
    if positive.all() or not positive.any():
        return by_group
    first, second = pairs.first, pairs.second
    degree = np.bincount(np.r_[first, second], minlength=size)
    degrees = degree[first] + degree[second]
    shared = shared_partners(pairs, np.arange(len(pairs)))
    part_size = np.bincount(part := _parts(_graph(first, second, size))[first])[part]
    guesses = [two_colouring(first, second, size, rng)]
    guesses += [trait - np.median(trait) for trait in (degrees, shared / degrees, part_size)]
    return max(by_group, *(_with_bits(guess, positive, group) for guess in guesses))


def _id_places(ids: list[str]) -> Array:
    """Integer ids by value, and text ids by their place in alphabetical order."""
    if all(word.isascii() and word.isdigit() and len(word) < 16 for word in ids):
        return np.array(ids, float)
    return np.argsort(np.argsort(ids)).astype(float)


def _harmless(probes: dict[str, LeakProbe]) -> dict[str, LeakProbe]:
    """What nobody is given cannot leak."""
    return {name: LeakProbe(probed.auc, leak=False) for name, probed in probes.items()}


def leak_probes(reference: Reference, shows_pairs: bool = True) -> dict[str, LeakProbe]:
    """Where participants are shown no pairs, only the ids can leak."""
    positive = reference.design.positive
    first, second = reference.template.first, reference.template.second
    if positive.all() or not positive.any():
        return {}
    size = len(reference.images.ids)
    place = _id_places(reference.images.ids)
    occurs = np.bincount(first, minlength=size) + np.bincount(second, minlength=size)
    rng, sides = np.random.default_rng(0), map(np.flatnonzero, (positive, ~positive))
    rows = np.concatenate([rng.permutation(side)[: _SAMPLED_PAIRS // 2] for side in sides])
    shape = _shape_auc(reference.template, positive, reference.design.group)
    probes = {
        "id_distance": probe(positive, -np.abs(place[first] - place[second])),
        "row_position": probe(positive, np.arange(len(positive))),
        "id_frequency": probe(positive, occurs[first] + occurs[second]),
        "frequency_gap": probe(positive, -np.abs(occurs[first] - occurs[second])),
        "shared_partners": probe(positive[rows], shared_partners(reference.template, rows)),
        "list_shape": _judged(shape, positive, _SHAPE_TOLERANCE),
    }
    # With equal blocks that AUC is no matter of chance: the groups' shares of positives set it.
    if shape > _NEVER_CHANCE and block_size(reference.template):
        probes["list_shape"] = LeakProbe(shape, leak=True)
    return probes if shows_pairs else _harmless(probes) | {"id_distance": probes["id_distance"]}


def _photo_probes(folder: Path, reference: Reference) -> dict[str, LeakProbe]:
    """One person's photos often come from one camera. Only a kit's own photos can be found."""
    pairs, positive, kit = reference.template, reference.design.positive, Kit.around(folder)
    if not kit or positive.all() or not positive.any():
        return {}
    files = find_photos(kit.photos_of(folder.resolve().name), list(pairs.ids))
    if not any(files):
        return {}
    sizes = np.ones((len(files), 3))
    for row, path in enumerate(progress(files, "Measuring photos")):
        if path:
            sizes[row] = *photo_size(path), path.stat().st_size
    gaps = np.abs(np.log(sizes[pairs.first] / sizes[pairs.second]))
    guesses = {"photo_pixels": -gaps[:, :2].sum(axis=1), "photo_bytes": -gaps[:, 2]}
    return {name: probe(positive, guess, _SIZE_TOLERANCE) for name, guess in guesses.items()}


def describe_leaks(probes: dict[str, LeakProbe]) -> list[str]:
    leaking = (name for name in probes if probes[name].leak)
    return [f"{name} has AUC {probes[name].auc:.3f}: {_CAUSES[name]}" for name in leaking]


def is_private_split(folder: Path) -> bool:
    """Did `split` make this, for one's own use? Earlier, it left only its training annotations."""
    marks = (folder / name for name in (SPLIT_RECORD, TRAINING))
    return any(path.exists() for path in marks) and not Kit.around(folder)


def _is_mirrored(folder: Path, published: Reference) -> bool:
    """By the kit's record, since a thin mirror can withstand our guesses and not another's."""
    kit = Kit.around(folder)
    if not (kit and kit.build_record.is_file()) or block_size(published.template):
        return False
    return "design" not in read_json(kit.build_record)


@dataclass(frozen=True)
class Exposure:
    """What a reference's participants could learn from what they are given."""

    given_out: Literal["nothing", "ids", "pairs"]
    probes: dict[str, LeakProbe]
    leak: bool
    leaks: list[str]
    fix: str | None

    @classmethod
    def of(cls, folder: Path, reference: Reference, is_given_out: bool = True) -> "Exposure":
        # An amendment leaves the list of pairs as participants have it, so that is what is probed.
        earlier = earlier_states(folder)
        published = Reference.read(earlier[0]) if earlier else reference
        shows_pairs = not reference.rules.wants_embeddings
        probes = leak_probes(published, shows_pairs) | _photo_probes(folder, published)
        if not is_given_out:
            return cls("nothing", _harmless(probes), False, [], None)
        leaks, fix = describe_leaks(probes), _REBUILD
        if probes and shows_pairs and _is_mirrored(folder, published):
            probes["list_shape"] = LeakProbe(probes["list_shape"].auc, leak=True)
            leaks, fix = [*leaks, _MIRRORED], _IF_MIRRORED
        elif len(leaks) == 1 and probes["list_shape"].leak and block_size(published.template):
            fix = IF_BY_GROUP
        given_out: Literal["ids", "pairs"] = "pairs" if shows_pairs else "ids"
        return cls(given_out, probes, bool(leaks), leaks, fix if leaks else None)


def earlier_states(reference: Path) -> list[Path]:
    """The reference as it was before each amendment, oldest first."""
    states = [path for path in reference.glob("earlier/*") if path.name.isdecimal()]
    return sorted(states, key=lambda path: int(path.name))
