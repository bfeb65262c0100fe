"""From any model and a folder of photos to `embeddings.npz`."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..errors import FairverifyError, quote
from ..inputs.annotations import Annotations
from ..inputs.embeddings import Embeddings
from ..kit.photos import find_photos, list_photos, without_suffix
from ..kit.terminal import note, progress
from ..metric.arrays import Array
from ..report.embedding import describe_input
from ..results.embedding import Detection, EmbeddingRun, EmbeddingSettings
from ..results.encoding import to_json
from .cropping import Framing, crop_photo, detection_report
from .detection import Detector
from .journal import Journal
from .models import FaceModel
from .vectors import Photo, Pipeline

_ADVICE = "Check --mean and --std."
# Strangers' cosines lie near 0 for a face model that gets the input it was trained on.
_SUSPICIOUS_COSINE, _ENOUGH_PHOTOS = 0.4, 50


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


def _doubts(vectors: Array, detection: Detection) -> list[str]:
    found = []
    if len(vectors) >= _ENOUGH_PHOTOS:
        others = np.random.default_rng(0).permutation(len(vectors))[:2000]
        typical = float(np.median((vectors[others[1:]] * vectors[others[:-1]]).sum(axis=1)))
        if typical > _SUSPICIOUS_COSINE:
            found.append(
                f"Two photos at random have a cosine of {typical:.2f}, where strangers should be "
                "near 0. Unless they show few people, --mean, --std or --bgr is probably wrong."
            )
    if len(detection.no_face) > detection.images / 10:
        found.append(
            f"No face was found in {len(detection.no_face):,} photos, so their middles were "
            "embedded. For faces that are aligned already, use --detector none."
        )
    return found


def _embed_all(
    paths: list[Path | None],
    model: FaceModel,
    framing: Framing,
    detector: Detector | None,
    pipeline: Pipeline,
    journal: Journal | None,
) -> list[Photo]:
    def load(path: Path | None) -> Photo:
        if path is None:
            return Photo("", "missing")
        photo = journal.look_up(path) if journal else Photo(str(path), "face")
        if photo.vector is not None or photo.status == "unreadable":
            return photo
        status, crop = crop_photo(path, detector, framing)
        return replace(photo, status=status, crop=None if crop is None else np.asarray(crop))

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
    finally:
        model.close()
        if detector:
            detector.close()
    return photos


def embed_folder(
    model: FaceModel,
    folder: Path,
    out: Path | None,
    *,
    detector: str | None = None,
    mirror: bool | None = None,
    known: Annotations | None = None,
    workers: int | None = None,
    force: bool = False,
) -> tuple[Embeddings, EmbeddingRun]:
    if not folder.is_dir():
        raise FairverifyError(f"{folder} is not a folder. Give the folder of photos.")
    paths = _named_photos(folder, known)
    if not any(paths.values()):
        what = "none of the annotations' images" if known else "no photo"
        raise FairverifyError(f"{folder}: there is {what} here. Give the folder of photos.")
    framing = model.framing(detector, usual="yunet")
    choice = framing.detector
    mirror = model.mirrors if mirror is None else mirror
    settings = EmbeddingSettings(
        model.fed, model.file, choice.name, mirror, model.assumed, framing.alignment
    )
    finder = choice.open()
    note(f"{describe_input(model.file, model.fed, model.assumed)}\nThe detector is {choice.name}.")
    journal = Journal(out, settings) if out else None
    if journal and journal.done:
        note(f"Resuming from {journal.folder}.")
    pipeline = Pipeline(model.run, mirror, _ADVICE, workers=workers or usable_cores())
    photos = _embed_all(list(paths.values()), model, framing, finder, pipeline, journal)
    named = zip(paths, photos, strict=True)
    kept = {image: photo.vector for image, photo in named if photo.vector is not None}
    if not kept:
        raise FairverifyError(f"{folder}: none of the photos can be read. Check the files.")
    groups = known.classes(known.protocol.protected) if known else None
    detection = detection_report(list(paths), [photo.status for photo in photos], groups)
    about = {
        "preprocessing": settings,
        "no_face": detection.no_face,
        "doubtful": detection.doubtful,
    }
    found = Embeddings(list(kept), np.stack(list(kept.values())), about=to_json(about), copy=False)
    if out and journal:
        found.write(out, force=force)
        journal.discard()
    detection = replace(detection, warnings=detection.warnings + _doubts(found.vectors, detection))
    return found, EmbeddingRun(out, found.vectors.shape[1], settings, detection)
