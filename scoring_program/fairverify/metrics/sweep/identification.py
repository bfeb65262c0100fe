"""1:N search. Each person's first image is enrolled, and the other images search."""

from typing import NamedTuple

import numpy as np

from ..arrays import Array
from .every_pair import EveryPair


class Searches(NamedTuple):
    images: Array  # those that search
    false_positive: Array  # for each: someone else's entry was accepted
    false_negative: Array  # its own was not


def search(pairs: EveryPair, cut: float) -> Searches:
    person = pairs.population.person
    is_enrolled = np.zeros(len(person), bool)
    is_enrolled[np.unique(person, return_index=True)[1]] = True
    searchers, outcomes = np.flatnonzero(~is_enrolled), []
    for first, second, _ in (pairs.errors("fmr", cut), pairs.errors("fnmr", cut)):
        is_wrong = np.zeros(len(person), bool)
        is_wrong[first[is_enrolled[second]]] = is_wrong[second[is_enrolled[first]]] = True
        outcomes.append(is_wrong[searchers])
    return Searches(searchers, *outcomes)
