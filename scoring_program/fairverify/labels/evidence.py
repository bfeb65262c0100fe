"""What the scores of some pairs say of their labels, for `suspects` and for `evaluate`.

Scores of any scale are first turned into a *likeness*: 0 for a typical non-mated pair, and 1 for a
typical pair of one person. Several systems are averaged on that scale.
"""

import numpy as np
import pandas as pd

from ..metrics.arrays import Array, rank_within, unordered_key

UNLIKE = 0.5  # below this, a pair looks more non-mated than mated
ALIKE = 0.65  # stricter, as there are far more non-mated pairs to pass it by chance
_IMAGES_EACH = 10


def with_partners(person: Array, first: Array, second: Array) -> Array:
    """These non-mated pairs, and others of the same two people: one alone is the luckiest of many.

    Each comes once, as its `unordered_key`.
    """
    members = np.full((person.max() + 1, _IMAGES_EACH), -1)
    few = np.flatnonzero((rank := rank_within(person)) < _IMAGES_EACH)
    members[person[few], rank[few]] = few
    left, right = (np.column_stack([end, members[person[end]]]) for end in (first, second))
    keys = unordered_key(left[:, :, None], right[:, None], len(person))
    return np.unique(keys[keys >= 0])


class Evidence:
    def __init__(self, person: Array, first: Array, second: Array, likeness: Array) -> None:
        image, other = np.append(first, second), np.append(second, first)
        sides = pd.DataFrame({"image": image, "other": other, "likeness": np.tile(likeness, 2)})
        sides["person"], sides["other_person"] = person[image], person[other]
        is_mated = sides.person == sides.other_person
        self._mated = sides[is_mated & (image != other)].groupby("image")
        self._non_mated = sides[~is_mated].sort_values("likeness", kind="stable")

    def photos(self) -> pd.DataFrame:
        """By image, the most suspect first: its likeness to its person, and to a `rival`'s."""
        rivals = self._non_mated.groupby(["image", "other_person"], sort=False)
        rivals = rivals.agg(rival=("other", "last"), rival_likeness=("likeness", "median"))
        rivals = rivals[rivals.rival_likeness > ALIKE].sort_values("rival_likeness", kind="stable")
        photos = self._mated.likeness.agg(likeness="median", pairs="size")
        photos = photos.join(rivals.groupby("image").last())
        # Of two photos that disagree, one that matches someone else is likelier to be wrong.
        photos["excess"] = photos.rival_likeness.fillna(ALIKE) - photos.likeness
        return photos.sort_values("excess", ascending=False, kind="stable")

    def unexplained(self, photos: pd.DataFrame, most: int | None = None) -> dict[int, Array]:
        """Less those that only look wrong beside an earlier one. Each with its person's others."""
        leads: dict[int, Array] = {}
        for image in photos.index:
            pairs = self._mated.get_group(image)
            rest = pairs.likeness[~pairs.other.isin(list(leads))]
            if len(rest) and rest.median() >= UNLIKE > pairs.likeness.median():
                continue
            if rest.empty and any(len(leads[other]) > 1 for other in pairs.other):
                continue
            leads[image] = pairs.other.unique()
            if len(leads) == most:
                break
        return leads

    def outvoted(self, right: Array) -> Array:
        """The images unlike those of their person that are known to be `right`, if those agree."""
        pairs = self._mated.obj[self._mated.obj.other.isin(right)]
        by_image = pairs.groupby("image").agg({"likeness": "median", "person": "first"})
        agreed = by_image.person[by_image.index.isin(right) & (by_image.likeness > ALIKE)]
        return by_image.index[
            by_image.person.isin(agreed) & (by_image.likeness < UNLIKE)
        ].to_numpy()

    def couples(self, wrong: list[int]) -> pd.DataFrame:
        """By two people: their likeness but for the `wrong` images, and their closest pair."""
        pairs = self._non_mated.query("person < other_person")
        pairs = pairs[~(pairs.image.isin(wrong) | pairs.other.isin(wrong))]
        couples = pairs.groupby(["person", "other_person"]).agg(
            likeness=("likeness", "mean"),
            pairs=("likeness", "size"),
            image=("image", "last"),
            other=("other", "last"),
        )
        return couples.reset_index()
