"""Embeddings as people save them: an array and a list of ids, a table, or a path and numbers."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import numpy as np
import pandas as pd

from ..errors import FairverifyError, Notice, SubmissionError, count, few_quoted, quote
from ..io.embeddings import SAVED_FORMS, Embeddings, has_cosine, id_texts
from ..io.ids import is_photo
from ..io.npz import ARRAY_BYTES, FILE_BYTES, read_vector_arrays
from ..io.numbers import integer_spelling
from ..io.outputs import check_free
from ..io.tables import read_bytes
from ..io.terminal import progress
from ..io.zips import check_size, is_litter, is_zip
from ..labels.image_ids import short_ids
from ..metrics.arrays import Array, from_tensor, rank_within, rows_by_code
from ..metrics.cosines import pair_dots
from .results import Account, ImportedVectors
from .sheet import title_warning
from .source import NPY, read_npy
from .vector_tables import DISTINCT, Name, VectorFile, from_arrays, from_text, read_id_list

_LONE = "the array"  # of a file that gives it no name
_FEWER = "Keep only the vectors that are needed."
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?|mean:?|average:?", re.IGNORECASE)
_FEW_ROWS, _SAMPLED, _ROUNDING = 3, 100, 0.01  # for a total that goes by its numbers
_FAR = 0.8  # of the way from one person's squared distances to strangers'


def _named(saved: Any, name: str = "") -> dict[str, Array]:
    """A list that holds a matrix is several things, such as [vectors, classes]."""
    if isinstance(saved, list | tuple) and any(np.ndim(part) > 1 < len(part) for part in saved):
        saved = dict(enumerate(saved))
    if "pandas_type" in getattr(saved, "attrs", ()):
        raise FairverifyError("pandas keeps pickles in HDF5. Save the table with to_parquet.")
    if isinstance(saved, Mapping):
        return {n: a for key in saved for n, a in _named(saved[key], f"{name}/{key}").items()}
    check_size(getattr(saved, "nbytes", 0), ARRAY_BYTES, name[1:] or _LONE, _FEWER, FairverifyError)
    return {name[1:] or _LONE: np.asarray(from_tensor(saved))}


def _as_text(cell: Any) -> Any:
    """Hugging Face stores a photo as its bytes and its path. A photo's bytes are no id."""
    cell = cell.get("path") if isinstance(cell, dict) else cell
    return cell.decode(errors="replace") * (b"\0" not in cell) if isinstance(cell, bytes) else cell


def _read_saved(path: Path) -> dict[str, Array] | bytes:
    """Arrays by name, or text. A Parquet table becomes text, so that it is read as any other."""
    if (suffix := path.suffix.lower()) not in SAVED_FORMS:
        if is_zip(path):
            return read_vector_arrays(path, str(path), None, FairverifyError)[0]
        return {_LONE: read_npy(path, data)} if (data := read_bytes(path)).startswith(NPY) else data
    try:
        check_size(path.stat().st_size, FILE_BYTES, "the file", _FEWER, FairverifyError)
        if suffix == ".parquet":
            file = import_module("pyarrow.parquet").ParquetFile(path)
            groups = file.metadata.to_dict()["row_groups"]
            size = 4 * sum(column["num_values"] for group in groups for column in group["columns"])
            check_size(size, ARRAY_BYTES, "the table", _FEWER, FairverifyError)
            tables = (pd.DataFrame(batch.to_pylist()) for batch in file.iter_batches(1000))
            plain = (t.assign(**t.select_dtypes(exclude="number").map(_as_text)) for t in tables)
            return b"".join(table.to_csv(index=False).encode() for table in plain)
        if suffix in (".h5", ".hdf5"):
            return _named(import_module("h5py").File(path))
        if suffix == ".safetensors":
            maker = "torch" if b'"BF16"' in read_bytes(path, most=1 << 20) else "numpy"
            return _named(import_module(f"safetensors.{maker}").load_file(path))
        if (torch := import_module("torch")).__version__ < "2.6":  # it could run a file's code
            raise ModuleNotFoundError(name="torch>=2.6")
        return _named(torch.load(path, map_location="cpu", weights_only=True))
    except ModuleNotFoundError as problem:
        reason = f'reading it needs {problem.name}. Run: pip install "{problem.name}"'
    except UnpicklingError:
        reason = "its pickle holds more than is safe to load. Save only tensors, lists and dicts."
    except Exception as problem:  # each library has errors of its own
        unread = f"it cannot be read as {suffix} ({quote(problem, 200)}). Check the file."
        reason = str(problem) if isinstance(problem, FairverifyError) else unread
    raise FairverifyError(f"{path}: {reason}")


