"""Checking vectors and labels that are already in memory, with one row for each image."""

from collections.abc import Mapping, Set
from typing import Any

import numpy as np
import pandas as pd

from ..errors import FairverifyError, Notice, count, first_few, quote
from ..io.annotations import Annotations, stray_warnings
from ..io.embeddings import Embeddings
from ..io.protocol import Protocol
from .entrants import Entrant, labelled_images


def _text(value: object) -> str:
    if isinstance(value, bytes):
        return value.decode("utf-8", "replace").strip()
    # pandas makes floats of whole numbers once a column has a blank.
    is_whole = isinstance(value, float) and value.is_integer()
    return str(int(value)) if isinstance(value, float) and is_whole else str(value).strip()


def _columns(what: str, given: Any, size: int) -> dict[str, list[str]]:
    """Rows are taken by their place, whatever their index."""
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
            rows: Any = range(len(vectors))
            vectors = Embeddings(rows, vectors, name=str(name), copy=False)
        systems[str(name)] = vectors
    return systems


def _shared_ids(systems: Mapping[str, Embeddings]) -> list[str]:
    """Labels go by row, so the systems' rows must be the same images."""
    listed = {name: system.ids for name, system in systems.items()}
    if len(lengths := set(map(len, listed.values()))) > 1:
        sizes = ", ".join(f"{name} has {len(ids):,}" for name, ids in listed.items())
        raise FairverifyError(
            f"The systems differ in their number of vectors: {sizes}. Give each a row for every "
            "image, with NaN where it found no face."
        )
    numbers = list(map(str, range(lengths.pop())))
    named = [ids for ids in listed.values() if ids != numbers]
    if any(ids != named[0] for ids in named):
        raise FairverifyError("The systems' ids differ, or are in another order. Sort them alike.")
    return named[0] if named else numbers


def check_labelled(
    embeddings: Any, people: Any, groups: Any, given: Any
) -> tuple[Annotations, dict[str, Entrant]]:
    systems = _systems(embeddings)
    ids = _shared_ids(systems)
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
    # With no name to go before it, a code is shown as it is.
    names = {name: {v: v for v in set(values)} for name, values in by.items() if "[" in name}
    images = labelled_images(ids, persons, by, conditions, names, [])
    columns = {"people": images.subjects} | images.attributes
    for name, column in columns.items():
        if twins := column.spelled_twice():
            text = (
                f"{name} has both {quote(twins[0])} and {quote(twins[1])}, which count as two "
                "values. If they are one, use one spelling."
            )
            images.warnings.append(Notice("spelled-twice", text))
    images.warnings.extend(stray_warnings(columns, Protocol(), fix="write None"))
    return images, {name: Entrant(systems[name], np.arange(len(ids))) for name in systems}
