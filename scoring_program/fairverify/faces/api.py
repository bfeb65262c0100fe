"""`embed`: from any model and a folder of photos to `embeddings.npz`."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, get_args

import numpy as np

from ..encoding import Inline, to_json
from ..errors import FairverifyError, Notice, few_quoted, missing_extra, warn
from ..io.annotations import Annotations
from ..io.arguments import flag, optional_path, path_text, whole
from ..io.embeddings import Embeddings
from ..io.outputs import PathLike, check_outputs
from ..io.paths import PROTOCOL
from ..io.provenance import Caveat, EmbeddingSettings
from ..io.terminal import note, progress, wrapped
from ..labels.pixels import photo_threads
from ..report.document import Document
from ..report.provenance import describe_settings
from ..report.result import Reported
from .caveats import UNALIGNED, final_warnings, looks_unaligned, search_warnings, settled
from .cropping import Detection, Framing, crop_photo, detection_report
from .journal import Journal, kept_search
from .models import FaceModel
from .opening import open_model
from .photo_set import OtherFiles, PhotoSet
from .preprocessing import SETTINGS, InputOptions
from .search import PreprocessingSearch, Sample
from .vectors import Photo, Pipeline

_CAVEATS = get_args(Caveat)
_ADVICE = "Check --mean and --std, or leave them out."
# Of the run's JSON, what the file keeps, so that whoever scores it learns of the caveats too.
_STORED = (
    *("preprocessing", "trial", "doubts", "warnings", "warning_codes"),
    *("no_face", "doubtful", "unreadable", "missing", "skipped"),
)


@dataclass(frozen=True)
class EmbeddingRun:
    """What `fairverify embed --json` prints."""

    out: Path | None
    dimensions: int
    preprocessing: EmbeddingSettings
    trial: PreprocessingSearch | None
    doubts: list[Caveat]
    detection: Inline[Detection]
    other_files: Inline[OtherFiles]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Embedded(Embeddings, Reported):
    """What `embed` returns: embeddings, with an account of the photos."""

    _run: EmbeddingRun

    def to_dict(self) -> dict[str, Any]:
        return to_json(self._run)

    def document(self) -> Document:
        run, faces = self._run, self._run.detection
        no_face = f"No face: {few_quoted(faces.no_face)}." * bool(faces.no_face)
        written = f"Wrote {run.out}." * bool(run.out)
        return Document("Embeddings", [faces.section(str(run.other_files), no_face, written)])


def _settings(model: FaceModel, framing: Framing, mirror: bool) -> EmbeddingSettings:
    detector, alignment = framing.detector.name, framing.alignment
    return EmbeddingSettings(model.fed, model.file, detector, mirror, model.assumed, alignment)


def _searched(
    model: FaceModel, framing: Framing, sample: Sample, folder: Path, out: Path | None
) -> tuple[FaceModel, PreprocessingSearch | None, list[Notice]]:
    question = [_settings(model, framing, False), folder.resolve()]
    search = kept_search(out, question, model.space, sample) if model.space else None
    if is_unaligned := looks_unaligned(framing, sample, search):  # then a search proves nothing
        search = search and replace(search, telling=False)
    model = settled(model, search)
    return model, search, [UNALIGNED] if is_unaligned else search_warnings(model, search)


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


def _embed_photos(
    model: FaceModel,
    photos: PhotoSet,
    out: Path | None,
    *,
    detector: str | None = None,
    mirror: bool | None = None,
    workers: int | None = None,
    force: bool = False,
) -> Embedded:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    framing, workers = model.framing(detector, usual="yunet"), workers or cores or 1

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


def embed_photo_set(
    model: str, photos: PhotoSet, out: Path | None, *, device: str, **options: Any
) -> Embedded:
    """With `embed`'s other options. It leaves the warnings to its caller."""
    told = InputOptions.of(**{key: options.pop(key, None) for key in (*SETTINGS, "preprocess")})
    if told.zoom and options.get("detector") == "none":
        raise FairverifyError("--zoom does nothing with --detector none, which crops no face.")
    try:
        return _embed_photos(open_model(model, told, device), photos, out, **options)
    except ModuleNotFoundError as problem:
        raise missing_extra("embed", problem) from None


def embed(
    model: PathLike,
    images: PathLike,
    *,
    out: PathLike | None = None,
    detector: PathLike | None = None,
    preprocess: str | None = None,
    mean: float | Sequence[float] | None = None,
    std: float | Sequence[float] | None = None,
    bgr: bool | None = None,
    size: int | None = None,
    zoom: float | None = None,
    mirror: bool | None = None,
    annotations: PathLike | None = None,
    workers: int | None = None,
    device: str = "auto",
    force: bool = False,
) -> Embedded:
    """Find, align and embed the face in each photo below `images`.

    The options are those of `fairverify embed`. With `out` the vectors are also written there,
    and a killed run resumes.
    """
    target, table = optional_path("out", out), optional_path("annotations", annotations)
    if target and target.suffix.lower() not in (".npz", ".zip"):
        raise FairverifyError(f"{target}: the name must end in .npz, or .zip to upload.")
    check_outputs([target], force=force)
    name = path_text("model", model, "a path or a name on the hub")
    ours = [Path(name), *([target, Path(f"{target}.partial")] if target else [])]
    ours += [table, table.with_name(PROTOCOL)] if table else []
    known = Annotations.load(table) if table else None
    embedded = embed_photo_set(
        name,
        PhotoSet.of(Path(path_text("images", images)), known, ours),
        target,
        detector=None if detector is None else path_text("detector", detector),
        mirror=flag("mirror", mirror),
        workers=None if workers is None else whole("workers", workers, least=1),
        device=device,
        force=force,
        size=size,
        zoom=zoom,
        mean=mean,
        std=std,
        bgr=bgr,
        preprocess=preprocess,
    )
    warn(embedded.warnings)
    return embedded
