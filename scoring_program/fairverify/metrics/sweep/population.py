"""Images with their people and groups, of which every unordered pair counts."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Array, rows_by_code
from ..design import Classes
from ..ranked import negative_pairs


@dataclass(frozen=True, eq=False)
class Population:
    person: Array  # for each image, in order of id
    group: Array  # -1: in none
    group_names: list[str]
    conditions: Classes
    people: int = 0  # how many there are, if the last of them may have no image here

    def only(self, is_kept: Array) -> "Population":
        """Of these images. Their people and groups keep their numbers."""
        if is_kept.all():
            return self
        conditions = Classes(self.conditions.codes[is_kept], self.conditions.labels)
        labels = self.person[is_kept], self.group[is_kept], self.group_names, conditions
        return Population(*labels, len(self.photos))

    @cached_property
    def photos(self) -> Array:
        """Of each person."""
        return np.bincount(self.person, minlength=self.people)

    @cached_property
    def group_photos(self) -> list[Array]:
        """For each group, each person's images in it."""
        members = rows_by_code(self.group, len(self.group_names))
        return [np.bincount(self.person[rows], minlength=len(self.photos)) for rows in members]

    @cached_property
    def negatives(self) -> int:
        return negative_pairs(self.photos)

    @cached_property
    def group_negatives(self) -> list[int]:
        return list(map(negative_pairs, self.group_photos))

    @cached_property
    def cross_negatives(self) -> Array:
        """Groups by groups: the negative pairs with an image in each."""
        photos = np.array(self.group_photos, float).reshape(-1, len(self.photos))
        pairs = np.outer(photos.sum(axis=1), photos.sum(axis=1)) - photos @ photos.T
        return pairs - np.diag(np.diag(pairs)) / 2

    def images_by_group(self, chosen: Array | slice = slice(None)) -> Array:
        return np.bincount(self.group[chosen] + 1, minlength=len(self.group_names) + 1)[1:]

    def pair_groups(self, first: Array, second: Array) -> Array:
        codes = self.group.astype(np.min_scalar_type(-1 - len(self.group_names)))
        group = codes[first]
        return np.where(group == codes[second], group, -1)
