"""A labelled set of images, with its 80/10/10 split."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from PIL import ImageOps
from torch import Tensor

from fairverify import FairverifyError
from fairverify.errors import Notice, count, few_quoted, first_few, quote
from fairverify.io.columns import require_one_index
from fairverify.labels.pixels import open_photo
from fairverify.metrics.arrays import Array, factorize, rows_by_code
from fairverify_baseline.runtime.crops import as_tensor

SPLITS = ("train", "validation", "test")
_SPLIT_NAMES = {"": "", "val": "validation", "valid": "validation"} | {n: n for n in SPLITS}
_MAX_VALUES = 50
_FEW_CASES = 50  # a rate over fewer can have a standard error above 0.07


def split_rows(cell: Array, person: Array, seed: int) -> Array:
    """Each row's split, with the test set equal over cells and nobody in two splits.

    A test person's images beyond their cell's quota are left out, and marked "".
    """
    _, cell = factorize(cell)
    sizes = np.bincount(cell)
    # A rare cell still leaves half its images for training.
    room = np.full(len(sizes), min(len(cell) // (10 * len(sizes)), sizes.min() // 2))
    validation = len(cell) // 10
    split = np.full(len(cell), "train", "U10")
    people = rows_by_code(person, person.max() + 1)
    for number in np.random.default_rng(seed).permutation(len(people)):
        rows = people[number]
        if room[cell[rows]].any():
            for row in rows:
                split[row] = "test" if room[cell[row]] else ""
                room[cell[row]] -= bool(room[cell[row]])
        elif validation > 0:
            split[rows], validation = "validation", validation - len(rows)
    if room.any():  # few people ran out before a quota did
        for code in range(len(sizes)):
            tested = np.flatnonzero((split == "test") & (cell == code))
            split[tested[: room.max() - room[code]]] = ""
    return split


def _one_each(values: Any, name: str, size: int) -> Array:
    array = np.asarray(values)
    if array.shape not in ((size,), (size, 1)):
        raise FairverifyError(
            f"{name} has shape {array.shape}. Give one value for each of the {size:,} images."
        )
    # Through objects, since numpy would turn a NaN among strings into the text "nan".
    if len(missing := np.flatnonzero(pd.isna(np.array(pd.DataFrame(values), object)))):
        raise FairverifyError(
            f"{name} has no value in {count(len(missing), 'row')}: "
            f"{first_few(missing, len(missing))}. Fill those in, or leave the images out."
        )
    return array.ravel()


def _given_split(names: Array, people: Array | None) -> Array:
    spelled = [str(name).strip().lower() for name in names]
    if unknown := sorted(set(spelled) - set(_SPLIT_NAMES)):
        raise FairverifyError(
            f"split has {quote(unknown[0])}. Use {', '.join(SPLITS)}, or '' to leave an image out."
        )
    split = np.array([_SPLIT_NAMES[name] for name in spelled])
    if people is not None:
        homes = Counter(person for name in SPLITS for person in set(people[split == name]))
        if shared := [person for person, number in homes.items() if number > 1]:
            raise FairverifyError(
                f"Some people are in two splits: {few_quoted(shared)}. "
                "Keep each in one, or leave out split."
            )
    return split


def _coded(values: Any, what: str) -> tuple[Array, list[str]]:
    names, codes = np.unique(values, return_inverse=True)
    if not 2 <= len(names) <= _MAX_VALUES:
        raise FairverifyError(
            f"The {what} has {count(len(names), 'value')}, and needs 2 to {_MAX_VALUES}. "
            "Choose another, or group its values."
        )
    return codes, list(map(str, names))


class Dataset:
    """`labels` and `groups` are codes from 0. With no `split`, one is drawn by person."""

    def __init__(
        self,
        source: Tensor | Sequence[Path],
        labels: Any,
        groups: Any,
        split: Any,
        people: Any = None,
        *,
        seed: int = 0,
        size: int = 0,
    ) -> None:
        """`source` is the pixels, or files that are read at this `size`."""
        self.source, self.size, self.warnings = source, size, list[Notice]()
        self.labels, self.class_names = _coded(labels, "target")
        self.groups, self.group_names = _coded(groups, "sensitive attribute")
        self.cells = self.labels * len(self.group_names) + self.groups
        if split is None:
            people = np.arange(len(self.cells)) if people is None else people
            split = split_rows(self.cells, np.unique(people, return_inverse=True)[1], seed)
        self.split = np.asarray(split)
        for name in SPLITS:
            if len(self.rows(name)) < 4:
                present, sizes = np.unique(self.cells, return_counts=True)
                raise FairverifyError(
                    f"The {name} split has under 4 images, and the rarest kind is "
                    f"{self._describe(int(present[sizes.argmin()]))}. Check its "
                    "spelling, merge rare values, or add images."
                )

    def rows(self, split: str) -> Array:
        return np.flatnonzero(self.split == split)

    def images(self, rows: Any) -> Tensor:
        """RGB bytes, channels first."""
        if isinstance(self.source, Tensor):
            return self.source[torch.as_tensor(rows)]
        photos = (open_photo(self.source[row]) for row in rows)
        return torch.stack([as_tensor(ImageOps.fit(photo, (self.size,) * 2)) for photo in photos])

    def _sizes(self, rows: Any = slice(None)) -> Array:
        """The images in each cell."""
        cells = len(self.class_names) * len(self.group_names)
        return np.bincount(self.cells[rows], minlength=cells)

    def _describe(self, cell: int) -> str:
        label, group = divmod(cell, len(self.group_names))
        return (
            f"{quote(self.class_names[label])} in the group {quote(self.group_names[group])}, "
            f"with {count(int((self.cells == cell).sum()), 'image')} in all"
        )

    @property
    def cautions(self) -> list[Notice]:
        """One rare cell keeps the whole test set small, since that is equal over cells."""
        test = self._sizes(self.rows("test"))
        if test.min() >= _FEW_CASES:
            return []
        rarest = int(np.lexsort((self._sizes(), test))[0])
        text = (
            f"The test set has {test.sum():,} images, so gaps between groups may be mostly noise. "
            f"Only {test[rarest]} are {self._describe(rarest)}. Merge rare values, or add images."
        )
        return [Notice("audit-small-test-set", text)]

    @classmethod
    def from_arrays(
        cls,
        images: Any,
        *,
        labels: Any,
        groups: Any,
        split: Any = None,
        people: Any = None,
        seed: int = 0,
    ) -> "Dataset":
        """Bytes of shape (N, 3, H, W). Classes are the sorted labels. `split` names each row's."""
        pixels = torch.as_tensor(images)
        if pixels.dtype != torch.uint8 or pixels.ndim != 4 or pixels.shape[1] != 3:
            raise FairverifyError("images must be uint8, of shape (N, 3, height, width).")
        given = {"labels": labels, "groups": groups, "split": split, "people": people}
        require_one_index(**given)
        labels, groups, split, people = (
            None if values is None else _one_each(values, name, len(pixels))
            for name, values in given.items()
        )
        split = None if split is None else _given_split(split, people)
        return cls(pixels.cpu(), labels, groups, split, people, seed=seed)
