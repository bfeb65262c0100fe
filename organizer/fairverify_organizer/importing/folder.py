"""A folder for each person, and a table that labels people or single images."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from fairverify.errors import FairverifyError, count, first_few, quote
from fairverify.inputs.protocol import Protocol
from fairverify.kit.outputs import atomic_folder
from fairverify.kit.photos import list_photos

from .labels import read_labels, write_annotations


def _row_keys(
    photos: list[str], known: Collection[str], per: str | None, table: Path
) -> tuple[str, list[str | None]]:
    """Whether the rows are of people or of images, and each photo's row."""

    def by_image(name: str) -> str | None:
        file = name.rpartition("/")[2]
        keys = (name, name.rpartition(".")[0], file, file.rpartition(".")[0])
        return next((key for key in keys if key in known), None)

    people = [name.partition("/")[0] for name in photos]
    readings = {
        "person": [person if person in known else None for person in people],
        "image": list(map(by_image, photos)),
    }
    if per is None:
        if all(map(any, readings.values())) and readings["person"] != readings["image"]:
            raise FairverifyError(
                f"{table}: its ids fit both people's folders and images' names. Say what a row "
                "describes, with --per person or --per image."
            )
        per = "person" if any(readings["person"]) else "image"
    owners: dict[str, str] = {}
    for key, person in zip(readings[per], people, strict=True):
        if key and owners.setdefault(key, person) != person:
            raise FairverifyError(
                f"{table}: {quote(key)} fits images of several people. Write it as person/file."
            )
    return per, readings[per]


def import_folder(
    source: Path, table: Path, key: str | None, per: str | None, protocol: Protocol, out: Path
) -> dict[str, Any]:
    labels = read_labels(table, key, protocol)
    photos = [name for name in list_photos(source) if "/" in name]
    per, keys = _row_keys(photos, labels, per, table)
    if not any(keys):
        raise FairverifyError(
            f"{table}: no row names a person or an image in {source}. Keep a folder of images for "
            "each person there, and name the column of people or files with --key."
        )
    rows = [
        [name, name.partition("/")[0], *(labels[key] if key else [""] * len(protocol.attributes))]
        for name, key in zip(photos, keys, strict=True)
    ]
    unlabelled = [name for name, key in zip(photos, keys, strict=True) if not key]
    with atomic_folder(out) as draft:
        report = write_annotations(draft / "annotations.csv", rows, protocol)
    # Rows of people confirm which folders are people. Rows of images do not.
    if per == "image" and (deep := next((name for name in photos if name.count("/") > 1), None)):
        report["warnings"].append(
            f"{quote(deep)} is taken to show the person {quote(deep.partition('/')[0])}. If "
            f"people's folders lie deeper, move them to the top of {source} and import again."
        )
    if unlabelled:
        report["warnings"].append(
            f"{table} has no row for {count(len(unlabelled), 'image')}, which are in no group: "
            f"{first_few(map(quote, unlabelled), len(unlabelled))}."
        )
    return {"annotations": str(out / "annotations.csv"), "image_folder": str(source), **report}
