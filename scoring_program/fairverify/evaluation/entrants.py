"""What `evaluate` measures: labelled images, and each system's vector for each of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..errors import FairverifyError, Notice, count, first_few, quote
from ..io.annotations import Annotations
from ..io.columns import Column
from ..io.embeddings import Embeddings
from ..io.ids import without_suffix
from ..io.protocol import Protocol
from ..io.provenance import FROM_EMBED, Provenance, read_provenance
from ..metrics.arrays import Array
from ..metrics.matcher import Matcher

METRICS = ("cosine", "euclidean")
_LARGEST = 1e100  # the square of a distance or an offset must not overflow
_LARGEST_OFFSET = 100  # cosines would drown in the rounding of more
_CODES = {"true", "false", "yes", "no"}


def is_distance(metric: object) -> bool:
    if metric not in METRICS:
        raise FairverifyError(f"The metric is {quote(metric)}. Use {' or '.join(METRICS)}.")
    return metric == "euclidean"


def text_column(values: Sequence[str]) -> Column:
    words, codes = np.unique(np.array(values, object), return_inverse=True)
    return Column(codes.astype(np.int32), words.tolist()).sorted()


def labelled_images(
    ids: list[str],
    people: Sequence[str],
    groups: Mapping[str, Sequence[str]],
    given: Mapping[str, Sequence[str]],
    names: Mapping[str, Mapping[str, str]],
    warnings: list[Notice],
) -> Annotations:
    """A value goes by its name in `names` or else by itself, unless it is a bare code."""
    columns = {name: text_column(values) for name, values in {**groups, **given}.items()}
    shown = {
        name: {
            word: word
            for word in column.words
            if not (word.lstrip("-").isdigit() or word.lower() in _CODES)
        }
        | dict(names.get(name, {}))
        for name, column in columns.items()
    }
    protocol = Protocol(tuple(groups), tuple(given), names=shown)
    return Annotations(ids, text_column(people), columns, protocol, warnings)


@dataclass(frozen=True, eq=False)
class Entrant:
    """One system's vectors, with the row of each image, or -1 where it has none."""

    embeddings: Embeddings
    rows: Array

    def _listed(self, images: Array) -> str:
        ids = (quote(self.embeddings.ids[row]) for row in self.rows[images])
        return f"{count(len(images), 'image')}: {first_few(ids, len(images))}"

    def _without_face(self) -> Array:
        """`embed` gives them the vector of the photo's middle, and lists them."""
        listed = self.embeddings.about.get("no_face")
        if not (isinstance(listed, list) and listed):
            return np.zeros(len(self.rows), bool)
        faceless, ids = set(map(str, listed)), [self.embeddings.ids[row] for row in self.rows]
        return np.array([name in faceless or without_suffix(name) in faceless for name in ids])

    def provenance(self) -> tuple[Provenance | None, list[Notice]]:
        """How the vectors were made, and each warning that came with them."""
        source, rows = self.embeddings, self.rows[self.rows >= 0]
        provenance, told = read_provenance(source.about, lambda: [source.ids[row] for row in rows])
        return provenance, told + [
            text for text in source.warnings if FROM_EMBED + text not in told
        ]

    def prepared(self, by_distance: bool) -> tuple[Matcher, Array, list[Notice]]:
        """The matcher, which images it can match, and warnings."""
        source = self.embeddings
        if by_distance and source.offsets is not None:
            raise FairverifyError(
                f"{source.name}: its offsets are corrections to cosines. Leave out --metric."
            )
        vectors, rows = source.vectors, self.rows
        offsets = None if source.offsets is None else source.offsets[rows].astype(float)
        highest, lowest = np.fmax.reduce(vectors, 1)[rows], np.fmin.reduce(vectors, 1)[rows]
        works = (rows >= 0) & ~np.isnan(highest) & ~self._without_face()
        is_sound = ~np.isnan(vectors.max(axis=1)[rows]) & np.isfinite(highest) & np.isfinite(lowest)
        if by_distance:
            is_sound &= np.maximum(highest.astype(float), -lowest.astype(float)) < _LARGEST
        if offsets is not None:
            is_sound &= np.abs(offsets) < _LARGEST_OFFSET
        if len(faulty := np.flatnonzero(works & ~is_sound)):
            source.refuse(
                f"some numbers are NaN, infinite or huge for {self._listed(faulty)}. Embed them "
                "again. For a photo with no face, make the whole row NaN."
            )
        is_zero, warnings = (highest == 0) & (lowest == 0), []
        if not by_distance:
            works &= ~is_zero
        elif len(zeros := np.flatnonzero(works & is_zero)):
            text = (
                f"The vector is all zeros for {self._listed(zeros)}. That counts as a point like "
                "any other. If it means that no face was found, make those rows NaN."
            )
            warnings.append(Notice("zero-vectors", text))
        if works.sum() < 2:
            source.refuse("it has under two usable vectors. Check the model and the detector.")
        rows = np.where(works, rows, rows[works.argmax()])  # never scored, but it must be a number
        if offsets is not None:
            offsets[~works] = 0
        return Matcher.of(vectors, rows, offsets, by_distance), works, warnings
