"""`embeddings.npz`: a vector for each id, and the pair scores that follow from them."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import InitVar, dataclass, field
from numbers import Integral
from pathlib import Path, PurePath
from typing import IO, Any, NoReturn

import numpy as np
import pandas as pd

from ..errors import Notice, SubmissionError, count, few_quoted, quote
from ..metrics.arrays import Array, from_tensor
from ..metrics.cosines import pool_by_media, pooled
from ..metrics.matcher import Matcher
from .columns import require_one_index, require_order
from .ids import best_match, strict_matches, without_suffix
from .npz import HOW_TO_SAVE, array_bytes, holds_vectors, read_about, read_vector_arrays
from .outputs import PathLike, atomic_file
from .paths import EMBEDDINGS
from .template import Template
from .text import tidy
from .zips import zipped_file

MOST_IDS, MOST_NUMBERS = 5_000_000, 16_384
_CHECKED_VALUES = 1 << 20  # at a time, so that checking takes no copy of all the vectors
KEYS = ("ids", "embeddings", "offsets", "fairverify")
SAVED_FORMS = (".h5", ".hdf5", ".parquet", ".pt", ".pth", ".safetensors")  # that `import` reads
CONVERT = "Convert it with `fairverify import embeddings`, and give the .npz that it writes."
_UNEQUAL_LENGTHS = Notice(
    "pooled-at-unit-length",
    "These vectors differ in length, and were pooled at length 1. Papers on IJB pool them at their "
    "own lengths: for that, import the list with --pooling raw.",
)
_SAME_LENGTHS = Notice(
    "pooled-vectors-normalised",
    "The reference pools vectors at their own lengths, but these all have one length, so the "
    "figures are those of unit vectors. Save them before they are normalised.",
)


def id_texts(given: Any) -> list[str] | None:
    """None unless they are one list of texts, paths or integers."""
    if isinstance(given, str | bytes | Set | Mapping) or not hasattr(given, "__len__"):
        return None
    if getattr(given, "ndim", 1) != 1 or len(given) > MOST_IDS:
        return None
    texts = []
    for value in given.tolist() if hasattr(given, "tolist") else from_tensor(given):
        if isinstance(value, bytes):
            value = value.decode("utf-8", "surrogateescape")
        if isinstance(value, bool) or not isinstance(value, str | Integral | PurePath):
            return None
        texts.append(tidy(str(value)).strip().replace("\\", "/"))
    return texts


def has_cosine(vectors: Array) -> Array:
    """Which rows are finite, and not all zeros."""
    return np.asarray(np.isfinite(vectors).all(axis=1) & vectors.any(axis=1))


@dataclass(frozen=True, eq=False, repr=False)
class Embeddings:
    """A vector for each image: `Embeddings(ids, vectors)`, from any lists, arrays or tensors.

    They meet the same checks as a file does. `offsets` are taken off each image's scores.
    """

    ids: list[str]
    vectors: Array
    offsets: Array | None = None
    about: dict[str, Any] = field(default_factory=dict)  # the file's JSON: how they were made
    name: str = "Embeddings(...)"
    warnings: list[Notice] = field(default_factory=list)
    # A caller may fill the same array with the next model's vectors. Our own need no copy.
    copy: InitVar[bool] = True

    def __post_init__(self, copy: bool) -> None:
        require_one_index(ids=self.ids, vectors=self.vectors, offsets=self.offsets)
        if (ids := id_texts(self.ids)) is None:
            kind = getattr(self.ids, "dtype", f"a {type(self.ids).__name__}")
            shape = f" of shape {self.ids.shape}" if hasattr(self.ids, "shape") else ""
            self.refuse(
                f"ids must be one list of at most {MOST_IDS:,} texts or integers, but is "
                f"{kind}{shape}."
            )
        require_order(ids, vectors=self.vectors, offsets=self.offsets)
        object.__setattr__(self, "ids", ids)
        object.__setattr__(self, "vectors", self._per_id("embeddings", self.vectors, 2, copy))
        if not 1 <= (size := self.vectors.shape[1]) <= MOST_NUMBERS:
            self.refuse(f"a vector has {size:,} numbers. Give it 1 to {MOST_NUMBERS:,}.")
        if self.offsets is not None:
            object.__setattr__(self, "offsets", self._per_id("offsets", self.offsets, 1, copy))

    def _per_id(self, what: str, given: Any, axes: int, copy: bool) -> Array:
        """An array of numbers, with one entry for each id."""
        if isinstance(given, pd.DataFrame):
            strays = given.select_dtypes(exclude="floating").columns
            if 0 < len(strays) < len(given.columns):
                self.refuse(
                    f"the column {quote(strays[0])} is not of floats, as the others are. If it is "
                    "an index or a label, drop it."
                )
        try:
            values = np.asarray(from_tensor(given))
            if values.dtype == object:  # such as a Series with a vector in each cell
                values = np.array(from_tensor(values.tolist()))
        except (TypeError, ValueError, RuntimeError) as problem:
            self.refuse(f"{what} is no array ({quote(problem, 120)}). Give rows of one length.")
        if values.ndim != axes or len(values) != len(self.ids) or values.dtype.kind not in "fiu":
            self.refuse(
                f"{what} must have one {'number' if axes == 1 else 'row of numbers'} for each of "
                f"the {len(self.ids):,} ids, but is {values.dtype} of shape {values.shape}."
            )
        return values.copy() if copy else values

    def refuse(self, problem: str) -> NoReturn:
        raise SubmissionError(f"{self.name}: {problem}")

    def __repr__(self) -> str:
        images, numbers = self.vectors.shape
        return f"<Embeddings of {count(images, 'image')}, with {numbers:,} numbers each>"

    @staticmethod
    def load(source: PathLike | IO[bytes], name: str = "") -> "Embeddings":
        """Read an `.npz`, or the `.zip` that `write` makes."""
        name = name or str(source)
        if (path := Path(str(source))).suffix.lower() in SAVED_FORMS or holds_vectors(path):
            raise SubmissionError(f"{name}: it is not an .npz. Does it hold vectors? {CONVERT}")
        arrays, others = read_vector_arrays(source, name, KEYS, SubmissionError)
        if absent := " or ".join(key for key in ("ids", "embeddings") if key not in arrays):
            held = few_quoted([*arrays, *others]) or "nothing"
            fix = HOW_TO_SAVE + f" Or c{CONVERT[1:]}" * str(source).lower().endswith(".npz")
            raise SubmissionError(f"{name}: no array {absent}; it holds {held}. {fix}")
        if close := [key for key in others if key.lower().rstrip("s") == "offset"]:
            raise SubmissionError(f"{name}: {quote(close[0])} would be ignored. Name it offsets.")
        ids: Any = arrays["ids"]
        about = read_about(arrays, name, SubmissionError)
        return Embeddings(ids, arrays["embeddings"], arrays.get("offsets"), about, name, copy=False)

    def to_bytes(self) -> bytes:
        arrays = {"ids": np.array(self.ids, str), "embeddings": self.vectors}
        offsets = {} if self.offsets is None else {"offsets": self.offsets}
        return array_bytes(arrays | offsets, self.about)

    def write(self, path: PathLike, *, force: bool = False) -> None:
        """An `.npz` or, for a name that ends in .zip, a submission that is ready to upload."""
        data, is_zip = self.to_bytes(), Path(path).suffix.lower() == ".zip"
        with atomic_file(Path(path), force=force) as draft:
            draft.write_bytes(zipped_file(EMBEDDINGS, data) if is_zip else data)

    def _rows(self, wanted: Sequence[str]) -> tuple[Array, list[Notice]]:
        """The row of each wanted id, or -1; and warnings."""
        codes, distinct = pd.factorize(np.array([n.replace("\\", "/") for n in wanted], object))
        names, warnings = distinct.tolist(), []
        match = best_match(strict_matches(names, self.ids))
        if match.size < len(names):
            # `embed` may have been given a folder above the one that the ids start from.
            first, stems = without_suffix(names[0]), map(without_suffix, self.ids)
            folders = {stem.removesuffix(first) for stem in stems if stem.endswith("/" + first)}
            if len(folders) == 1 and (folder := folders.pop()):
                below = best_match(strict_matches([folder + name for name in names], self.ids))
                match = max(match, below, key=lambda way: way.size)
                text = f"The ids were found below {quote(folder)}."
                warnings = [Notice("ids-below-folder", text)] * (match is below)
        if match.size == len(names) and (is_twice := match.rivals >= 0).any():
            pairs = zip(match.rows[is_twice], match.rivals[is_twice], strict=True)
            twice = sorted((self.ids[row], self.ids[rival]) for row, rival in pairs)
            how = "repeated" if any(a == b for a, b in twice) else "repeated in another spelling"
            self.refuse(
                f"{count(len(twice), 'id')} {how}: {few_quoted([name for name, _ in twice])}. Keep "
                "one row for each."
            )
        return np.where(match.shared, -1, match.rows)[codes], warnings

    def _usable_rows(self, wanted: Sequence[str]) -> tuple[Array, list[Notice]]:
        """Each must have a usable vector. What is wrong with other rows is ignored."""

        def listed(bad: Any) -> str:
            # Sorted, since the order of a reference's images can follow its people.
            names = sorted(wanted[place] for place in np.flatnonzero(bad).tolist())
            return f"{count(len(names), 'id')}: {few_quoted(names)}"

        rows, warnings = self._rows(wanted)
        if (rows < 0).any():
            example = f" Its own ids look like {quote(self.ids[0], 80)}." if self.ids else ""
            self.refuse(
                f"of the {len(wanted):,} images needed, it has no row for {listed(rows < 0)}."
                f"{example} Embed every image of this phase, under its own id."
            )
        blocks = np.array_split(rows, len(rows) * self.vectors.shape[1] // _CHECKED_VALUES + 1)
        is_usable = np.concatenate([has_cosine(self.vectors[block]) for block in blocks])
        if self.offsets is not None:
            is_usable &= np.abs(self.offsets[rows].astype(float)) < 1e300
        if not is_usable.all():
            self.refuse(
                f"NaN or infinite values, or zeros alone, for {listed(~is_usable)}. Embed them "
                "again. Where no face is found, embed the middle of the photo, or use `fairverify "
                "evaluate`, which counts failures."
            )
        return rows, warnings

    def select(self, wanted: Sequence[str]) -> "Embeddings":
        """Exactly these ids, each with a usable vector."""
        rows, warnings = self._usable_rows(wanted)
        offsets = None if self.offsets is None else self.offsets[rows]
        return Embeddings(
            list(wanted), self.vectors[rows], offsets, self.about, self.name, warnings, copy=False
        )

    def used_by(self, template: Template) -> list[str]:
        """Its own ids for the images that `pair_scores` took."""
        return [self.ids[row] for row in self._rows(template.images)[0]]

    def pair_scores(self, template: Template) -> tuple[Array, list[Notice]]:
        """The cosine of each pair, less both images' offsets; and warnings."""
        used, (rows, warnings) = template.used, self._usable_rows(template.images)
        offsets = None if self.offsets is None else self.offsets[rows]
        if template.pooling is None:
            vectors = self.vectors[rows]
        else:
            members = template.pooling[template.pooling.template.isin(used)]
            owner, image = np.searchsorted(used, members.template), pd.factorize(members.image)[0]
            weights = pool_by_media(owner, members.media.to_numpy(), image)
            vectors = pooled(weights, self.vectors, rows, template.pools_raw)
            if not has_cosine(vectors).all():
                self.refuse("a template's vectors add up to zero, or overflow. Embed them again.")
            offsets = None if offsets is None else weights @ offsets
            warnings += self._length_warnings(rows, template.pools_raw)
        place = np.zeros(len(template.ids), np.int32)
        place[used] = np.arange(len(used))
        first, second = place.take(template.first), place.take(template.second)
        matcher = Matcher.of(vectors, np.arange(len(vectors)), offsets, False)
        return matcher.scores(first, second), warnings

    def _length_warnings(self, rows: Array, pools_raw: bool) -> list[Notice]:
        lengths = np.linalg.norm(self.vectors[rows[:: len(rows) // 1000 + 1]].astype(float), axis=1)
        if np.ptp(lengths) < 0.01 * lengths.max():
            return [_SAME_LENGTHS] if pools_raw else []
        return [] if pools_raw else [_UNEQUAL_LENGTHS]
