"""The labels that `evaluate` suspects. See docs/wrong-labels.md.

A model's own errors come in crowds, so a wrong label is one that stands out from its group's worst.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd

from ..encoding import Hidden
from ..io.annotations import Annotations
from ..metrics.arrays import Array, rank_within, rows_by_code, unordered_key
from ..metrics.sweep.every_pair import EveryPair
from .corrections import LabelCorrection
from .evidence import ALIKE, UNLIKE, Evidence, with_partners
from .panel import Panel, distances
from .relabelling import Relabelling

Kind: TypeAlias = Literal["one_person", "wrong_person", "two_groups", "copies"]

_CROWD, _CROWD_SHARE = 10, 0.05  # the most wrong labels of a kind: so many, and this of the people
_EXCESS, _ONE_PERSON, _SURELY_ONE = 0.35, 0.7, 0.9
_STRANGERS, _DRAWN = 0.12, 400  # their most likeness above their group's, and on how many pairs
_SAME_PHOTO = 0.1  # of the distance of a near copy
_COUPLES, _PARTNERS, _SHOWN = 100, 20, 3


@dataclass(frozen=True)
class Suspect:
    kind: Kind
    people: list[str]
    images: list[str]
    group: str | None
    remedy: Hidden[LabelCorrection]  # if the suspicion is right
    photos: Hidden[list[tuple[str, str]]]  # to judge it by, each with its role
    weight: Hidden[float]  # a wrong name's pairs, for the size of their group
    decisive: bool = False


def _candidates(system: EveryPair, most: Array) -> Array:
    """In each group, the pairs of the `most` couples who come closest."""
    population, (first, second, _) = system.population, system.non_mated
    person, people = population.person, len(population.photos)
    couple = unordered_key(person[first], person[second], people)
    rows = np.sort(np.unique(couple, return_index=True)[1])
    group = population.pair_groups(first[rows], second[rows]).astype(int)
    rows = rows[rank_within(group + 1) < most[group]]
    return with_partners(person, first[rows], second[rows])


class _Search:
    def __init__(self, images: Annotations, systems: Sequence[EveryPair]) -> None:
        self.images, self.ids, self.systems = images, images.ids, systems
        self.population = population = systems[0].population
        self.names, self.panel = images.subjects.tolist(), Panel(systems)
        person, panel, self.groups = population.person, self.panel, images.group_names()
        self.members = rows_by_code(person, len(population.photos))
        self.sizes = np.append(population.images_by_group(), len(person))  # last, for no group
        self.people = np.count_nonzero([*population.group_photos, population.photos], axis=1)
        self.crowd = np.minimum(_CROWD + _CROWD_SHARE * self.people, (self.people + 1) / 2)
        keys = np.unique(
            np.concatenate([_candidates(s, _COUPLES + self.people / 2) for s in systems])
        )
        first, second = np.divmod(keys, len(person))
        # A person with many images has pairs to spare.
        step = 1 + population.photos[person[panel.first]] // _PARTNERS
        mated = np.flatnonzero((panel.first + panel.second) % step == 0)
        likeness = panel.likeness(
            pd.concat([panel.mated.take(mated), panel.distances(first, second)])
        )
        ends = np.append(panel.first[mated], first), np.append(panel.second[mated], second)
        self.evidence = Evidence(person, *ends, likeness)

    def _above_crowd(self, values: Array, group: Array, crowd: Array) -> Array:
        """By group, and last for none: what stands out once the `crowd` highest are set aside."""
        level = np.full(len(crowd), -np.inf)
        is_next = rank_within(group.astype(int) + 1) == crowd[group].astype(int)
        level[group[is_next]] = values[is_next]
        return level + self.panel.noise

    def _near_others(self, share: float) -> Array:
        """The images within this share of a near copy's distance of one under another name."""
        images: list[Array] = []
        for system, within in zip(self.systems, self.panel.copy_within, strict=True):
            tail = system.non_mated
            images += tail.only(distances(system, tail) < share * within)[:2]
        return np.concatenate(images)

    def _suspect(
        self, kind: Kind, remedy: LabelCorrection, pairs: int, images: Any, beside: dict[str, Any]
    ) -> Suspect:
        """`beside` are the images to compare them with, by their role."""
        roles = {"Suspect": images} | beside
        photos = [(self.ids[n], role) for role, rows in roles.items() for n in rows[: 2 * _SHOWN]]
        people = list(dict.fromkeys(self.names[n] for rows in roles.values() for n in rows))
        ids, group = [self.ids[n] for n in images], self.groups[images[0]] or None
        weight = pairs / self.sizes[self.population.group[images[0]]]
        return Suspect(kind, people, ids, group, remedy, photos, weight)

    def _usual_likeness(self, images: Array) -> float:
        drawn = np.random.default_rng(0).choice(images, (2, _DRAWN if len(images) else 0))
        pairs = drawn[:, np.not_equal(*self.population.person[drawn])]
        return pd.Series(self.panel.likeness(self.panel.distances(*pairs))).median()

    def _strangers(self, far: Array) -> Array:
        """How many in each group. None if they are alike, as those are that a model fails on."""
        group, counts = self.population.group, np.zeros(len(self.crowd))
        for code in np.unique(group[far]):
            members = np.flatnonzero(group == code)
            own, rest = np.intersect1d(members, far), np.setdiff1d(members, far)
            are_unlike = self._usual_likeness(own) < max(self._usual_likeness(rest), 0) + _STRANGERS
            counts[code] = len(own) * are_unlike
        return counts

    def _stand_out(self, images: Array, excess: Array) -> Array:
        group = self.population.group[images]
        is_worst = ~pd.Index(self.population.person[images]).duplicated()  # of a person's
        bar = self._above_crowd(excess[is_worst], group[is_worst], self.crowd)
        # Photos of other people are no crowd, however many they are.
        many = self.crowd + 2 * self._strangers(images[excess > ALIKE - self.panel.noise])
        among_many = self._above_crowd(excess, group, np.minimum(many, self.sizes / 2))
        return excess > np.minimum(bar, among_many).clip(_EXCESS)[group]

    def wrong_labels(self, judged: set[str | None]) -> Iterator[Suspect]:
        photos = self.evidence.photos().dropna(subset="likeness")
        is_wrong = self._stand_out(photos.index.to_numpy(), photos.excess.to_numpy())
        is_wrong |= photos.index.isin(self._near_others(_SAME_PHOTO)) & (photos.likeness < UNLIKE)
        is_judged = pd.Index(self.ids).isin(judged)[photos.index]
        # Of two people under one name, the one with fewer photos is suspected first.
        is_wrong |= photos.index.isin(self.evidence.outvoted(photos.index[is_wrong & is_judged]))
        wrong = self.evidence.unexplained(photos[is_wrong & ~is_judged])
        for image, others in wrong.items():
            rival = photos.rival[[image]].dropna().astype(int).tolist()
            remedy = LabelCorrection.of_photo(
                self.ids[image], *(self.names[n] for n in (image, *rival))
            )
            beside = {
                "Same label": sorted(others, key=wrong.__contains__)[:_SHOWN],
                "Looks like": rival,
            }
            yield self._suspect("wrong_person", remedy, len(others), [image], beside)
        yield from self._doubled_names(list(wrong), photos.rival[is_wrong & is_judged].dropna())

    def _doubled_names(self, wrong: list[int], rivals: pd.Series) -> Iterator[Suspect]:
        """`rivals` match photos whose labels are ruled right, so their names may be one."""
        population = self.population
        couples = self.evidence.couples(wrong).sort_values("likeness", ascending=False)
        group = population.pair_groups(couples.image.to_numpy(), couples.other.to_numpy())
        above = partial(self._above_crowd, couples.likeness.to_numpy(), group)
        # Even if everyone has two names, those are far fewer couples than a model confuses.
        among_many = (above(_CROWD + self.people / 2) + self.panel.noise).clip(_SURELY_ONE)
        bar = np.minimum(above(self.crowd), among_many)
        is_doubled = couples.likeness > bar.clip(_ONE_PERSON)[group]
        for image, rival in rivals.items():
            one, other = sorted(population.person[[image, int(rival)]])
            is_doubled |= (couples.person == one) & (couples.other_person == other)
        for couple in couples[is_doubled].itertuples():
            both = self.members[couple.person], self.members[couple.other_person]
            few, many = sorted(both, key=len)
            remedy = LabelCorrection.of_names(self.names[few[0]], self.names[many[0]])
            yield self._suspect("one_person", remedy, couple.pairs, few, {"Looks like": many})

    def copies(self) -> Iterator[Suspect]:
        """Each later image, with the first that it is close to, unless strangers are as close."""
        panel, is_crowded = self.panel, np.isin(self.panel.first, self._near_others(1))
        rows = np.flatnonzero(panel.are_copies(panel.mated) & ~is_crowded)
        for row in rows[np.unique(panel.second[rows], return_index=True)[1]]:
            both = panel.first[row], panel.second[row]
            remedy = LabelCorrection.of_copy(*(self.ids[image] for image in both))
            yield self._suspect("copies", remedy, 0, both, {})

    def two_groups(self, wrong: list[str]) -> Iterator[Suspect]:
        """The `wrong` images may show someone else, and so say nothing of this person's group."""
        labels = Relabelling("", self.images)
        for name, by_person in labels.personal().items():
            for person in by_person.nunique().loc[lambda values: values > 1].index:
                given = by_person.get_group(person).drop(wrong, errors="ignore")
                if given.nunique() < 2:
                    continue
                rows, usual = labels.frame.index.get_indexer(given.index), given.mode()[0]
                reason = f"Has several values of {name}. Write set or keep."
                remedy = LabelCorrection("", "set", "", person, name, usual, reason)
                is_usual = np.asarray(given == usual)
                yield self._suspect(
                    "two_groups", remedy, 0, rows[~is_usual], {usual: rows[is_usual]}
                )


def find_suspects(
    images: Annotations, systems: Sequence[EveryPair], labels: Relabelling
) -> list[Suspect]:
    """Those that have no ruling in `labels`. The wrong names with most at stake come first."""
    kept = [ruling for ruling in labels.rulings if ruling.action == "keep"]
    search, judged = _Search(images, systems), set(map(labels.subject, kept))
    wrong = list(search.wrong_labels({labels.image(ruling.image) for ruling in kept}))
    regrouped = search.two_groups([s.images[0] for s in wrong if s.kind == "wrong_person"])
    every = *sorted(wrong, key=lambda one: -one.weight), *regrouped, *search.copies()
    return [s for s in every if not judged or labels.subject(s.remedy) not in judged]
