"""What `evaluate` is given: files of embeddings, models, and a folder of photos."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import FairverifyError, few_quoted
from ..io.embeddings import CONVERT, Embeddings
from ..io.photos import Listing, list_folder, without_suffix
from ..io.saved_vectors import holds_vectors
from ..labels.image_ids import rows_by_short_id, short_ids, stem, top_folder
from ..scoring.submission import system_names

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


def _unembedded(folder: Path, photos: Sequence[str], stored: Sequence[Embeddings]) -> list[str]:
    """Many pipelines skip a photo with no face. It has failed, and must still count."""
    known = {short for own in stored for short in short_ids(own.ids)}
    lost = [short for short in short_ids(photos) if short not in known]
    if known and len(lost) == len(photos):
        raise FairverifyError(
            f"{folder} has none of the images of {stored[0].name}, such as "
            f"{few_quoted(stored[0].ids[:1])}. Give the folder that was embedded, or no --images."
        )
    return lost


def _unreadable(stored: Collection[Embeddings]) -> list[str]:
    """`embed` lists the photos that it could not read, so they count without their folder."""
    known, lost = {short for own in stored for short in short_ids(own.ids)}, set[str]()
    for own in stored:
        if isinstance(listed := own.about.get("unreadable"), list) and listed:
            top, names = top_folder(own.ids), (stem(str(name)) for name in listed)
            lost |= {name.removeprefix(top) for name in names if name.startswith(top)}
    # A stray file at another depth is nobody's photo. The finding still counts it as unread.
    depths = {short.count("/") for short in known}
    return sorted(short for short in lost - known if short.count("/") in depths)


@dataclass(frozen=True, eq=False)
class Systems:
    names: list[str]
    stored: dict[str, Embeddings]
    models: dict[str, str]
    folder: Path | None
    photos: dict[str, Path]  # by the ids that `embed` gives them
    unembedded: list[str]  # the short ids of those for which no system has a vector
    listing: Listing

    @classmethod
    def open(
        cls, systems: Sequence[str], folder: Path | None, ours: Sequence[Path | None]
    ) -> "Systems":
        """`ours` are the command's other files, which may lie among the photos."""
        named = dict(zip(system_names(systems), systems, strict=True))
        models = {name: own for name, own in named.items() if not _is_stored(own)}
        if models and not folder:
            raise FairverifyError(
                f"{next(iter(models.values()))} is not an .npz of embeddings. If it is a model, "
                "give its photos with --images."
            )
        stored = {name: Embeddings.load(own) for name, own in named.items() if name not in models}
        listing = list_folder(folder) if folder else Listing({}, {}, [], [])
        files, listing = listing.photos, listing.without([*ours, *map(Path, systems)])
        rows_by_short_id(str(folder), list(files))  # it refuses two photos with one id
        photos = {without_suffix(name): path for name, path in files.items()}
        lost = _unreadable(stored.values())
        if folder:
            lost = [] if models else _unembedded(folder, list(photos), list(stored.values()))
        return cls(list(named), stored, models, folder, photos, lost, listing)

    @property
    def ids(self) -> dict[str, Sequence[str]]:
        """Of the images in each source. The photos are one only where a model is given them."""
        found: dict[str, Sequence[str]] = (
            {str(self.folder): list(self.photos)} if self.models else {}
        )
        return found | {own.name: own.ids for own in self.stored.values()}
