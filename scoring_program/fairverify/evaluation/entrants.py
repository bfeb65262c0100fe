"""What `evaluate` measures: labelled images, and each system's vector for each of them."""

import re
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from ..errors import FairverifyError, Notice, count, first_few, quote
from ..io.annotations import Annotations, as_classes, stray_warnings, twin_warnings
from ..io.columns import Column, require_one_index, require_order
from ..io.embeddings import Embeddings
from ..io.ids import without_suffix
from ..io.protocol import Protocol
from ..io.provenance import FROM_EMBED, Provenance, read_provenance
from ..metrics.arrays import Array
from ..metrics.matcher import Matcher
from ..metrics.sweep.every_pair import EveryPair

Pending: TypeAlias = Callable[[], EveryPair]  # what is left to do once the sweep is over
METRICS = ("cosine", "euclidean")
_LARGEST = 1e100  # the square of a distance or an offset must not overflow
_LARGEST_OFFSET = 100  # cosines would drown in the rounding of more
_FEWEST_VALUES = 64
_CODE = re.compile(r"-*\d+|true|false|yes|no", re.IGNORECASE)


def is_distance(metric: object) -> bool:
    if metric not in METRICS:
        raise FairverifyError(f"The metric is {quote(metric)}. Use {' or '.join(METRICS)}.")
    return metric == "euclidean"


def labelled_images(
    ids: list[str],
    people: Sequence[str],
    groups: Mapping[str, Sequence[str]],
    given: Mapping[str, Sequence[str]],
    names: Mapping[str, Mapping[str, str]],
    warnings: list[Notice],
) -> Annotations:
    """A value goes by its name in `names` or else by itself, unless it is a code with a title."""
    columns, shown = {}, {}
    for name, values in {**groups, **given}.items():
        named, is_untitled = dict(names.get(name, {})), name.startswith("groups[")
        columns[name] = Column.coded(values)
        plain = (word for word in columns[name].words if is_untitled or not _CODE.fullmatch(word))
        shown[name] = {word: word for word in plain} | named
    protocol = Protocol(tuple(groups), tuple(given), names=shown)
    return Annotations(ids, Column.coded(people), columns, protocol, warnings)


