"""Who is in each sample of a pair list."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..errors import FairverifyError, few_quoted, quote
from ..kit.photos import without_suffix
from ..metric.arrays import Array
from .lists import PairList

_DEEPEST = 12
_NEARLY_RIGHT = 0.75  # of the labels: such a rule is the right one, on a list with some errors


@dataclass(frozen=True)
class Samples:
    names: Array
    first: Array  # for each pair, as positions in `names`
    second: Array
    own_people: Array | None  # from the list's own columns

    @classmethod
    def of(cls, pairs: PairList) -> "Samples":
        names, people = pairs.both(), pairs.both("person") if "person:a" in pairs.rows else None
        codes, distinct = pd.factorize(names)
        if people is not None:
            own = np.empty(len(distinct), object)
            own[codes] = people
            if (own[codes] != people).any():  # samples are numbered within each person
                codes, distinct = pd.factorize(people + "/" + names)
                own = np.empty(len(distinct), object)
                own[codes] = people
            people = own
        first, second = np.split(codes, 2)
        return cls(np.asarray(distinct, object), first, second, people)

    def contradictions(self, people: Array, label: Array) -> Array:
        codes = pd.factorize(people)[0]
        return np.flatnonzero((codes[self.first] == codes[self.second]) != label)


@dataclass(frozen=True)
class Identities:
    how: str
    names: Array  # for each sample
    keys: Array  # each sample's row in the table of subjects, which may name people another way
    are_known: bool = True


def _path_part(depth: int, whole: bool) -> Callable[[str], str]:
    def rule(name: str) -> str:
        parts = name.split("/")
        return "/".join(parts[:depth]) if whole else parts[min(depth, len(parts)) - 1]

    return rule


def _file_part(mark: str, last: bool) -> Callable[[str], str]:
    def rule(name: str) -> str:
        file = without_suffix(name.rpartition("/")[2])
        return (file.rsplit(mark, 1) if last else file.split(mark, 1))[0]

    return rule


def _readings(samples: Samples, depth: int | None) -> Iterator[tuple[str, Array]]:
    """The ways in which a sample's name may show its person, the likeliest first."""
    if samples.own_people is not None and not depth:
        yield "the list's own columns", samples.own_people
    deepest = min(max(name.count("/") for name in samples.names), _DEEPEST)
    rules = {}
    for level in [depth] if depth else range(1, deepest + 1):
        rules[f"part {level} of each path"] = _path_part(level, whole=False)
        if level > 1:
            rules[f"the first {level} parts of each path"] = _path_part(level, whole=True)
    if not depth:
        rules["each file's folder"] = lambda name: (
            name.rpartition("/")[0].rpartition("/")[2] or name
        )
        for mark in "_-":
            rules[f"each name up to its last {mark!r}"] = _file_part(mark, last=True)
            rules[f"each name up to its first {mark!r}"] = _file_part(mark, last=False)
    for how, rule in rules.items():
        people = np.array(list(map(rule, samples.names)), object)
        if depth or (people != list(map(without_suffix, samples.names))).any():
            yield how, people


def _linked(samples: Samples, label: Array) -> Array:
    """Samples that same-person pairs join. One person may still fall into several such sets."""
    from scipy.sparse import coo_matrix
    from scipy.sparse.csgraph import connected_components

    links = np.ones(label.sum()), (samples.first[label], samples.second[label])
    codes = connected_components(coo_matrix(links, (len(samples.names),) * 2), directed=False)[1]
    return np.char.add("set ", codes.astype(str)).astype(object)


def find_people(
    pairs: PairList,
    samples: Samples,
    subjects: Collection[str],
    owners: Mapping[str, str] | None,
    depth: int | None,
) -> Identities:
    """The reading of the names that agrees with the labels and the table of subjects."""
    label = pairs.rows.label.to_numpy(bool) if "label" in pairs.rows else None
    if owners is not None:
        found = [owners.get(name) or owners.get(without_suffix(name)) for name in samples.names]
        if lost := [name for name, person in zip(samples.names, found, strict=True) if not person]:
            raise FairverifyError(
                f"The table of samples has no row for {few_quoted(lost)}. "
                "Give each sample's person."
            )
        readings = {"the table of samples": np.array(found, object)}
    else:
        readings = dict(_readings(samples, depth))
    is_told = owners is not None or depth or samples.own_people is not None

    def listed(keys: Array) -> int:
        return sum(key in subjects for key in keys)

    stems = np.array(list(map(without_suffix, samples.names)), object)
    keys = max([*readings.values(), samples.names, stems], key=listed)
    if label is None:
        by_table = [
            how for how, people in readings.items() if subjects and people is keys and listed(keys)
        ]
        if not is_told and not by_table:
            raise FairverifyError(
                f"{pairs.rows.file.iloc[0]}: nothing shows who is in {quote(samples.names[0])}. "
                "Add the labels with --labels, a row for each person with --subjects, or say where "
                "the people are with --people, --person-depth or --samples."
            )
        how = next(iter(readings)) if is_told and not (depth and by_table) else by_table[0]
        return Identities(how, readings[how], keys)
    wrong = {how: samples.contradictions(people, label) for how, people in readings.items()}

    def merit(how: str) -> tuple[int, int]:
        return len(wrong[how]), -listed(readings[how])

    candidates = list(readings)[: 2 if depth else 1] if is_told else list(readings)
    if best := min(candidates, key=merit, default=None):
        if not len(wrong[best]):
            return Identities(
                best, readings[best], readings[best] if listed(readings[best]) else keys
            )
        contradicted = np.bincount(label[wrong[best]], minlength=2)
        right_share = 1 - contradicted / np.bincount(label, minlength=2).clip(1)
        is_in_table = subjects and readings[best] is keys and listed(keys)
        if is_told or right_share.min() >= _NEARLY_RIGHT or is_in_table:
            problem = f"the label contradicts the people, who were taken from {best},"
            pairs.refuse(wrong[best], problem, "Correct the label or the ids.")
    people = _linked(samples, label)
    if len(clashes := samples.contradictions(people, label)):
        problem = "other pairs show these two to be one person, but the label says not,"
        pairs.refuse(clashes, problem, "Correct the labels.")
    return Identities("nowhere", people, keys, are_known=False)
