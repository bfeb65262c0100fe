"""Embeddings as people save them: an array and a list of ids, a table, or a path and numbers."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..errors import FairverifyError, Notice, SubmissionError, count, few_quoted, quote
from ..io.embeddings import Embeddings, has_cosine, id_texts
from ..io.npz import ARRAY_BYTES, HOW_TO_SAVE, read_vector_arrays
from ..io.outputs import check_free
from ..io.tables import read_bytes
from ..io.terminal import progress
from ..io.zips import is_litter, is_zip
from ..labels.image_ids import short_ids
from .results import Account, ImportedVectors, ReadAs
from .sheet import title_warning
from .source import NPY, read_npy
from .vector_tables import VectorFile, read_id_list, read_vector_text, unclear


def _read_ids(path: Path, key: str | None) -> tuple[list[str], str]:
    if not (data := read_bytes(path)).startswith(NPY):
        return read_id_list(path, data, key)
    if not (ids := id_texts(read_npy(path, data))):
        raise FairverifyError(f"{path}: it must hold one text or whole number for each vector.")
    return ids, str(path)


def _from_npz(path: Path, key: str | None, vector: str | None) -> VectorFile:
    arrays, others = read_vector_arrays(path, str(path), None, FairverifyError)
    names = [*arrays, *others]
    tables = [
        name
        for name, array in arrays.items()
        if vector in (None, name) and array.ndim == 2 and array.dtype.kind in "fiu"
    ]
    if len(tables) > 1:
        raise FairverifyError(unclear(path, "which array has the vectors", "--vector", tables))
    if not tables or "offsets" in arrays:
        raise FairverifyError(f"{path}: it holds {few_quoted(names)}. {HOW_TO_SAVE}")
    values = arrays[tables[0]]
    lists = {name: id_texts(array) or [] for name, array in arrays.items()}
    lists = {name: ids for name, ids in lists.items() if len(ids) == len(values) > 0}
    keys = [n for n, ids in lists.items() if (n == key if key else len(set(ids)) == len(ids))]
    if key and not keys:
        raise FairverifyError(
            f"{path}: no array {quote(key)} with an id for each vector. It holds "
            f"{few_quoted(names)}."
        )
    if len(keys) > 1:
        raise FairverifyError(unclear(path, "which array has the ids", "--key", keys))
    key, unused = next(iter(keys), None), [name for name in names if name not in (*tables, *keys)]
    return VectorFile(
        values, lists.get(key or ""), ReadAs(key=key, vector=tables[0], unused=unused)
    )


def _read(path: Path, name: str, key: str | None, vector: str | None, has_ids: bool) -> VectorFile:
    if is_zip(path):
        return _from_npz(path, key, vector)
    if not (data := read_bytes(path)).startswith(NPY):
        return read_vector_text(path, data, key, vector, has_ids)
    values = read_npy(path, data).squeeze()
    if values.ndim not in (1, 2) or values.dtype.kind not in "fiu":
        raise FairverifyError(
            f"{path}: it is {values.dtype} of shape {values.shape}. Save a row of numbers for "
            "each image."
        )
    if values.ndim == 1:
        return VectorFile(values[None], [name], ReadAs(key="each file's name", vector="each file"))
    return VectorFile(values, None, ReadAs(vector="each row of the array"))


def _files(sources: Sequence[Path]) -> tuple[dict[Path, str], int]:
    """Each with the id that it has if it holds one vector; and how many files are no arrays."""
    files, others = dict[Path, str](), 0
    for source in sources:
        below = sorted(filter(Path.is_file, source.rglob("*")))
        below = [path for path in below if not is_litter(str(path.relative_to(source)))]
        arrays = [path for path in below if path.suffix.lower() == ".npy"]
        if source.is_dir() and not arrays:
            raise FairverifyError(f"{source}: it holds no .npy file. Give the files of vectors.")
        files |= {path: path.relative_to(source).with_suffix("").as_posix() for path in arrays}
        files |= {} if arrays else {source: source.with_suffix("").as_posix()}
        others += len(below) - len(arrays)
    return files, others


def _require_same_order(path: Path, given: Sequence[str], named: Sequence[str]) -> None:
    """A list of ids may rename the rows, but not shuffle the names that they have."""
    given, named = short_ids(given), short_ids(named)
    if moved := set(given) & {a for a, b in zip(named, given, strict=False) if a != b}:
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
    values = np.concatenate([part.values for part in parts.values()]) if rest else first.values
    named = [name for part in parts.values() for name in part.ids or ()]
    ids, how = _read_ids(ids_file, key) if ids_file else (named, first.read_as.key)
    if ids_file:
        _require_same_order(ids_file, ids, named)
    if values.dtype == float and values.nbytes > ARRAY_BYTES:
        values = values.astype(np.float32)
    if values.nbytes > ARRAY_BYTES:
        raise FairverifyError(f"{name}: the vectors take over {ARRAY_BYTES:,} bytes. Keep fewer.")
    if len(ids) != len(values):
        raise FairverifyError(
            f"{ids_file} has {count(len(ids), 'id')}, for {count(len(values), 'vector')}. Give "
            "one for each, in their order."
        )
    try:
        embeddings = Embeddings(ids, values, name=str(name), copy=False)
    except SubmissionError as problem:
        raise FairverifyError(str(problem)) from None
    if twice := [image for image, times in Counter(embeddings.ids).items() if times > 1]:
        raise FairverifyError(
            f"{ids_file or name}: {count(len(twice), 'id')} repeated: {few_quoted(twice)}. Give "
            "each image an id of its own, such as its path, and not its person's."
        )
    titles = [(path, title) for path, part in parts.items() for title in part.titles]
    warnings = [title_warning(path, title) for path, title in titles[:1]]
    if empty := [ids[row] for row in np.flatnonzero(~has_cosine(values))]:
        text = (
            f"No usable vector for {count(len(empty), 'image')}: {few_quoted(empty)}. `evaluate` "
            "counts them as failed, and `score` refuses a list that needs them."
        )
        warnings.append(Notice("no-usable-vector", text))
    embeddings.write(out, force=force)
    left_out = {"title above the rows": len(titles), "no .npy file": others}
    account = Account.of(len(ids), left_out, "row")
    return ImportedVectors(
        str(out), len(ids), values.shape[1], warnings, account, replace(first.read_as, key=how)
    )