@dataclass(frozen=True, eq=False)
class Entrant:
    """One system's vectors, with the row of each image, or -1 where it has none."""

    embeddings: Embeddings
    rows: Array
    earlier: Pending | None = None  # from a sweep of more images

    def only(self, images: Array, earlier: Pending | None = None) -> "Entrant":
        return Entrant(self.embeddings, self.rows[images], earlier)

    def fingerprints(self) -> Array:
        """Equal for equal vectors, unless they are failures, or codes that can agree by chance."""
        vectors, rows = self.embeddings.vectors, self.rows
        are_codes = len(np.unique(vectors[:: len(vectors) // 100 + 1])) < _FEWEST_VALUES
        prints = np.array([hash(vectors[row].tobytes()) for row in rows.tolist()])
        counts = self._works() & np.asarray(vectors.any(axis=1))[rows] & (not are_codes)
        return np.where(counts, prints, np.arange(len(rows)))

    def _works(self) -> Array:
        has_vector = ~np.isnan(np.fmax.reduce(self.embeddings.vectors, 1)[self.rows])
        return (self.rows >= 0) & has_vector & ~self._without_face()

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
        untold = [text for text in source.warnings if FROM_EMBED + text not in told]
        return provenance, told + untold

    def prepared(self, by_distance: bool) -> tuple[Matcher, Array, list[Notice]]:
        """The matcher, which images it can match, and warnings."""
        source = self.embeddings
        if by_distance and source.offsets is not None:
            raise FairverifyError(
                f"{source.name}: its offsets are corrections to cosines. Leave out --metric."
            )
        vectors, rows = source.vectors, self.rows
        offsets = None if source.offsets is None else source.offsets[rows].astype(float)
        # The largest number in each vector, whatever its sign. One NaN makes it NaN.
        peak = np.maximum(vectors.max(axis=1), -vectors.min(axis=1).astype(float))[rows]
        works, is_sound = self._works(), peak < (_LARGEST if by_distance else np.inf)
        if offsets is not None:
            is_sound &= np.abs(offsets) < _LARGEST_OFFSET
        if len(faulty := np.flatnonzero(works & ~is_sound)):
            source.refuse(
                f"some numbers are NaN, infinite or huge for {self._listed(faulty)}. Embed them "
                "again. For a photo with no face, make the whole row NaN."
            )
        is_zero, warnings = peak == 0, []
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


def _text(value: object) -> str:
    if isinstance(value, bytes):
        return value.decode("utf-8", "replace").strip()
    # pandas makes floats of whole numbers once a column has a blank.
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def _columns(what: str, given: Any, size: int) -> dict[str, list[str]]:
    """Rows are taken by their place."""
    if isinstance(given, str | bytes | Set) or not hasattr(given, "__len__"):
        raise FairverifyError(
            f"{what} must have a row for each image: a list, an array, a Series or a DataFrame."
        )
    if not isinstance(given, Mapping | pd.Series | pd.DataFrame) and hasattr(given, "tolist"):
        given = given.tolist()
    try:
        if isinstance(given, Mapping):
            given = {name: list(values) for name, values in given.items()}
        frame = pd.DataFrame(given, dtype=object)
    except (TypeError, ValueError):
        raise FairverifyError(f"{what} is not a table. Give columns of one length.") from None
    if len(frame) != size:
        raise FairverifyError(f"{what} has {len(frame):,} rows, but there are {size:,} vectors.")
    if frame.columns.has_duplicates:
        raise FairverifyError(f"{what} has two columns with one name. Rename one.")
    columns = {}
    for name, column in frame.items():
        title = name if isinstance(name, str) else f"{what}[{name}]"
        blank = column.isna().tolist()
        columns[title] = ["" if b else _text(v) for v, b in zip(column, blank, strict=True)]
    return columns


def _systems(given: Any) -> dict[str, Embeddings]:
    named = given if isinstance(given, Mapping) else {"system": given}
    if not named:
        raise FairverifyError("embeddings is empty. Give an array, or a dict of them by name.")
    systems = {}
    for name, vectors in named.items():
        if not isinstance(vectors, Embeddings):
            if isinstance(vectors, str | bytes) or not hasattr(vectors, "__len__"):
                raise TypeError(
                    f"embeddings is an array or a dict of arrays, not {type(vectors).__name__}. "
                    "For a file, give fairverify.Embeddings.load(path)."
                )
            rows: Any = list(map(str, range(len(vectors))))
            vectors = Embeddings(rows, vectors, name=str(name), copy=False)
        systems[str(name)] = vectors
    return systems


def _shared_ids(systems: Mapping[str, Embeddings]) -> list[str]:
    """Labels go by row, so the systems' rows must be the same images."""
    sizes = {name: len(system.ids) for name, system in systems.items()}
    numbers = list(map(str, range(max(sizes.values()))))
    named = [system.ids for system in systems.values() if system.ids != numbers]
    if len(set(sizes.values())) > 1 or any(ids != named[0] for ids in named):
        each = ", ".join(f"{name} has {size:,}" for name, size in sizes.items())
        raise FairverifyError(
            f"The systems differ in their number of vectors ({each}), or in their ids. Give each a "
            "row for every image, in one order, with NaN where it found no face."
        )
    return named[0] if named else numbers


def check_labelled(
    embeddings: Any, people: Any, groups: Any, given: Any
) -> tuple[Annotations, dict[str, Entrant]]:
    require_one_index(embeddings=embeddings, people=people, groups=groups, given=given)
    systems = _systems(embeddings)
    ids = _shared_ids(systems)
    require_order(ids, people=people, groups=groups, given=given)
    ids = ids if len(set(ids)) == len(ids) else list(map(str, range(len(ids))))
    who = _columns("people", people, len(ids))
    if len(who) != 1:
        raise FairverifyError(f"people has {len(who)} columns. Give one.")
    (persons,) = who.values()
    if blank := [row for row, person in enumerate(persons) if not person]:
        raise FairverifyError(
            f"people is blank in {count(len(blank), 'row')}: {first_few(blank, len(blank))}. "
            "Fill them in, or leave those images out."
        )
    by = _columns("groups", groups, len(ids))
    conditions = {} if given is None else _columns("given", given, len(ids))
    if twice := set(by) & set(conditions):
        raise FairverifyError(f"{quote(min(twice))} is in both groups and given. Keep it in one.")
    for role, flag in ((by, "--by"), (conditions, "")):
        role |= {n: as_classes(n, Column.coded(role[n]), flag, ()).tolist() for n in role}
    images = labelled_images(ids, persons, by, conditions, {}, [])
    subjects = {"people": images.subjects}
    strays = stray_warnings(subjects | images.attributes, Protocol(), fix="write None")
    images.warnings.extend(twin_warnings(subjects) + strays)
    return images, {name: Entrant(systems[name], np.arange(len(ids))) for name in systems}
