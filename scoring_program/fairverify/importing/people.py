"""Who is in each sample of a pair list. A name shows it only where other evidence agrees."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..errors import FairverifyError, Notice, few_quoted, quote
from ..io.ids import without_suffix
from ..io.protocol import Protocol
from ..labels.namesakes import (
    go_together,
    homes,
    joined_warnings,
    namesakes,
    parted_warnings,
    shortest,
    with_several,
)
from ..labels.table import LabelTable, at_rows
from ..metrics.arrays import Array
from .pair_list import PairList, coded
from .sample_files import read_people
from .source import ListOptions

_DEEPEST = 12
_NEAR, _FAR = 2, 5.5  # above the non-mated scores' lower quartile, in about their deviation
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
    warnings: list[Notice]
    are_known: bool = True


def _above(sample: str, name: str) -> str:
    above, is_folder, _ = f"/{sample}".partition(f"/{name}/")
    return f"{above}/{name}"[1:] if is_folder else name


def _at_depth(samples: Sequence[str], depth: int, is_told: bool) -> Reading:
    parts = [sample.split("/")[:depth] for sample in samples]
    names, paths = [path[-1] for path in parts], list(map("/".join, parts))
    return Reading(f"part {depth} of each path", names, paths, depth, is_told)


def _from_names(samples: Sequence[str]) -> Iterator[Reading]:
    """The likeliest first."""
    depths = {sample.count("/") for sample in samples}
    yield from (_at_depth(samples, n + 1, False) for n in range(min(max(depths), _DEEPEST)))
    folders = [sample.rpartition("/")[0] for sample in samples]
    files = [without_suffix(sample.rpartition("/")[2]) for sample in samples]
    if len(depths) > 1:
        paths = [folder or sample for folder, sample in zip(folders, samples, strict=True)]
        yield Reading("each file's folder", [path.rpartition("/")[2] for path in paths], paths)
    for mark in "_-":
        for end, cut in (("last", str.rsplit), ("first", str.split)):
            if (names := [cut(file, mark, 1)[0] for file in files]) != files:
                paths = [f"{a}/{b}" if a else b for a, b in zip(folders, names, strict=True)]
                yield Reading(f"each name up to its {end} {mark!r}", names, paths)


def readings_of(pairs: PairList, options: ListOptions) -> list[Reading]:
    samples = pairs.samples.words
    if options.samples:
        names = read_people(options.samples, pairs.samples)
        return [Reading("the table of samples", names, names, is_told=True)]
    if options.person_depth:
        return [_at_depth(samples, options.person_depth, True)]
    if pairs.people:
        names = pairs.by_sample(pairs.people)
        paths = list(map(_above, samples, names))
        return [Reading(pairs.read_as.person or "", names, paths, is_told=True)]
    return list(_from_names(samples)) if pairs.has_ids else []


@dataclass(frozen=True, eq=False)
class _Evidence:
    pairs: PairList
    keys: Mapping[Reading, list[str]]  # of each sample's row in the table, by each reading
    groups: Sequence[Sequence[str]]  # a column for each attribute, with a row for each sample
    conditions: Sequence[Sequence[str]]

    def contradictions(self, people: Sequence[str]) -> Array:
        return np.flatnonzero(self.pairs.same(people) != self.pairs.label)

    def errors(self, people: Sequence[str]) -> int:
        return 0 if self.pairs.label is None else len(self.contradictions(people))

    def listed(self, reading: Reading) -> int:
        """The table's rows that it names, if it does so on both sides of the pairs."""
        if not any(keys := self.keys.get(reading, ())):
            return 0
        is_listed = np.array(list(map(bool, keys)))[self.pairs.samples.codes]
        return len(set(keys) - {""}) if is_listed.any(axis=1).all() else 0

    def is_borne_out(self, reading: Reading) -> bool:
        """By the scores: a group holds pairs that look non-mated, and two sessions look mated."""
        low, high = np.sort(coded(self.ways(reading)[0]).codes[self.pairs.samples.codes], axis=0)
        scores, is_mated = pd.DataFrame(self.pairs.scores, range(len(low))), low == high
        scores *= np.sign(scores[is_mated].median() - scores[~is_mated].median())
        lowest, quartile = scores[~is_mated].quantile(0.05), scores[~is_mated].quantile(0.25)
        gaps = (scores - quartile) / (quartile - lowest)  # hidden mated pairs hardly move these
        likest = gaps[~is_mated].groupby([low[~is_mated], high[~is_mated]]).median().max()
        least, usual = gaps[is_mated].min(), gaps[is_mated].median()
        return any((least > _NEAR) & (usual > _FAR) & (likest < _FAR) & (likest < 0.7 * usual))

    def ways(self, reading: Reading) -> list[list[str]]:
        """With namesakes parted by their folders, by their groups alone, or not at all."""
        names, paths = reading.names, reading.paths
        if len(set(paths)) == len(set(names)):
            return [names]
        parted, by_group = shortest(homes(paths, self.groups, self.conditions)), names
        group = ["+".join(values) for values in zip(*self.groups, strict=True)]
        if group and not with_several(zip(paths, group, strict=True)):
            by_group = shortest([f"{a}/{b}" for a, b in zip(group, names, strict=True)])
        if (keys := set(self.keys.get(reading, ())) - {""}) - set(names):  # rows by their paths
            return [parted, by_group, names]
        # One row for a name, or a pair that nothing labels, speaks for one person.
        is_one = bool(keys) or (
            self.pairs.label is None
            and (self.pairs.same(parted) != self.pairs.same(by_group)).any()
        )
        return [by_group, parted, names] if is_one else [parted, by_group, names]

    def identities(self, reading: Reading, people: list[str]) -> Identities:
        """What no label bears out is said."""
        if people != reading.names:
            warnings = parted_warnings(people, "give each sample's person with --samples")
            warnings = [] if self.errors(reading.names) else warnings
            return Identities(f"{reading.how}, within its group or folder", people, warnings)
        joined = namesakes(reading.paths) if len(set(reading.paths)) > len(set(people)) else []
        is_unsure = bool(joined) and not self.errors(reading.paths)
        warnings = joined_warnings(joined, "add the labels, or give --samples")
        return Identities(reading.how, people, warnings if is_unsure else [])

    def choose(self, fitting: dict[Reading, list[str]]) -> Identities:
        """The table settles which of several it is. Nothing else does, between two folders."""
        listed = {reading: self.listed(reading) for reading in fitting}
        most = max(listed.values())
        first, *others = (reading for reading in fitting if 2 * listed[reading] > most or not most)
        for other in others:
            if first.depth and other.depth and not go_together(fitting[other], fitting[first]):
                raise FairverifyError(
                    f"{self.pairs.name}: the person in {quote(self.pairs.samples.words[0], 100)} "
                    f"could be {quote(first.names[0])} or {quote(other.names[0])}. Give "
                    f"--person-depth {first.depth} or --person-depth {other.depth}."
                )
        best = max([first, *others], key=listed.__getitem__)
        people, size = self.identities(best, fitting[best]), len(set(fitting[best]))
        if coarser := [other for other in (first, *others) if 2 * len(set(fitting[other])) <= size]:
            text = (
                f"The person in {quote(self.pairs.samples.words[0], 100)} was taken to be "
                f"{quote(best.names[0])}, but {quote(coarser[0].names[0])} fits the labels too. "
                "If it is that, give each sample's person with --samples."
            )
            people.warnings.append(Notice("person-could-be-coarser", text))
        return people

    def refuse_if_near(self, reading: Reading, people: Sequence[str]) -> None:
        pairs, wrong = self.pairs, self.contradictions(people)
        assert pairs.label is not None
        errors = np.bincount(pairs.label[wrong], minlength=2)
        right = 1 - errors / np.bincount(pairs.label, minlength=2).clip(1)
        if not right.any():
            raise FairverifyError(
                f"{pairs.name}: every label contradicts the people, who were taken from "
                f"{reading.how}. Turn the labels round, so that 1 means the same person."
            )
        if reading.is_told or right.min() >= _NEARLY_RIGHT or self.listed(reading):
            problem = f"the label contradicts the people, who were taken from {reading.how},"
            fix = (
                "Correct the label or the ids. If it is the system's decision, remove that column."
            )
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
    attributes: Mapping[str, list[str]],
    protocol: Protocol,
) -> Identities:
    """The table, if any, was joined to the `paths` of each reading."""
    keys = {join.way: at_rows(table.keys, join.rows) for join in table.joins} if table else {}
    groups = [attributes[name] for name in protocol.protected]
    evidence = _Evidence(pairs, keys, groups, [attributes[name] for name in protocol.legitimate])
    samples = pairs.samples.words
    if table and not any(reading.is_told for reading in readings):  # then as in every command
        lost = at_rows(samples, np.flatnonzero(table.join.rows < 0))
        if table.people and not lost:
            names = at_rows(table.people.tolist(), table.join.rows)
            readings = [Reading(f"{table.person} of {table.path}", names, names, is_told=True)]
        elif table.people and pairs.label is None:
            raise FairverifyError(
                f"{table.path} names the people, but has no row for {few_quoted(lost)}. Add those "
                "rows, or the list's labels with --labels."
            )
        elif table.join.by_image and pairs.label is None:
            readings = []
    if pairs.label is None:
        shown = [reading for reading in readings if reading.is_told or evidence.listed(reading)]
        if not (readings := shown or list(filter(evidence.is_borne_out, readings))):
            raise pairs.if_no_people or FairverifyError(
                f"{pairs.name}: nothing shows who is in {quote(samples[0])}. Add the labels with "
                "--labels, a row for each person with --subjects, or say where the people are with "
                "--people, --samples or --person-depth (1 for the first folder)."
            )
    best = {reading: min(evidence.ways(reading), key=evidence.errors) for reading in readings}
    errors = {reading: evidence.errors(people) for reading, people in best.items()}
    if fitting := {reading: people for reading, people in best.items() if not errors[reading]}:
        return evidence.choose(fitting)
    if not any(reading.is_told for reading in readings) and not evidence.errors(samples):
        return Identities("the ids themselves", samples, [])
    # To contradict every label is to be nearest.
    if nearest := min(best, key=lambda reading: errors[reading] % len(pairs), default=None):
        evidence.refuse_if_near(nearest, best[nearest])
    return evidence.linked()
