"""From any model and a folder of photos to `embeddings.npz`."""

import os
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import numpy as np

from ..encoding import to_json
from ..errors import FairverifyError, Notice
from ..io.provenance import Caveat, EmbeddingSettings
from ..io.terminal import note, progress, wrapped
from ..labels.photos import photo_threads
from ..report.provenance import describe_settings
from .caveats import UNALIGNED, final_warnings, looks_unaligned, search_warnings, settled
from .cropping import Framing, crop_photo, detection_report
from .journal import Journal, kept_search
from .models import FaceModel
from .photo_set import PhotoSet
from .results import Embedded, EmbeddingRun, PreprocessingSearch
from .search import Sample, search_preprocessing
from .vectors import Photo, Pipeline

_CAVEATS = get_args(Caveat)
_ADVICE = "Check --mean and --std, or leave them out."
# Of the run's JSON, what the file keeps, so that whoever scores it learns of the caveats too.
_STORED = (
    *("preprocessing", "trial", "doubts", "warnings", "warning_codes"),
    *("no_face", "doubtful", "unreadable", "missing", "skipped"),
)


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _settings(model: FaceModel, framing: Framing, mirror: bool) -> EmbeddingSettings:
    detector, alignment = framing.detector.name, framing.alignment
    return EmbeddingSettings(model.fed, model.file, detector, mirror, model.assumed, alignment)


def _searched(
    model: FaceModel, framing: Framing, sample: Sample, folder: Path, out: Path | None
) -> tuple[FaceModel, PreprocessingSearch | None, list[Notice]]:
    search = None
    if space := model.space:
        question = [_settings(model, framing, False), folder.resolve()]
        search = kept_search(
            out, question, space.possible, lambda: search_preprocessing(space, sample)
        )
    if looks_unaligned(framing, sample, search):  # then a search proves nothing
        search = search and replace(search, telling=False)
        return settled(model, search), search, [UNALIGNED]
    model = settled(model, search)
    return model, search, search_warnings(model, search)


def _embedded(
    photos: PhotoSet,
    done: list[Photo],
    settings: EmbeddingSettings,
    search: PreprocessingSearch | None,
    notices: list[Notice],
    out: Path | None,
) -> Embedded:
    named = zip(photos.paths, done, strict=True)
    kept = {image: photo.vector for image, photo in named if photo.vector is not None}
    if not kept:
        raise FairverifyError(f"{photos.folder}: none of the photos can be read. Check the files.")
    vectors = np.stack(list(kept.values()))
    faces = detection_report(list(photos.paths), [photo.status for photo in done], photos.groups)
    notices = final_warnings(notices, search, vectors, faces, settings.detector)
    notices.sort(key=lambda notice: notice.code not in _CAVEATS)
    caveats: list[Any] = [notice.code for notice in notices if notice.code in _CAVEATS]
    faces = replace(faces, warnings=[*notices, *faces.warnings, *photos.warnings])
    run = EmbeddingRun(out, vectors.shape[1], settings, search, caveats, faces, photos.left_out)
    about = {key: value for key, value in to_json(run).items() if key in _STORED}
    return Embedded(list(kept), vectors, about=about, warnings=faces.warnings, copy=False, _run=run)


def embed_photos(
    model: FaceModel,
    photos: PhotoSet,
    out: Path | None,
    *,
    detector: str | None = None,
    mirror: bool | None = None,
    workers: int | None = None,
    force: bool = False,
) -> Embedded:
    framing, workers = model.framing(detector, usual="yunet"), workers or _usable_cores()

    def crop(path: Path | None) -> Photo:
        if path is None:
            return Photo("", "missing")
        status, image = crop_photo(path, finder, framing)
        return Photo(str(path), status, None if image is None else np.asarray(image))

    with ExitStack() as closing:
        closing.callback(model.close)
        if finder := framing.open_detector():
            closing.callback(finder.close)
        with photo_threads(workers) as pool:
            sample = Sample(photos.with_people, crop, pool)
            model, search, notices = _searched(model, framing, sample, photos.folder, out)
        settings = _settings(model, framing, model.mirrors if mirror is None else mirror)
        note(wrapped(describe_settings(settings)))
        if search:
            note(wrapped(search.describe(settings.fed)))
        pipeline = Pipeline(model.run, settings.mirror, _ADVICE, workers=workers)
        paths = list(photos.paths.values())
        if out:
            stream = closing.enter_context(Journal(out, settings)).run(pipeline, paths, crop)
        else:
            stream = pipeline.run(paths, crop)
        done = list(progress(stream, "Embedding", total=len(paths)))
        result = _embedded(photos, done, settings, search, notices + model.warnings, out)
        if out:
            result.write(out, force=force)
    return result