def _read_ids(path: Path, key: Name) -> tuple[list[str], str]:
    if isinstance(saved := _read_saved(path), bytes):
        return read_id_list(path, saved, key)
    if not (ids := id_texts(saved.get(key or _LONE))):
        raise FairverifyError(f"{path}: {key or _LONE} is no list of texts or whole numbers.")
    return ids, str(path)


def _read(path: Path, name: str, key: Name, vector: Name, has_ids: bool) -> VectorFile:
    if isinstance(saved := _read_saved(path), bytes):
        return from_text(path, saved, key, vector, has_ids)
    arrays = {n: array.squeeze() if array.ndim > 2 else array for n, array in saved.items()}
    rows = [a.ravel() for a in arrays.values() if a.squeeze().ndim == 1 and a.dtype.kind in "fiu"]
    if len(rows) == len(arrays) and len(set(map(len, rows))) == 1:  # a vector under each image
        names = [name if n == _LONE else n for n in arrays]
        arrays = {"each array": np.stack(rows), "their names": np.array(names)}
    return from_arrays(path, arrays, key, vector, has_ids)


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


def _totals(ids: list[str], values: Array, file: Array) -> list[int]:
    """The rows that are named so, and each file's last if it is the sum or the mean of the rest."""
    rows = [r for r, n in enumerate(ids) if _TOTAL.fullmatch(n) and ids.count(n) <= file[-1] + 1]
    for *rest, last in (own for own in rows_by_code(file, file[-1] + 1) if len(own) > _FEW_ROWS):
        others = values[rest[0] : last]
        is_known = np.isfinite(others).all(axis=1, keepdims=True)
        total = others.sum(axis=0, dtype=float, where=is_known) / [[1], [max(is_known.sum(), 1)]]
        off = np.linalg.norm(total - values[last], axis=1)
        sample = others[np.flatnonzero(is_known)[:_SAMPLED], None]
        usual = pd.DataFrame(np.linalg.norm(total - sample, axis=2)).median()
        rows += [last] * bool(values[last].any() and (off < _ROUNDING * usual).any())
    return sorted(set(rows)) if len(ids) > 1 else []


def _require_same_people(ids: list[str], values: Array, file: Array) -> None:
    """Files may each number their own people from 0. One number's are then strangers."""
    earlier = pd.Series(range(len(ids))).groupby(ids).shift().dropna().astype(int)
    pairs = np.array([earlier.index, earlier])
    is_across, drawn = (
        np.not_equal(*file[pairs]),
        np.random.default_rng(0).choice(len(ids), (2, 999)),
    )
    own, across, far = (
        pd.Series(pair_dots(values, first, second, apart=True)).median()
        for first, second in (pairs[:, ~is_across], pairs[:, is_across], drawn)
    )
    if across - own > _FAR * (far - own) > far / 10:
        raise FairverifyError(
            "The files have the same class numbers, but for people who look different. Give "
            "--ids, with a name for each row that tells the files' people apart."
        )


