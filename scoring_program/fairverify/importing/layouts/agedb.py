"""AgeDB: one folder of photos that are named NUMBER_PERSON_AGE_GENDER.jpg."""

import re
from bisect import bisect
from collections.abc import Sequence
from typing import NamedTuple

from ...io.ids import without_suffix

NAME, FORM = "agedb", "NUMBER_PERSON_AGE_GENDER.jpg"
_PHOTO = re.compile(r"\d+_([^/]*[^\W\d][^/]*)_(\d{1,3})_([fm])", re.I)
_AGE_GROUPS = {35: "0-34", 65: "35-64", 1000: "65+"}  # the 2020 challenge's


class Named(NamedTuple):
    person: str
    gender: str
    age: str
    age_group: str


def read_name(photo: str) -> Named | None:
    if not (match := _PHOTO.fullmatch(without_suffix(photo))):
        return None
    age = int(match[2])
    group = list(_AGE_GROUPS.values())[bisect(list(_AGE_GROUPS), age)]
    return Named(match[1].strip(), match[3].lower(), str(age), group)  # some names end in a space


def fits(photos: Sequence[str]) -> bool:
    return sum(read_name(photo) is not None for photo in photos) > 0.9 * len(photos)
