"""Finished vectors, kept beside the output until it is written, so that a killed run resumes."""

import hashlib
import json
import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..encoding import to_json
from ..errors import FairverifyError, count
from ..io.npz import array_bytes, read_arrays
from ..io.outputs import atomic_file, write_text
from ..io.provenance import EmbeddingSettings
from ..io.terminal import note
from .models import SearchSpace
from .search import PreprocessingSearch, Sample, search_preprocessing
from .vectors import Photo, Pipeline

_SAVE_SECONDS, _PIECES = 10, "[!.]*.npz"
_COLUMNS = ("key", "status", "vector")


def journal_folder(out: Path) -> Path:
    folder = out.with_name(f"{out.name}.partial")
    if folder.is_file():
        if folder.stat().st_size:
            raise FairverifyError(f"{folder} is a file, where a run keeps its journal. Move it.")
        folder.unlink()
    return folder


def kept_search(
    out: Path | None, question: object, space: SearchSpace, sample: Sample
) -> PreprocessingSearch | None:
    """A run that has vectors to resume from keeps its choice, though the sample may now differ."""
    if not out:
        return search_preprocessing(space, sample)
    key = hashlib.sha256(json.dumps(to_json([question, space.possible])).encode()).hexdigest()
    path = journal_folder(out) / f"trial-{key[:16]}.json"
    if path.exists() and any(path.parent.glob(_PIECES)):
        from pydantic import TypeAdapter, ValidationError

        with suppress(ValidationError):
            kept = TypeAdapter(PreprocessingSearch).validate_json(path.read_bytes())
            if set(kept.leaders) <= set(space.possible):
                return kept
    if search := search_preprocessing(space, sample):
        write_text(path, json.dumps(to_json(search)), force=True)
    return search


class Journal(AbstractContextManager["Journal"]):
    """A vector is kept under a hash of the photo's content and of the settings."""

    def __init__(self, out: Path, settings: EmbeddingSettings) -> None:
        self.folder = journal_folder(out)
        self.done: dict[str, Photo] = {}
        self._salt = json.dumps(to_json(settings)).encode()
        self._new: list[Photo] = []
        self._reused = 0
        for path in self.folder.glob(_PIECES):
            try:
                arrays, _ = read_arrays(path, str(path), _COLUMNS, FairverifyError)
                keys, statuses, vectors = (arrays[name] for name in _COLUMNS)
            except (FairverifyError, KeyError):  # a kill or a power cut can leave one empty
                note(f"{path} is empty or damaged, so its photos are embedded again.")
                continue
            for key, status, vector in zip(keys.tolist(), statuses.tolist(), vectors, strict=True):
                self.done[key] = Photo("", status, vector=vector, key=key)

    def run(
        self, pipeline: Pipeline, paths: list[Path | None], crop: Callable[[Path | None], Photo]
    ) -> Iterator[Photo]:
        """As `pipeline.run`, but a photo that an earlier run finished is not cropped again."""

        def load(path: Path | None) -> Photo:
            try:
                content = path.read_bytes() if path else b""
            except OSError:
                return Photo(str(path), "unreadable")
            key = hashlib.sha256(self._salt + content).hexdigest()[:32]
            return self.done.get(key) or replace(crop(path), key=key)

        saved = time.monotonic()
        for photo in pipeline.run(paths, load):
            if photo.key in self.done:
                self._reused += 1
            elif photo.vector is not None:
                self._new.append(photo)
            if time.monotonic() > saved + _SAVE_SECONDS:
                self._save()
                saved = time.monotonic()
            yield photo

    def _save(self) -> None:
        if self._new:
            rows = ((photo.key, photo.status, photo.vector) for photo in self._new)
            columns = map(np.array, zip(*rows, strict=True))
            with atomic_file(self.folder / f"{os.urandom(8).hex()}.npz") as draft:
                draft.write_bytes(array_bytes(dict(zip(_COLUMNS, columns, strict=True)), {}))
        self._new = []

    def __exit__(self, failure: object, *_: object) -> None:
        """It is kept until the output is written."""
        if self._reused:
            note(f"Resumed with {count(self._reused, 'vector')} from {self.folder}.")
        if failure:
            self._save()
        else:
            shutil.rmtree(self.folder, ignore_errors=True)
