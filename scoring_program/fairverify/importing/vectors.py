"""Embeddings as people save them: an array and a list of ids, a table, or a path and numbers."""

import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..errors import FairverifyError, SubmissionError, count, few_quoted, quote
from ..io.embeddings import Embeddings
from ..io.npz import ARRAY_BYTES, read_vector_arrays
from ..io.outputs import check_free
from ..io.tables import read_bytes
from ..io.terminal import progress
from ..io.zips import is_litter, is_zip
from ..labels.image_ids import short_ids
from .results import Account, ImportedVectors, ReadAs
from .sheet import title_warning
from .source import NPY, read_npy
from .vector_tables import Vectors, read_id_list, read_vector_text


def _read_ids(path: Path, key: str | None) -> tuple[list[str], str]:
    if (data := read_bytes(path)).startswith(NPY):
        if (ids := read_npy(path, data)).ndim != 1 or ids.dtype.kind not in "USiu":
            raise FairverifyError(f"{path}: it must hold one text or whole number for each vector.")
        return Embeddings(ids, np.ones((len(ids), 1))).ids, str(path)  # type: ignore[arg-type]
    return read_id_list(path, data, key)


def _from_npz(path: Path, key: str | None, vector: str | None) -> Vectors:
    arrays, others = read_vector_arrays(path, str(path), None, FairverifyError)
    names = [*arrays, *others]
    tables = [name for name, own in arrays.items() if own.ndim == 2 and own.dtype.kind in "fiu"]
    if len(tables := [name for name in tables if vector in (None, name)]) > 1:
        options = " or ".join(f"--vector {shlex.quote(name)}" for name in tables)
        raise FairverifyError(f"{path}: it is unclear which array has the vectors. Give {options}.")
    if not tables or "offsets" in arrays:
        raise FairverifyError(
            f"{path}: it holds {few_quoted(names)}. Save the vectors and their ids alone, with "
            "numpy.savez(path, ids=..., embeddings=...)."
        )
    values = arrays[tables[0]]
    lists = [
        n for n, own in arrays.items() if own.shape == values.shape[:1] and own.dtype.kind in "USiu"
    ]
    unique = [
        name for name in lists if name == key or (not key and len(set(arrays[name])) == len(values))
    ]
    if key and not unique:
        raise FairverifyError(
            f"{path}: no array {quote(key)} with an id for each vector. It holds "
            f"{few_quoted(names)}."
        )
    if len(unique) > 1:
        options = " or ".join(f"--key {shlex.quote(name)}" for name in unique)
        raise FairverifyError(f"{path}: it is unclear which array has the ids. Give {options}.")
    ids = Embeddings(arrays[unique[0]], values, name=str(path), copy=False).ids if unique else None  # type: ignore[arg-type]
    unused = [name for name in names if name not in (*tables, *unique)]
    return Vectors(
        values, ids, ReadAs(key=unique[0] if unique else None, vector=tables[0], unused=unused)
    )


def _read(path: Path, name: str, key: str | None, vector: str | None, has_ids: bool) -> Vectors:
    if is_zip(path):
        return _from_npz(path, key, vector)
    if (data := read_bytes(path)).startswith(b"\x80"):
        raise FairverifyError(
            f"{path} is a pickle, which is never loaded. Save the vectors with numpy.save."
        )
    if not data.startswith(NPY):
        return read_vector_text(path, data, key, vector, has_ids)
    values = read_npy(path, data).squeeze()
    if values.ndim not in (1, 2) or values.dtype.kind not in "fiu":
        raise FairverifyError(
            f"{path}: it is {values.dtype} of shape {values.shape}. Save a row of numbers for "
            "each image."
        )
    if values.ndim == 1:
        return Vectors(values[None], [name], ReadAs(key="each file's name", vector="each file"))
    return Vectors(values, None, ReadAs(vector="each row of the array"))