def import_vectors(
    sources: Sequence[Path], ids_file: Path | None, key: Name, vector: Name, out: Path, force: bool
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
        if sorted(part.columns) != sorted(first.columns):
            raise FairverifyError(f"{path} and {name} differ in their titles. Give both the same.")
        if part.columns != first.columns:
            part.values[:] = part.values[:, list(map(part.columns.index, first.columns))]
        if part.ids is None and not ids_file:
            raise FairverifyError(
                f"{path} does not say which image each vector is of. Give a list of them, in its "
                "order, with --ids."
            )
    values = np.concatenate([part.values for part in parts.values()]) if rest else first.values
    named = [name for part in parts.values() for name in part.ids or ()]
    if all(map(integer_spelling, named)):
        named = [str(integer_spelling(name)) for name in named]
    ids, how = _read_ids(ids_file, key) if ids_file else (named, first.read_as.key)
    given, stems = short_ids(ids), short_ids(named)  # a list may rename rows, but not shuffle them
    if moved := set(given) & {a for a, b in zip(stems, given, strict=False) if a != b}:
        raise FairverifyError(
            f"{ids_file} has the vectors' own ids in another order, such as "
            f"{quote(min(moved), 100)}. Leave out --ids."
        )
    if values.dtype == float and values.nbytes > ARRAY_BYTES:
        values = values.astype(np.float32)
    if values.nbytes > ARRAY_BYTES:
        raise FairverifyError(f"{name}: the vectors take over {ARRAY_BYTES:,} bytes. Keep fewer.")
    if len(ids) != len(values):
        raise FairverifyError(
            f"{ids_file} has {count(len(ids), 'id')}, for {count(len(values), 'vector')}. Give "
            "one for each, in their order."
        )
    file = np.repeat(range(len(parts)), [len(part.values) for part in parts.values()])
    totals = _totals(ids, values, file)
    ids, values = np.delete(ids, totals).tolist(), np.delete(values, totals, axis=0)
    lists = [ids] if ids_file else [part.ids or [] for part in parts.values()]
    read_as = replace(first.read_as, key=how)
    are_names = all(name and "/" not in name and not is_photo(name) for name in ids)
    titles = [(path, title) for path, part in parts.items() for title in part.titles]
    warnings = [title_warning(path, title) for path, title in titles[:1]]
    repeats = are_names and any(len(set(names)) <= DISTINCT * len(names) for names in lists)
    # A row that is there twice repeats its vector too.
    if repeats and len(set(ids)) <= DISTINCT * len(set(zip(ids, map(bytes, values), strict=True))):
        if not ids_file and all(map(str.isdecimal, ids)):
            _require_same_people(ids, values, np.delete(file, totals))
        text = f"The ids repeat, and are taken for people: {few_quoted(dict.fromkeys(ids))}."
        warnings.append(Notice("ids-are-people", text))
        turns = rank_within(np.unique(ids, return_inverse=True)[1]) + 1
        ids = [f"{person}/{turn}" for person, turn in zip(ids, turns, strict=True)]
        read_as = replace(read_as, person=how, key="none, so the ids are PERSON/1 and so on")
    try:
        embeddings = Embeddings(ids, values, name=str(name), copy=False)
    except SubmissionError as problem:
        raise FairverifyError(str(problem)) from None
    if twice := [image for image, times in Counter(embeddings.ids).items() if times > 1]:
        raise FairverifyError(
            f"{ids_file or name}: {count(len(twice), 'id')} repeated: {few_quoted(twice)}. Give "
            "each image an id of its own, such as its path, and not its person's."
        )
    if empty := [ids[row] for row in np.flatnonzero(~has_cosine(values))]:
        text = (
            f"No usable vector for {count(len(empty), 'image')}: {few_quoted(empty)}. `evaluate` "
            "counts them as failed, and `score` refuses a list that needs them."
        )
        warnings.append(Notice("no-usable-vector", text))
    embeddings.write(out, force=force)
    left_out = {"title above the rows": len(titles), "totals": len(totals), "no .npy file": others}
    account = Account.of(len(ids), left_out, "row")
    return ImportedVectors(str(out), len(ids), values.shape[1], warnings, account, read_as)
