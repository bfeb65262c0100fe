"""From a data set's files to a `Dataset`."""

import hashlib
import json
from pathlib import Path

import numpy as np

from fairverify import FairverifyError
from fairverify.errors import quote
from fairverify.io.outputs import PathLike, sha256_of
from fairverify.io.terminal import progress
from fairverify.labels.photos import find_photos
from fairverify.labels.pixels import UnreadablePhotoError, open_photo

from .dataset import Dataset
from .layouts import LAYOUTS, csv, left_out


def _photos(root: Path, names: list[str]) -> list[Path | None]:
    """A row may name a file that has no photo's extension."""
    exact = (root / name for name in names)
    return [
        photo or (path if path.is_file() and path.is_relative_to(root) else None)
        for photo, path in zip(find_photos(root, names), exact, strict=True)
    ]


def _content(path: Path | None) -> str | None:
    """A hash of the file, if it is a readable image."""
    try:
        return sha256_of(path) if path and open_photo(path) else None
    except UnreadablePhotoError:
        return None


class Classification:
    """A data set's labels, with the target and the sensitive attribute chosen."""

    def __init__(
        self,
        name: str,
        data: Path,
        images: Path | None,
        target: str,
        sensitive: str | None,
        multi_valued: bool,
    ) -> None:
        if name not in LAYOUTS:
            raise FairverifyError(
                f"Unknown data set {quote(name)}. Choose from: {', '.join(LAYOUTS)}."
            )
        for path in filter(None, (data, images)):
            if not path.exists():
                raise FairverifyError(f"{path} does not exist. Check the path.")
            if path.is_file() and path.suffix.lower() == ".zip":
                raise FairverifyError(f"{path} is a zip. Unpack it, and give the folder.")
        source = data.resolve()
        self.root = images.resolve() if images else source if source.is_dir() else source.parent
        if name == "csv":
            labels = csv(source, self.root, target, sensitive)
        else:
            labels = LAYOUTS[name](self.root if name == "utkface" else source)
        self.labels, sensitive = labels, sensitive or labels.sensitive
        self.classes = labels.column(target, "target (--target)", multi_valued)
        self.groups = labels.column(sensitive, "sensitive attribute (--sensitive)", multi_valued)
        if self.classes and self.classes == self.groups:
            raise FairverifyError(
                "The target and the sensitive attribute are the same. Choose two different ones."
            )
        if len(set(labels.files)) < len(labels.files):
            raise FairverifyError(
                f"{source} lists some images twice. Keep one copy of the labels there."
            )

    def digest(self) -> str:
        columns = (self.labels.files, self.classes, self.groups, self.labels.people)
        return hashlib.sha256(json.dumps(columns).encode()).hexdigest()[:16]

    def dataset(self, size: int, seed: int) -> Dataset:
        names, paths = self.labels.files, _photos(self.root, self.labels.files)
        kept: dict[str, int] = {}
        lost, copies = [], []
        for row, path in enumerate(progress(paths, "Reading images")):
            key = _content(path) if self.classes[row] and self.groups[row] else None
            if key is None:
                lost.append(names[row])
            elif kept.setdefault(key, row) != row:  # it could land in both train and test
                copies.append(names[row])
        if not kept:
            raise FairverifyError(
                f"{self.root} has no image that the labels name. Unpack the images there."
            )
        rows = list(kept.values())
        classes, groups, people = (
            None if column is None else np.array(column)[rows]
            for column in (self.classes, self.groups, self.labels.people)
        )
        files = [path for row in rows if (path := paths[row])]
        dataset = Dataset(files, classes, groups, None, people, seed=seed, size=size)
        dataset.warnings = [
            *self.labels.warnings,
            *left_out("audit-rows-unusable", lost, "with no readable image or a blank label"),
            *left_out("audit-copies", copies, "whose image is a copy of an earlier one"),
        ]
        return dataset


def load_dataset(
    name: str,
    data: PathLike,
    *,
    images: PathLike | None = None,
    target: str = "gender",
    sensitive: str | None = None,
    multi_valued: bool = False,
    size: int = 224,
    seed: int = 0,
) -> Dataset:
    """Read a data set in its published layout, and split it. `images`: photos kept apart."""
    folder = Path(images) if images else None
    chosen = Classification(name, Path(data), folder, target, sensitive, multi_valued)
    return chosen.dataset(size, seed)
