"""Who is in each sample of a pair list. A name shows it only where the labels or a table agree."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..errors import FairverifyError, few_quoted, quote
from ..io.photos import without_suffix
from ..labels.namesakes import homes, namesakes, parted_warnings, shortest
from ..labels.tables import LabelTable
from ..metrics.arrays import Array
from .pair_list import PairList, coded

_DEEPEST = 12
_NEARLY_RIGHT = 0.75  # of the labels: such a rule is the right one, on a list with some errors


@dataclass(frozen=True, eq=False)
class Reading:
    """One way in which the samples may show their people."""

    how: str
    names: list[str]  # for each sample
    paths: list[str]  # the same, with the folders above
    depth: int | None = None  # for --person-depth
    is_told: bool = False


@dataclass(frozen=True)
class Identities:
    how: str
    names: list[str]  # for each sample
    warnings: list[str]
    are_known: bool = True


def _above(sample: str, name: str) -> str:
    above, found, _ = f"/{sample}".partition(f"/{name}/")
    return f"{above}/{name}"[1:] if found else name


def _at_depth(samples: Sequence[str], depth: int, is_told: bool) -> Reading:
    parts = [sample.split("/")[:depth] for sample in samples]
    names, paths = [own[-1] for own in parts], list(map("/".join, parts))
    return Reading(f"part {depth} of each path", names, paths, depth, is_told)


def _from_names(samples: Sequence[str]) -> Iterator[Reading]:
    """The likeliest first."""
    depths = {sample.count("/") for sample in samples}
    yield from (_at_depth(samples, n + 1, False) for n in range(min(max(depths), _DEEPEST)))
    folders = [sample.rpartition("/")[0] for sample in samples]
    files = [without_suffix(sample.rpartition("/")[2]) for sample in samples]
    if len(depths) > 1:
        paths = [folder or sample for folder, sample in zip(folders, samples, strict=True)]
        yield Reading("each file's folder", [own.rpartition("/")[2] for own in paths], paths)
    for mark in "_-":
        for end, cut in (("last", str.rsplit), ("first", str.split)):
            if (names := [cut(file, mark, 1)[0] for file in files]) != files:
                paths = [f"{a}/{b}" if a else b for a, b in zip(folders, names, strict=True)]
                yield Reading(f"each name up to its {end} {mark!r}", names, paths)


def readings_of(
    pairs: PairList, owners: Mapping[str, str] | None, depth: int | None
) -> list[Reading]:
    samples = pairs.samples.words
    if owners is not None:
        names = [owners.get(own) or owners.get(without_suffix(own), "") for own in samples]
        if lost := [own for own, name in zip(samples, names, strict=True) if not name]:
            raise FairverifyError(
                f"The table of samples has no row for {few_quoted(lost)}. Give each sample's "
                "person."
            )
        return [Reading("the table of samples", names, names, is_told=True)]
    if depth:
        return [_at_depth(samples, depth, True)]
    if pairs.people:
        names = pairs.by_sample(pairs.people)
        paths = list(map(_above, samples, names))
        return [Reading(pairs.read_as.person or "", names, paths, is_told=True)]
    return list(_from_names(samples)) if pairs.has_ids else []


def _alike(first: Sequence[str], second: Sequence[str]) -> bool:
    return np.array_equal(coded(first).codes, coded(second).codes)


@dataclass(frozen=True, eq=False)
class _Evidence:
    pairs: PairList
    table: LabelTable | None
    groups: Sequence[Sequence[str]]  # a column for each attribute, with a row for each sample
    conditions: Sequence[Sequence[str]]

    def contradictions(self, people: Sequence[str]) -> Array:
        label = self.pairs.label
        return (
            np.empty(0, int) if label is None else np.flatnonzero(self.pairs.same(people) != label)
        )

    def listed(self, reading: Reading) -> int:
        """The table's rows that it names, if it does so on both sides of the pairs."""
        rows, found = self.table.rows if self.table else {}, 0
        for keys in (reading.names, reading.paths):
            is_listed = np.array([key in rows for key in keys])
            if is_listed[self.pairs.samples.codes].any(axis=1).all():
                found = max(found, len(set(keys).intersection(rows)))
        return found

    @cached_property
    def _group(self) -> list[str]:
        return ["+".join(own) for own in zip(*self.groups, strict=True)]

    def ways(self, reading: Reading) -> list[list[str]]:
        """With namesakes parted by their folders, by their groups alone, or not at all."""
        names, paths = reading.names, reading.paths
        if len(set(paths)) == len(set(names)):
            return [names]
        parted, by_group = shortest(homes(paths, self.groups, self.conditions)), names
        if self.groups and len(set(zip(paths, self._group, strict=True))) == len(set(paths)):
            by_group = shortest([f"{a}/{b}" for a, b in zip(self._group, names, strict=True)])
        rows = self.table.rows if self.table else {}
        if not rows.keys().isdisjoint(set(paths) - set(names)):
            return [parted, by_group, names]
        # One row for a name, or a pair that nothing labels, speaks for one person.
        is_crossed = (
            self.pairs.label is None
            and (self.pairs.same(parted) != self.pairs.same(by_group)).any()
        )
        is_one = is_crossed or not rows.keys().isdisjoint(names)
        return [by_group, parted, names] if is_one else [parted, by_group, names]

    def identities(self, reading: Reading, people: list[str]) -> Identities:
        """What no label bears out is said."""
        if people != reading.names:
            is_shown = len(self.contradictions(reading.names))
            warnings = (
                []
                if is_shown
                else parted_warnings(people, "give each sample's person with --samples")
            )
            return Identities(f"{reading.how}, within its group or folder", people, warnings)
        joined = namesakes(reading.paths) if len(set(reading.paths)) > len(set(people)) else []
        text = (
            f"These names occur in several folders, and each counts as one person: "
            f"{few_quoted(joined)}. If they are not, add the labels, or give --samples."
        )
        is_shown = len(self.contradictions(reading.paths))
        return Identities(reading.how, people, [text] * bool(joined and not is_shown))

    def choose(self, fitting: dict[Reading, list[str]]) -> Identities:
        """The table settles which of several it is. Nothing else does, between two folders."""
        listed = {reading: self.listed(reading) for reading in fitting}
        most = max(listed.values())
        first, *others = (own for own in fitting if 2 * listed[own] > most or not most)
        for other in (own for own in others if not _alike(fitting[own], fitting[first])):
            if first.depth and other.depth:
                raise FairverifyError(
                    f"{self.pairs.name}: the person in {quote(self.pairs.samples.words[0], 100)} "
                    f"could be {quote(first.names[0])} or {quote(other.names[0])}. Give "
                    f"--person-depth {first.depth} or --person-depth {other.depth}."
                )
        best = max([first, *others], key=listed.__getitem__)
        found, size = self.identities(best, fitting[best]), len(set(fitting[best]))
        if coarser := [own for own in (first, *others) if 2 * len(set(fitting[own])) <= size]:
            found.warnings.append(
                f"The person in {quote(self.pairs.samples.words[0], 100)} was taken to be "
                f"{quote(best.names[0])}, but {quote(coarser[0].names[0])} fits the labels too. "
                "If it is that, give each sample's person with --samples."
            )
        return found

    def refuse_if_inverted(self, reading: Reading) -> None:
        pairs, same = self.pairs, self.pairs.same(reading.names)
        if (same != pairs.label).all() and same.any() and not same.all():
            raise FairverifyError(
                f"{pairs.name}: every label contradicts the people, who were taken from "
                f"{reading.how}. Turn the labels round, so that 1 means the same person."
            )

    def refuse_if_near(self, reading: Reading, people: Sequence[str]) -> None:
        pairs, wrong = self.pairs, self.contradictions(people)
        assert pairs.label is not None
        errors = np.bincount(pairs.label[wrong], minlength=2)
        right = 1 - errors / np.bincount(pairs.label, minlength=2).clip(1)
        if reading.is_told or right.min() >= _NEARLY_RIGHT or self.listed(reading):
            problem = f"the label contradicts the people, who were taken from {reading.how},"
            fix = "Correct the label or the ids. If it is a decision, leave it out of --columns."
            pairs.refuse(wrong, problem, fix)

    def linked(self) -> Identities:
        """Samples that same-person pairs join. One person may still fall into several such sets."""
        from scipy.sparse import coo_matrix
        from scipy.sparse.csgraph import connected_components

        samples = self.pairs.samples
        first, second = samples.codes[:, self.pairs.label]
        links = coo_matrix((np.ones(len(first)), (first, second)), (len(samples.words),) * 2)
        sets = connected_components(links, directed=False)[1]
        people = [f"as in {samples.words[n]}" for n in np.unique(sets, return_index=True)[1][sets]]
        if len(clashes := self.contradictions(people)):
            problem = "other pairs show these two to be one person, but the label says not,"
            self.pairs.refuse(clashes, problem, "Correct the labels.")
        return Identities("nowhere", people, [], are_known=False)


def find_people(
    pairs: PairList,
    readings: Sequence[Reading],
    table: LabelTable | None,
    groups: Sequence[Sequence[str]],
    conditions: Sequence[Sequence[str]],
) -> Identities:
    evidence, samples = _Evidence(pairs, table, groups, conditions), pairs.samples.words
    if pairs.label is None:
        readings = [own for own in readings if own.is_told or evidence.listed(own)]
        if not readings:
            raise FairverifyError(
                f"{pairs.name}: nothing shows who is in {quote(samples[0])}. Add the labels with "
                "--labels, a row for each person with --subjects, or say where the people are with "
                "--people, --person-depth or --samples."
            )

    def errors(people: Sequence[str]) -> int:
        return len(evidence.contradictions(people))

    best = {own: min(evidence.ways(own), key=errors) for own in readings}
    if fitting := {own: people for own, people in best.items() if not errors(people)}:
        return evidence.choose(fitting)
    if not any(own.is_told for own in readings) and not errors(samples):
        return Identities("the ids themselves", samples, [])
    for own in readings:
        evidence.refuse_if_inverted(own)
    if nearest := min(best, key=lambda own: errors(best[own]), default=None):
        evidence.refuse_if_near(nearest, best[nearest])
    return evidence.linked()
