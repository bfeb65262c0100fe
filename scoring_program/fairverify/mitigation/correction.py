"""A fitted correction: what it does to one image's vector, and its file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import FairverifyError, Notice, in_series, quote
from ..io.documents import is_number
from ..io.embeddings import Embeddings
from ..io.npz import array_bytes, read_about, read_arrays
from ..io.outputs import atomic_file
from ..io.terminal import progress
from ..metrics.arrays import Array
from ..metrics.cosines import unit_rows

NEIGHBOURS = 10
_BLOCK = 1024
_ARRAYS = ("mean", "matrix", "cohort", "directions", "biases", "levels")
_NUMBERS = ("cohort_weight", "shift", "dimensions")
_DECISIVE = ("sha256", "mean", "std", "bgr", "zoom", "size", "framing")
# These mostly move a vector little, and a saved correction must outlive a change of alignment.
_LESSER = ("alignment", "detector", "mirror")
_UNCHECKED = Notice(
    "unknown-model",
    "Only files from `fairverify embed` name their model. Check that these vectors and the "
    "training ones come from the same model: another's correction does harm.",
)


def preprocessing_of(embeddings: Embeddings) -> Mapping[str, object]:
    """As `embed` stored it. Other files have none."""
    stored = embeddings.about.get("preprocessing")
    if not isinstance(stored, dict):
        return {}
    if not isinstance(caveats := embeddings.about.get("doubts"), list):
        return stored
    return stored | {"framing": "unaligned" if "unaligned" in caveats else "aligned"}


def _setting(stored: Mapping[str, object], key: str) -> object:
    """An earlier release did not look at the faces. Where it had a detector, they are aligned."""
    is_aligned = key == "framing" and stored.get("detector") != "none"
    return stored.get(key, "aligned" if is_aligned else None)


def _changed(
    new: Mapping[str, object], old: Mapping[str, object], keys: Sequence[str]
) -> list[str]:
    # An earlier release hashed an ONNX model's graph alone, and not its other files.
    if ("graph_sha256" in new) != ("graph_sha256" in old):
        new, old = ({**s, "sha256": s.get("graph_sha256", s.get("sha256"))} for s in (new, old))
    if None in (_setting(new, "framing"), _setting(old, "framing")):
        keys = [key for key in keys if key != "framing"]
    changed = (key for key in keys if _setting(new, key) != _setting(old, key))
    return [key.replace("sha256", "model") for key in changed]


def _shown(value: object) -> str:
    return quote(",".join(map(str, value)) if isinstance(value, list) else value)


def nearest_mean(cosines: Array) -> Array:
    nearest = min(NEIGHBOURS, cosines.shape[1])
    return np.partition(cosines, -nearest, axis=1)[:, -nearest:].mean(axis=1)


def require_uncorrected(given: Embeddings) -> None:
    if given.offsets is not None:
        given.refuse("it has offsets, so it was corrected already. Give the model's own vectors.")


def memberships(units: Array, directions: Array, biases: Array) -> Array:
    logits = units @ directions + biases
    weights = np.exp(logits - logits.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)


@dataclass(frozen=True, eq=False)
class Correction:
    """A change of the vector, and then an offset that is taken off each of the image's scores."""

    method: str
    dimensions: int
    mean: Array | None = None
    matrix: Array | None = None
    cohort: Array | None = None  # an image that lies near many of these scores high with anyone
    cohort_weight: float = 0
    # A soft choice among clusters or groups, and each one's level of non-mated scores.
    directions: Array | None = None
    biases: Array | None = None
    levels: Array | None = None
    shift: float = 0  # so that the offsets average 0, and a threshold keeps about its meaning
    model: Mapping[str, object] = field(default_factory=dict)  # how the training vectors were made

    def moved(self, units: Array) -> Array:
        if self.mean is None:
            return units
        centred = units - self.mean
        # The mean is shorter than 1, so no unit vector is centred to zero.
        return unit_rows(centred if self.matrix is None else centred @ self.matrix)

    def offsets(self, moved: Array) -> Array:
        offsets = np.full(len(moved), -self.shift, float)
        if self.cohort is not None:
            offsets += self.cohort_weight * nearest_mean(moved @ self.cohort.T)
        if self.directions is not None and self.biases is not None:
            offsets += memberships(moved, self.directions, self.biases) @ self.levels
        return offsets

    def warnings(self, given: Embeddings) -> list[Notice]:
        """What `apply` cannot check, or lets pass."""
        if not (self.model and preprocessing_of(given)):
            return [_UNCHECKED]
        changed = _changed(preprocessing_of(given), self.model, _LESSER)
        text = (
            f"{given.name} was embedded with another {in_series(changed, len(changed))} than the "
            "training images, so the correction may fit it less well. Embed both alike."
        )
        return [Notice("embedded-differently", text)] if changed else []

    def apply(self, given: Embeddings) -> Embeddings:
        """Each row is corrected by itself."""
        require_uncorrected(given)
        if given.vectors.shape[1] != self.dimensions:
            given.refuse(
                f"its vectors have {given.vectors.shape[1]} numbers, and the training vectors "
                f"{self.dimensions}. Embed both with one model."
            )
        other = preprocessing_of(given)
        if other and self.model and (changed := _changed(other, self.model, _DECISIVE)):
            both = (
                f"{key} {_shown(_setting(other, key))}, against {_shown(_setting(self.model, key))}"
                for key in changed
            )
            values = "" if "model" in changed else f" ({'; '.join(both)})"
            given.refuse(
                f"it was embedded with another {' and '.join(changed)} than the training images"
                f"{values}. Embed both alike, with the same options."
            )
        checked = given.select(given.ids)
        vectors = checked.vectors
        if self.mean is not None:
            vectors = np.empty(vectors.shape, np.float32)
        offsets = np.empty(len(vectors))
        for start in progress(range(0, len(vectors), _BLOCK), "Correcting"):
            rows = slice(start, start + _BLOCK)
            moved = self.moved(unit_rows(checked.vectors[rows]))
            offsets[rows] = self.offsets(moved)
            if self.mean is not None:
                vectors[rows] = moved
        about = given.about | {"correction": self.method}
        return replace(checked, vectors=vectors, offsets=offsets, about=about, copy=False)

    def save(self, path: Path, force: bool = False) -> None:
        arrays = {key: getattr(self, key) for key in _ARRAYS if getattr(self, key) is not None}
        about = {key: getattr(self, key) for key in ("method", "model", *_NUMBERS)}
        with atomic_file(path, force=force) as draft:
            draft.write_bytes(array_bytes(arrays, {"kind": "correction", **about}))

    @classmethod
    def load(cls, path: Path) -> "Correction":
        arrays, _ = read_arrays(path, str(path), (*_ARRAYS, "fairverify"), FairverifyError)
        about = read_about(arrays, str(path), FairverifyError)
        try:
            stored: dict[str, Any] = {key: arrays[key] for key in _ARRAYS if key in arrays}
            loaded = cls(**stored, **{key: about[key] for key in ("method", "model", *_NUMBERS)})
            probe = unit_rows(np.ones((1, min(loaded.dimensions, 1 << 14))))
            is_sound = (
                all(is_number(about[key]) for key in _NUMBERS)
                and np.isfinite(loaded.offsets(loaded.moved(probe))).all()
            )
        except (KeyError, TypeError, ValueError):
            is_sound = np.False_
        if not is_sound:
            raise FairverifyError(f"{path} is not a correction. Write one with `mitigate --save`.")
        return loaded
