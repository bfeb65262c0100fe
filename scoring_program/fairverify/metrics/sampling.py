"""Drawing people and pairs, for an evaluation of one's own that has nothing to hide."""

import numpy as np

from .arrays import Array, positions_within

USUAL_PAIRS = 500_000


def deal_people(subject: Array, group: Array, rng: np.random.Generator) -> Array:
    """For each image, its person's place from 0 to 1. Any range holds its share of every group."""
    home = np.full(subject.max() + 1, -1)
    np.maximum.at(home, subject, group)
    place = np.zeros(len(home))
    for code in np.unique(home):
        members = rng.permutation(np.flatnonzero(home == code))
        place[members] = (np.arange(len(members)) + rng.random()) / len(members)
    return place[subject]


def _fair_shares(supply: Array, total: int) -> Array:
    """Equal shares of `total`, and where one cannot be filled, more for the others."""
    shares, left = np.zeros(len(supply), np.int64), total
    for done, place in enumerate(np.argsort(supply, kind="stable")):
        shares[place] = min(supply[place], left // (len(supply) - done))
        left -= shares[place]
    return shares


def _draw(
    starts: Array, partners: Array, owner: Array, total: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Distinct pairs (i, j) with j among the `partners[i]` places from `starts[i]`.

    Owners are runs of places, and share the pairs equally as far as they can.
    """
    ends = np.cumsum(partners)
    supply = np.bincount(owner, partners).astype(np.int64)
    shares = _fair_shares(supply, total)
    picks = positions_within(shares)
    for at, size, share in zip(np.cumsum(shares) - shares, supply, shares, strict=True):
        if share < size:
            picks[at : at + share] = rng.choice(size, share, replace=False, shuffle=False)
    picks += np.repeat(np.cumsum(supply) - supply, shares)
    first = np.searchsorted(ends, picks, "right")
    return first, starts[first] + picks - (ends - partners)[first]


def same_group_pairs(
    subject: Array, group: Array, most: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """At most `most` pairs, of which at most half are positive. Group -1 is left out.

    People get equal shares of the positive pairs, and groups of the negative ones.
    """
    rows = np.flatnonzero(group >= 0)
    if not len(rows):
        return rows, rows
    rows = rows[np.lexsort((subject[rows], group[rows]))]
    _, group_code = np.unique(group[rows], return_inverse=True)
    _, person = np.unique(group_code * (subject.max() + 1) + subject[rows], return_inverse=True)
    person_end, group_end = (np.cumsum(np.bincount(c))[c] for c in (person, group_code))
    following = np.arange(len(rows)) + 1
    positives = _draw(following, person_end - following, person, most // 2, rng)
    negatives = _draw(person_end, group_end - person_end, group_code, most - len(positives[0]), rng)
    first, second = (rows[np.concatenate(ends)] for ends in zip(positives, negatives, strict=True))
    return first, second
