"""What `evaluate` is given: files of embeddings, models, and a folder of photos."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import FairverifyError
from ..io.embeddings import CONVERT, Embeddings
from ..io.ids import without_suffix
from ..io.npz import holds_vectors
from ..io.text import tidy
from ..labels.image_ids import as_path, top_folder
from ..labels.photos import Listing, list_folder
from ..scoring.submission import Submission

_TABLES = (".csv", ".tsv", ".txt", ".npy")


def _is_stored(system: str) -> bool:
    if (suffix := Path(system).suffix.lower()) in (".npz", ".zip"):
        return True
    if holds_vectors(Path(system)):
        raise FairverifyError(f"{system} holds vectors, but is not an .npz. {CONVERT}")
    if suffix in _TABLES:
        raise FairverifyError(
            f"{system} is not an .npz of embeddings. For scores of listed pairs, use `fairverify "
            "score` or `fairverify compare`. For vectors, use `fairverify import embeddings`."
        )
    return False


def _with_unreadable(stored: Embeddings) -> list[str]:
    """`embed` lists the photos that it could not read, so they count without their folder."""
    if not (isinstance(listed := stored.about.get("unreadable"), list) and listed):
        return []
    top, depths = top_folder(stored.ids), {name.count("/") for name in stored.ids}
    lost = {without_suffix(as_path(tidy(str(name)))) for name in listed}
    lost -= set(map(without_suffix, stored.ids))
    # A stray file at another depth is nobody's photo. The finding still counts it as unread.
    return stored.ids + sorted(n for n in lost if n.startswith(top) and n.count("/") in depths)


@dataclass(frozen=True, eq=False)
class Systems:
    names: list[str]
    stored: dict[str, Embeddings]
    models: dict[str, str]
    folder: Path | None
    photos: dict[str, Path]  # by the ids that `embed` gives them
    listing: Listing

    @classmethod
    def open(
        cls, systems: Sequence[str], folder: Path | None, ours: Sequence[Path | None]
    ) -> "Systems":
        """`ours` are the command's other files, which may lie among the photos."""
        named = dict(zip(system_names(systems), systems, strict=True))
        models = {name: system for name, system in named.items() if not _is_stored(system)}
        if models and not folder:
            raise FairverifyError(
                f"{next(iter(models.values()))} is not an .npz of embeddings. If it is a model, "
                "give its photos with --images."
            )
        stored = {name: Embeddings.load(named[name]) for name in named if name not in models}
        listing = list_folder(folder).without([*ours, *map(Path, systems)]) if folder else Listing()
        return cls(list(named), stored, models, folder, listing.by_id(), listing)

    @property
    def ids(self) -> dict[str, list[str]]:
        """Of the images in each source. The photos are one only where a model is given them."""
        photos = {str(self.folder): list(self.photos)} if self.models else {}
        return photos | {vectors.name: vectors.ids for vectors in self.stored.values()}

    @property
    def unembedded(self) -> dict[str, list[str]]:
        """Other sources of ids. Many pipelines skip a photo with no face, and it must count."""
        if self.folder:
            return {} if self.models else {str(self.folder): list(self.photos)}
        listed = {f"{v.name}'s photos": _with_unreadable(v) for v in self.stored.values()}
        return {name: ids for name, ids in listed.items() if ids}


def system_names(submissions: Sequence[Submission]) -> list[str]:
    """The shortest names that tell some submissions apart."""
    paths = [
        Path(given) if isinstance(given, str | os.PathLike) else Path(f"System {number}")
        for number, given in enumerate(submissions, 1)
    ]
    for names in (
        [path.resolve().stem for path in paths],
        [path.resolve().parent.name for path in paths],
        list(map(str, paths)),
    ):
        if len(set(names)) == len(paths):
            return names
    return [f"{path.stem} ({number})" for number, path in enumerate(paths, 1)]