def _files(sources: Sequence[Path]) -> tuple[dict[Path, str], int]:
    """Each with the id that it has if it holds one vector; and how many files are no arrays."""
    files, others = dict[Path, str](), 0
    for source in sources:
        below = [
            own for own in sorted(source.rglob("*")) if own.is_file() and not is_litter(own.name)
        ]
        arrays = [own for own in below if own.suffix.lower() == ".npy"]
        if source.is_dir() and not arrays:
            raise FairverifyError(f"{source}: it holds no .npy file. Give the files of vectors.")
        files |= {own: own.relative_to(source).with_suffix("").as_posix() for own in arrays}
        files |= {} if arrays else {source: source.with_suffix("").as_posix()}
        others += len(below) - len(arrays)
    return files, others


def _require_same_order(path: Path, given: Sequence[str], own: Sequence[str]) -> None:
    """A list of ids may rename the rows, but not shuffle the names that they have."""
    given, own = short_ids(given), short_ids(own)
    if moved := set(given) & {a for a, b in zip(own, given, strict=False) if a != b}:
        raise FairverifyError(
            f"{path} has the vectors' own ids in another order, such as {quote(min(moved), 100)}. "
            "Leave out --ids."
        )


def import_vectors(
    sources: Sequence[Path],
    ids_file: Path | None,
    key: str | None,
    vector: str | None,
    out: Path,
    force: bool,
) -> ImportedVectors:
    """Several files are joined end to end."""
    if out.suffix.lower() != ".npz":
        raise FairverifyError(f"{out}: the name must end in .npz.")
    check_free(out, force)
    if ids_file and (folders := [source for source in sources if source.is_dir()]):
        raise FairverifyError(f"The files in {folders[0]} go by their own names. Leave out --ids.")
    files, others = _files(sources)
    parts = {
        path: _read(path, name, None if ids_file else key, vector, bool(ids_file))
        for path, name in progress(files.items(), "Reading")
    }
    (name, first), *rest = parts.items()
    for path, part in parts.items():
        if part.values.shape[1] != first.values.shape[1]:
            raise FairverifyError(
                f"{path} has vectors of {part.values.shape[1]:,} numbers, and {name} of "
                f"{first.values.shape[1]:,}. Import each model's apart."
            )
        if part.ids is None and not ids_file:
            raise FairverifyError(
                f"{path} does not say which image each vector is of. Give a list of them, in its "
                "order, with --ids."
            )
    values = np.concatenate([own.values for own in parts.values()]) if rest else first.values
    named = [name for own in parts.values() for name in own.ids or ()]
    ids, how = _read_ids(ids_file, key) if ids_file else (named, first.read_as.key)
    if ids_file:
        _require_same_order(ids_file, ids, named)
    if values.dtype == float and values.nbytes > ARRAY_BYTES:
        values = values.astype(np.float32)
    if values.nbytes > ARRAY_BYTES:
        raise FairverifyError(
            f"{name}: the vectors take over {ARRAY_BYTES:,} bytes. Keep only the rows that are "
            "needed."
        )
    if len(ids) != len(values):
        raise FairverifyError(
            f"{ids_file} has {count(len(ids), 'id')}, for {count(len(values), 'vector')}. Give "
            "one for each, in their order."
        )
    try:
        found = Embeddings(ids, values, name=str(name), copy=False)
    except SubmissionError as problem:
        raise FairverifyError(str(problem)) from None
    if twice := [own for own, times in Counter(found.ids).items() if times > 1]:
        raise FairverifyError(
            f"{ids_file or name}: {count(len(twice), 'id')} repeated: {few_quoted(twice)}. Give "
            "each image an id of its own, such as its path, and not its person's."
        )
    titles = [(path, title) for path, own in parts.items() for title in own.titles]
    warnings = [title_warning(*own) for own in titles[:1]]
    if empty := [
        ids[row] for row in np.flatnonzero(~np.isfinite(values).all(axis=1) | ~values.any(axis=1))
    ]:
        warnings.append(
            f"No usable vector for {count(len(empty), 'image')}: {few_quoted(empty)}. `evaluate` "
            "counts them as failed, and `score` refuses a list that needs them."
        )
    found.write(out, force=force)
    left_out = {
        "title above the rows": len(titles),
        "no .npy file": others,
    }
    account = Account.of(len(ids), left_out, "row")
    return ImportedVectors(
        str(out), len(ids), values.shape[1], warnings, account, replace(first.read_as, key=how)
    )
