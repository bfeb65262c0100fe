"""From any model and a folder of photos to `embeddings.npz`."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..encoding import to_json
from ..errors import FairverifyError, count
from ..io.embeddings import Embeddings
from ..io.photos import photo_threads
from ..io.provenance import Caveat, EmbeddingSettings
from ..io.terminal import note, progress, wrapped
from ..metrics.arrays import Array
from ..report.provenance import describe_settings
from .cropping import Framing, crop_photo, detection_report
from .doubts import feeding_doubts, final_doubts, is_questioned, looks_unaligned, settled
from .journal import Journal, kept_trial
from .models import FaceModel
from .photo_set import PhotoSet
from .results import EmbeddingRun, FeedingTrial
from .sample import Sample
from .sections import caveat_warnings, describe_trial, questioned
from .trial import try_feedings
from .vectors import Photo, Pipeline

_ADVICE = "Check --mean and --std, or leave them out."
# Of the run's JSON, what the file keeps, so that whoever scores it learns of the doubts too.
_STORED = (
    *("preprocessing", "trial", "doubts", "warnings"),
    *("no_face", "doubtful", "unreadable", "missing", "skipped"),
)


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _settings(model: FaceModel, framing: Framing, mirror: bool) -> EmbeddingSettings:
    detector, alignment = framing.detector.name, framing.alignment
    return EmbeddingSettings(model.fed, model.file, detector, mirror, model.assumed, alignment)


def _tried(
    model: FaceModel, framing: Framing, sample: Sample, folder: Path, out: Path | None
) -> tuple[FaceModel, FeedingTrial | None, list[Caveat]]:
    trial = None
    if feedings := model.feedings:
        question = [_settings(model, framing, False), folder.resolve()]
        trial = kept_trial(out, question, feedings.possible, lambda: try_feedings(feedings, sample))
    is_unaligned = looks_unaligned(framing, sample, trial)
    if trial and is_unaligned:
        trial = replace(trial, telling=False)
    model = settled(model, trial)
    if trial and not is_unaligned and is_questioned(model, trial):
        model = replace(model, warnings=[questioned(trial), *model.warnings])
    return model, trial, feeding_doubts(model, trial, is_unaligned)


def _embed_all(
    paths: list[Path | None],
    crop: Callable[[Path], Photo],
    pipeline: Pipeline,
    journal: Journal | None,
) -> list[Photo]:
    def load(path: Path | None) -> Photo:
        if path is None:
            return Photo("", "missing")
        photo = journal.look_up(path) if journal else Photo(str(path), "face")
        if photo.vector is not None or photo.status == "unreadable":
            return photo
        return replace(crop(path), key=photo.key)

    photos = []
    try:
        for photo in progress(pipeline.run(paths, load), "Embedding", total=len(paths)):
            photos.append(photo)
            if journal:
                journal.add(photo)
    except BaseException:
        if journal:
            journal.save()
        raise
    return photos


def embed_photos(
    model: FaceModel,
    photos: PhotoSet,
    out: Path | None,
    *,
    detector: str | None = None,
    mirror: bool | None = None,
    workers: int | None = None,
    force: bool = False,
) -> tuple[Embeddings, EmbeddingRun]:
    framing, workers = model.framing(detector, usual="yunet"), workers or usable_cores()

    def crop(path: Path) -> Photo:
        status, image = crop_photo(path, finder, framing)
        return Photo(str(path), status, None if image is None else np.asarray(image))

    def sure_crop(path: Path) -> Array | None:
        return photo.crop if (photo := crop(path)).status == "face" else None

    with ExitStack() as closing:
        closing.callback(model.close)
        if finder := framing.open_detector():
            closing.callback(finder.close)
        with photo_threads(workers) as pool:
            sample = Sample(photos.with_people, sure_crop, pool)
            model, trial, doubts = _tried(model, framing, sample, photos.folder, out)
        settings = _settings(model, framing, model.mirrors if mirror is None else mirror)
        for text in filter(
            None, [describe_settings(settings), describe_trial(trial, settings.fed)]
        ):
            note(wrapped(text))
        journal = Journal(out, settings) if out else None
        pipeline = Pipeline(model.run, settings.mirror, _ADVICE, workers=workers)
        done = _embed_all(list(photos.paths.values()), crop, pipeline, journal)
    if journal and journal.reused:
        note(f"Resumed with {count(journal.reused, 'vector')} from {journal.folder}.")
    named = zip(photos.paths, done, strict=True)
    kept = {image: photo.vector for image, photo in named if photo.vector is not None}
    if not kept:
        raise FairverifyError(f"{photos.folder}: none of the photos can be read. Check the files.")
    vectors = np.stack(list(kept.values()))
    detection = detection_report(list(photos.paths), [own.status for own in done], photos.groups)
    doubts = final_doubts(doubts, trial, vectors, detection)
    run = EmbeddingRun(out, vectors.shape[1], settings, trial, doubts, detection, photos.left_out)
    warnings = caveat_warnings(run) + model.warnings + detection.warnings + photos.warnings
    run = replace(run, detection=replace(detection, warnings=warnings))
    about = {key: value for key, value in to_json(run).items() if key in _STORED}
    found = Embeddings(list(kept), vectors, about=about, copy=False)
    if out and journal:
        try:
            found.write(out, force=force)
        except BaseException:
            journal.save()
            raise
        journal.discard()
    return found, run
