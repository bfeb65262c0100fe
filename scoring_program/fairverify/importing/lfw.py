"""Labeled Faces in the Wild, with its published gender lists and the LFWA+ attributes."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from ..errors import FairverifyError
from ..io.documents import read_text
from ..io.local.unpacking import unpack
from ..io.outputs import atomic_folder, write_text
from ..io.protocol import Protocol
from ..labels.lfwa import read_lfwa
from ..labels.photos import list_folder
from ..metrics.arrays import Array
from .annotating import write_annotations
from .results import Account, ImportedPhotos, ReadAs

_RACES = ("White", "Black", "Asian", "Indian")
_PROTECTED, _LEGITIMATE = ("GENDER", "RACE"), ("GLASSES", "AGE")
_ORIGIN = """\
The photos are from Labeled Faces in the Wild (Huang et al., 2007); their photographers keep the
copyright. GENDER is from the lists that Afifi and Abdelhamed (2017) checked by hand. RACE, GLASSES
and AGE are from LFWA+ (Liu et al., 2015), which are a classifier's outputs and are noisy. RACE is
the one LFWA+ race that is set on most of a person's photos. It is not a skin colour, and no label
is a self-report.
"""


def _find(source: Path, *names: str) -> Path:
    for name in names:
        if paths := sorted(source.glob(name)):
            return paths[0]
    raise FairverifyError(f"{source}: no {' or '.join(names)}. Put that file in this folder.")


def _race(rows: list[int], flags: dict[str, Array], binary: bool) -> str:
    votes = np.array([flags[race][rows].sum() for race in _RACES])
    if 2 * votes.max() <= len(rows) or (votes == votes.max()).sum() > 1:
        return ""
    race = _RACES[votes.argmax()]
    return "non-White" if binary and race != "White" else race


def _conditions(row: int | None, flags: dict[str, Array]) -> list[str]:
    if row is None:
        return ["", ""]
    has_glasses = flags["Eyeglasses"][row] or flags["Sunglasses"][row]
    age = "senior" if flags["Senior"][row] else "not senior"
    return ["glasses" if has_glasses else "no glasses", age]


def import_lfw(source: Path, out: Path, binary_race: bool) -> ImportedPhotos:
    lists = {gender: _find(source, f"{gender}_names.txt") for gender in ("female", "male")}
    genders = {gender: set(read_text(path).split()) for gender, path in lists.items()}
    attributes = _find(source, "lfw_att_73.mat", "lfw_att_73.csv")
    names, flags = read_lfwa(attributes)
    if absent := {*_RACES, "Eyeglasses", "Sunglasses", "Senior"} - set(flags):
        raise FairverifyError(
            f"{attributes}: no attribute {', '.join(sorted(absent))}. Use the 73-attribute file."
        )
    row_of = {name.rpartition("/")[2]: row for row, name in enumerate(names)}
    with atomic_folder(out) as draft:
        listing, folder = list_folder(source).without([attributes, *lists.values(), draft]), source
        if not listing.photos:
            unpack(_find(source, "lfw*.zip"), draft / "images")
            listing, folder = list_folder(draft / "images"), out / "images"
        photos = listing.photos
        people: dict[str, list[str]] = defaultdict(list)
        for name, path in photos.items():
            people[path.parent.name].append(name)
        files = {name: path.name for name, path in photos.items()}
        if len(set(files.values())) < len(files):
            raise FairverifyError(f"{source}: it holds several copies of LFW. Keep one.")
        for gender, listed in genders.items():
            if listed.isdisjoint(files.values()):
                raise FairverifyError(
                    f"{lists[gender]} names none of the photos. It needs a file name on "
                    "each line, like Aaron_Peirsol_0001.jpg."
                )
        rows = []
        for person, images in people.items():
            theirs = [files[name] for name in images]
            votes = [gender for gender, listed in genders.items() if listed.intersection(theirs)]
            gender = votes[0] if len(votes) == 1 else ""
            race = _race([row_of[file] for file in theirs if file in row_of], flags, binary_race)
            for name in images:
                conditions = _conditions(row_of.get(files[name]), flags)
                rows.append([name.rpartition(".")[0], person, gender, race, *conditions])
        _, _, *columns = zip(*rows, strict=True)
        labels = {
            name: {value: value for value in sorted(set(column)) if value}
            for name, column in zip((*_PROTECTED, *_LEGITIMATE), columns, strict=True)
        }
        protocol = Protocol(_PROTECTED, _LEGITIMATE, names=labels)
        census, warnings = write_annotations(draft / "annotations.csv", rows, protocol)
        write_text(draft / "ORIGIN.txt", _ORIGIN)
    table = str(out / "annotations.csv")
    sources = dict.fromkeys((*_PROTECTED, *_LEGITIMATE), attributes.name)
    sources["GENDER"] = " and ".join(path.name for path in lists.values())
    read_as = ReadAs(person="each photo's folder", key="each photo's name", attributes=sources)
    account, warnings = Account.of(len(rows), listing.left_out, "file"), warnings + listing.warnings
    return ImportedPhotos(
        table, str(folder), census, warnings, _PROTECTED, _LEGITIMATE, account, read_as
    )
