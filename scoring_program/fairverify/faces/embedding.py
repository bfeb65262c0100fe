"""From any model and a folder of photos to `embeddings.npz`."""

import hashlib
import json
import os
import shutil
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..errors import FairverifyError, quote
from ..inputs.annotations import Annotations
from ..inputs.embeddings import Embeddings, array_bytes, read_arrays
from ..kit.outputs import atomic_file, check_free
from ..kit.photos import find_photos, list_photos, without_suffix
from ..kit.terminal import note, progress
from ..metric.arrays import Array
from ..metric.cosines import unit_rows
from .cropping import DetectorChoice, crop_photo, detection_report
from .detection import Detector
from .models import FaceModel, describe_input

_SAVE_SECONDS = 10
_CHUNK = 512  # photos that wait at once
# Strangers' cosines lie near 0 for a face model that gets the input it was trained on.
_SUSPICIOUS_COSINE, _ENOUGH_PHOTOS = 0.4, 50


class _Row(NamedTuple):
    key: str  # a hash of the photo's content and of the settings
    status: str
    vector: Array | None = None


class _Journal:
    """Finished rows, kept beside the output until it is written, so that a killed run resumes."""

    def __init__(self, out: Path) -> None:
        self.folder = out.with_name(f"{out.name}.partial")
        self.done: dict[str, _Row] = {}
        self._new: list[_Row] = []
        self._saved = time.monotonic()
        for path in self.folder.glob("[!.]*.npz"):
            arrays, _ = read_arrays(path, str(path), _Row._fields, FairverifyError)
            for key, status, vector in zip(*(arrays[name] for name in _Row._fields), strict=True):
                self.done[str(key)] = _Row(str(key), str(status), vector)

    def add(self, row: _Row) -> None:
        if row.vector is not None and row.key not in self.done:
            self._new.append(row)
        if time.monotonic() > self._saved + _SAVE_SECONDS:
            self.save()

    def save(self) -> None:
        if self._new:
            columns = map(np.array, zip(*self._new, strict=True))
            with atomic_file(self.folder / f"{os.urandom(8).hex()}.npz") as draft:
                draft.write_bytes(array_bytes(dict(zip(_Row._fields, columns, strict=True)), {}))
        self._new, self._saved = [], time.monotonic()


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _named_photos(folder: Path, known: Annotations | None) -> dict[str, Path | None]:
    if known:
        return dict(zip(known.ids, find_photos(folder, known.ids), strict=True))
    photos: dict[str, Path | None] = {}
    for name, path in list_photos(folder).items():
        if (other := photos.setdefault(without_suffix(name), path)) != path:
            raise FairverifyError(
                f"{other} and {path.name} would both get the id {quote(without_suffix(name))}. "
                "Rename or remove one."
            )
    return photos


def _embed_each(
    paths: Sequence[Path | None],
    model: FaceModel,
    detector: Detector | None,
    settings: dict[str, Any],
    done: dict[str, _Row],
    workers: int,
) -> Iterator[_Row]:
    """Each photo goes through alone, so its vector cannot depend on the others."""
    salt = json.dumps(settings).encode()

    def embed(path: Path | None) -> _Row:
        if path is None:
            return _Row("", "missing")
        try:
            key = hashlib.sha256(salt + path.read_bytes()).hexdigest()[:32]
        except OSError:
            return _Row("", "unreadable")
        if key in done:
            return done[key]
        status, crop = crop_photo(path, detector, model.size, model.zoom)
        if crop is None:
            return _Row(key, status)
        pixels = np.asarray(crop)
        views = [pixels, pixels[:, ::-1]] if settings["mirror"] else [pixels]
        vectors = np.array([model.run(view) for view in views])
        if not np.isfinite(vectors).all() or not vectors.any(axis=1).all():
            raise FairverifyError(
                f"The model gives NaN, infinity or only zeros for {path}. Check --mean and --std."
            )
        summed = unit_rows(vectors).sum(axis=0, keepdims=True)
        return _Row(key, status, unit_rows(summed)[0].astype(np.float32))

    with ThreadPoolExecutor(workers) as pool:
        for start in range(0, len(paths), _CHUNK):
            yield from pool.map(embed, paths[start : start + _CHUNK])


def _doubts(vectors: Array, report: dict[str, Any]) -> list[str]:
    found = []
    if len(vectors) >= _ENOUGH_PHOTOS:
        others = np.random.default_rng(0).permutation(len(vectors))[:2000]
        typical = float(np.median((vectors[others[1:]] * vectors[others[:-1]]).sum(axis=1)))
        if typical > _SUSPICIOUS_COSINE:
            found.append(
                f"Two photos at random have a cosine of {typical:.2f}, where strangers should be "
                "near 0. Unless they show few people, --mean, --std or --bgr is probably wrong."
            )
    if report["counts"]["no_face"] > report["images"] / 10:
        found.append(
            f"No face was found in {report['counts']['no_face']:,} photos, so their middles were "
            "embedded. For faces that are aligned already, use --detector none."
        )
    return found


def embed_folder(
    model: FaceModel,
    folder: Path,
    out: Path,
    *,
    detector: str | None = None,
    mirror: bool | None = None,
    known: Annotations | None = None,
    workers: int | None = None,
    force: bool = False,
) -> dict[str, Any]:
    check_free(out, force)
    photos = _named_photos(folder, known)
    if not any(photos.values()):
        what = "none of the annotations' images" if known else "no photo"
        raise FairverifyError(f"{folder}: there is {what} here. Give the folder of photos.")
    choice = (
        model.detector
        if model.detector and not detector
        else DetectorChoice.of(detector or "yunet")
    )
    settings = model.facts | {
        "detector": choice.name,
        "mirror": model.mirrors if mirror is None else mirror,
        "assumed": model.assumed,
    }
    finder = choice.open()
    note(f"{describe_input(model.facts, model.assumed)}\nThe detector is {choice.name}.")
    journal, rows = _Journal(out), []
    if journal.done:
        note(f"Resuming from {journal.folder}.")
    work = _embed_each(
        list(photos.values()), model, finder, settings, journal.done, workers or usable_cores()
    )
    try:
        for row in progress(work, "Embedding", total=len(photos)):
            journal.add(row)
            rows.append(row)
    except BaseException:
        journal.save()
        raise
    kept = {
        image: row.vector for image, row in zip(photos, rows, strict=True) if row.vector is not None
    }
    if not kept:
        raise FairverifyError(f"{folder}: none of the photos can be read. Check the files.")
    groups = known.classes(known.protocol.protected) if known else None
    report = detection_report(list(photos), [row.status for row in rows], groups)
    vectors = np.stack(list(kept.values()))
    about = {"preprocessing": settings} | {key: report[key] for key in ("no_face", "doubtful")}
    Embeddings(list(kept), vectors, about=about).write(out, force=force)
    shutil.rmtree(journal.folder, ignore_errors=True)
    report["warnings"] += _doubts(vectors, report)
    return {"out": str(out), "dimensions": vectors.shape[1], "preprocessing": settings, **report}
