"""One phase's pairs: every pair within each of some blocks of images.

The blocks are disjoint and of one size, so the list is the same graph whoever is in them, and no
pair's place in it differs from another's. That leaves us free to fill the blocks by the labels.
"""

import heapq
import math

import numpy as np

from fairverify.io.annotations import Annotations
from fairverify.metrics.arrays import Array, factorize, rank_within

SMALLEST_BLOCK = 4  # two people with two images each
_ENOUGH_IMAGES = 30  # of one person; more would only give that person more weight
MOST_IMAGES = 40  # with those that only fill a group's last block
# Blocks twice as large are worth a sixth of a group's images, or 2% of its people, and no more.
_WORTH_OF_IMAGES, _WORTH_OF_PEOPLE = 4, 35


def _run_length(size: int) -> int:
    """How many of a person's images go into one block together."""
    return min(size // 2, _ENOUGH_IMAGES)


class _Queue:
    """One group's images, in the order in which they are taken."""

    def __init__(
        self, rows: Array, subject: Array, kind: Array, most: int, rng: np.random.Generator
    ) -> None:
        """Two images of everyone, then a third, and so on. A *kind* is the legitimate values."""
        rows = rng.permutation(rows)  # or the ids, which participants see, would decide who meets
        person, kind = factorize(subject[rows])[1], kind[rows]
        # A person's kinds of image take turns, so that the rare strata fill. Blanks are in no cell.
        turn = rank_within(person.astype(np.int64) * (kind.max() + 2) + kind + 1)
        order = np.argsort(turn + rng.uniform(0, 2, len(rows)) + len(rows) * (kind < 0))
        rows, person = rows[order], person[order]
        depth = rank_within(person)  # how many of the person's images come earlier
        # Someone with a single image gives no positive pair, and waits for the others' third.
        wave = np.where(np.bincount(person)[person] == 1, 2.5, np.maximum(depth, 1))
        order = np.lexsort((depth, rng.permutation(person.max() + 1)[person], wave))
        order = order[depth[order] < most]
        self.rows, self.person, self.depth = rows[order], person[order], depth[order]

    def supply(self, each: int = _ENOUGH_IMAGES) -> int:
        """How many images there are, with at most so many of each person."""
        return int(np.count_nonzero(self.depth < each))

    def blocks(self, size: int, each: int = _ENOUGH_IMAGES) -> int:
        """As many as hold that supply. Further images fill the last, if there are any."""
        return min(math.ceil(self.supply(each) / size), len(self.rows) // size)

    def deal(self, blocks: int, size: int) -> Array:
        """A row of images for each block."""
        person, depth = self.person[: blocks * size], self.depth[: blocks * size]
        _, run = factorize(person.astype(np.int64) * len(person) + depth // _run_length(size))
        lengths = np.bincount(run)
        home, loads = np.zeros(len(lengths), int), [(0, block) for block in range(blocks)]
        for longest in np.argsort(-lengths, kind="stable").tolist():
            load, emptiest = loads[0]
            home[longest] = emptiest
            heapq.heapreplace(loads, (load + int(lengths[longest]), emptiest))
        # An overfull block passes on the last images of those who have most. Sizes are even, so
        # nobody's first two are parted.
        order = np.argsort(depth, kind="stable")
        block = home[run[order]]
        is_spare = rank_within(block) >= size
        room = size - np.bincount(block[~is_spare], minlength=blocks)
        block[is_spare] = np.repeat(np.arange(blocks), room)
        return self.rows[order[np.argsort(block, kind="stable")]].reshape(blocks, size)


def _block_size(queues: list[_Queue], pairs: int) -> int:
    """As large as leaves room for everyone, unless that wastes much of some group's images."""
    merits: dict[int, float] = {}
    for size in range(SMALLEST_BLOCK, min(len(queue.rows) for queue in queues) + 1, 2):
        blocks = sum(queue.blocks(size, _run_length(size)) for queue in queues)
        if merits and blocks * math.comb(size, 2) > pairs:
            break
        images, people = (
            min(1, *(queue.blocks(size) * size / queue.supply(each) for queue in queues))
            for each in (_ENOUGH_IMAGES, 2)
        )
        merits[size] = size * images**_WORTH_OF_IMAGES * people**_WORTH_OF_PEOPLE
    return max(merits, key=merits.__getitem__)


def _share_out(queues: list[_Queue], size: int, pairs: int) -> Array:
    """Each group's number of blocks. All people's first runs come before anyone's second."""
    first = np.array([queue.blocks(size, _run_length(size)) for queue in queues])
    group = np.repeat(np.arange(len(queues)), [queue.blocks(size) for queue in queues])
    order = np.argsort(rank_within(group) / first[group], kind="stable")
    return np.bincount(group[order[: pairs // math.comb(size, 2)]], minlength=len(queues))


def choose_pairs(
    images: Annotations,
    chosen: Array,
    pairs: int,
    rng: np.random.Generator,
    most: int = MOST_IMAGES,
) -> tuple[Array, Array]:
    """Up to `pairs` same-group pairs of the chosen images, with at most `most` of each person.

    Their order and their sides are random. A group that cannot fill the smallest block is left out.
    """
    group = np.where(chosen, images.classes(images.protocol.protected).codes, -1)
    kind = images.classes(images.protocol.legitimate).codes
    queues = [
        _Queue(np.flatnonzero(group == code), images.subjects.codes, kind, most, rng)
        for code in np.unique(group[group >= 0])
    ]
    if not (queues := [queue for queue in queues if len(queue.rows) >= SMALLEST_BLOCK]):
        return np.empty(0, int), np.empty(0, int)
    size = _block_size(queues, pairs)
    shares = _share_out(queues, size, pairs).tolist()
    blocks = np.vstack([q.deal(share, size) for q, share in zip(queues, shares, strict=True)])
    first, second = (blocks[:, side].ravel() for side in np.triu_indices(size, 1))
    swap, order = rng.random(len(first)) < 0.5, rng.permutation(len(first))
    return np.where(swap, second, first)[order], np.where(swap, first, second)[order]
