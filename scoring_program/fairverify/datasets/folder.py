"""A folder for each person, at any depth, and a table that labels people or single images."""

from collections.abc import Collection, Sequence
from pathlib import Path

from ..errors import FairverifyError, count, few_quoted, quote
from ..inputs.protocol import Protocol
from ..kit.outputs import atomic_folder
from ..kit.photos import list_folder, skipped_warnings
from ..results.datasets import ImportedPhotos
from .labels import read_labels, write_annotations


def _people(photos: Sequence[str], depth: int) -> list[str]:
    """A name that two groups share is two people, who then go by their whole paths."""
    folders = ["/".join(name.split("/")[:-1][:depth]) for name in photos]
    names = {folder.rpartition("/")[2] for folder in folders}
    return [f.rpartition("/")[2] for f in folders] if len(names) == len(set(folders)) else folders


def _by_person(photos: Sequence[str], depth: int, known: Collection[str]) -> list[str | None]:
    parts = (name.split("/")[:-1][:depth] for name in photos)
    return [next((key for key in ("/".join(own), own[-1]) if key in known), None) for own in parts]


def _by_image(name: str, known: Collection[str]) -> str | None:
    file = name.rpartition("/")[2]
    keys = (name, name.rpartition(".")[0], file, file.rpartition(".")[0])
    return next((key for key in keys if key in known), None)


def _row_keys(
    photos: list[str], known: Collection[str], per: str | None, depth: int | None, table: Path
) -> tuple[int | None, list[str | None]]:
    """The depth of the people's folders if the table shows it, and each photo's row."""
    depths = [depth] if depth else range(1, max(name.count("/") for name in photos) + 1)
    by_depth = {level: _by_person(photos, level, known) for level in depths}
    level = max(by_depth, key=lambda level: sum(map(bool, by_depth[level])))
    readings = {"person": by_depth[level], "image": [_by_image(name, known) for name in photos]}
    if per is None:
        if all(map(any, readings.values())) and readings["person"] != readings["image"]:
            raise FairverifyError(
                f"{table}: its ids fit both people's folders and images' names. Say what a row "
                "describes, with --per person or --per image."
            )
        per = "person" if any(readings["person"]) else "image"
    return level if per == "person" else depth, readings[per]


def _depth_of_groups(photos: Sequence[str], groups: Sequence[Sequence[str]]) -> int:
    """2 if the top folders are the groups that the table gives, and else 1."""
    tops = [name.partition("/")[0] for name in photos]
    is_deep = all(name.count("/") > 1 for name in photos)
    named = [(top, tuple(group)) for top, group in zip(tops, groups, strict=True) if any(group)]
    is_one_to_one = len(set(named)) == len({t for t, _ in named}) == len({g for _, g in named})
    return 2 if is_deep and is_one_to_one else 1


def import_folder(
    source: Path,
    table: Path | None,
    key: str | None,
    per: str | None,
    depth: int | None,
    protocol: Protocol,
    out: Path,
) -> ImportedPhotos:
    """With no table, the folders above each person's give the attributes, in their order."""
    listing = list_folder(source).without([table, out])
    every = list(listing.photos)
    warnings = listing.warnings + skipped_warnings(dict.fromkeys(listing.skipped))
    photos = [name for name in every if "/" in name]
    if not photos:
        raise FairverifyError(f"{source}: no folder of images. Keep one for each person there.")
    if loose := [name for name in every if "/" not in name]:
        listed = few_quoted(loose)
        warnings.append(
            f"{count(len(loose), 'image')} in no person's folder, and left out: {listed}."
        )
    width = len(protocol.attributes)
    labels = read_labels(table, key, protocol) if table else None
    if labels is None:
        if not depth and (
            deep := next((name for name in photos if name.count("/") > width + 1), None)
        ):
            raise FairverifyError(
                f"{source}: {quote(deep, 100)} lies deeper than "
                f"{'/'.join(protocol.attributes)}/person/image, so "
                "it is unclear which folder is the person. Name each folder above the person's "
                "with --protected or --legitimate, or give --person-depth."
            )
        depth = depth or width + 1
        if shallow := [name for name in photos if name.count("/") < depth or depth <= width]:
            raise FairverifyError(
                f"{source}: {quote(shallow[0])} is not like {'/'.join(protocol.attributes)}/person/"
                "image. Arrange the folders so, or give a table with --labels."
            )
        values = [name.split("/")[depth - 1 - width : depth - 1] for name in photos]
    else:
        depth, keys = _row_keys(photos, labels.rows, per, depth, labels.path)
        if not any(keys):
            raise FairverifyError(
                f"{table}: no row names a person or an image in {source}. Keep a folder of images "
                "for each person there, and name the column of people or files with --key."
            )
        values = [labels.rows[key] if key else [""] * width for key in keys]
        if not depth:  # rows of people confirm which folders are people, and rows of images do not
            depth = _depth_of_groups(photos, [own[: len(protocol.protected)] for own in values])
            if deep := next((name for name in photos if name.count("/") > 1), None):
                warnings.append(
                    f"{quote(deep)} is taken to show the person "
                    f"{quote(deep.split('/')[depth - 1])}. "
                    "If people's folders lie at another depth, give it with --person-depth."
                )
        owners: dict[str, str] = {}
        for row, person in zip(keys, _people(photos, depth), strict=True):
            if row and owners.setdefault(row, person) != person:
                raise FairverifyError(
                    f"{table}: {quote(row)} fits several people. Write its whole path below "
                    f"{source}."
                )
        warnings += labels.warnings
        if unlabelled := [name for name, key in zip(photos, keys, strict=True) if not key]:
            warnings.append(
                f"{table} has no row for {count(len(unlabelled), 'image')}, which are in no group: "
                f"{few_quoted(unlabelled)}."
            )
    people = _people(photos, depth)
    rows = [[name, person, *own] for name, person, own in zip(photos, people, values, strict=True)]
    with atomic_folder(out) as draft:
        census, doubts = write_annotations(draft / "annotations.csv", rows, protocol, quiet=labels)
    written, columns = str(out / "annotations.csv"), (protocol.protected, protocol.legitimate)
    return ImportedPhotos(written, str(source), census, doubts + warnings, *columns)
