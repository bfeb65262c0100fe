"""Finished vectors, kept beside the output until it is written, so that a killed run resumes."""

import hashlib
import json
import os
import shutil
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from ..encoding import to_json
from ..errors import FairverifyError, count
from ..io.npz import array_bytes, read_arrays
from ..io.outputs import atomic_file, write_text
from ..io.provenance import EmbeddingSettings
from ..io.terminal import note
from .preprocessing import Preprocessing
from .results import PreprocessingSearch
from .vectors import Photo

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
    out: Path | None,
    question: object,
    possible: Sequence[Preprocessing],
    run: Callable[[], PreprocessingSearch | None],
) -> PreprocessingSearch | None:
    """A run that has vectors to resume from keeps its choice, though the sample may now differ."""
    if not out:
        return run()
    key = hashlib.sha256(json.dumps(to_json([question, possible])).encode()).hexdigest()[:16]
    path = journal_folder(out) / f"trial-{key}.json"
    if path.exists() and any(path.parent.glob(_PIECES)):
        from pydantic import TypeAdapter, ValidationError

        with suppress(ValidationError):
            kept = TypeAdapter(PreprocessingSearch).validate_json(path.read_bytes())
            if set(kept.leaders) <= set(possible):
                return kept
    if search := run():
        write_text(path, json.dumps(to_json(search)), force=True)
    return search


class Journal:
    """A vector is kept under a hash of the photo's content and of the settings."""

    def __init__(self, out: Path, settings: EmbeddingSettings) -> None:
        self.folder = journal_folder(out)
        self.done: dict[str, Photo] = {}
        self._salt = json.dumps(to_json(settings)).encode()
        self._new: list[Photo] = []
        for path in self.folder.glob(_PIECES):
            try:
                arrays, _ = read_arrays(path, str(path), _COLUMNS, FairverifyError)
                keys, statuses, vectors = (arrays[name] for name in _COLUMNS)
            except (FairverifyError, KeyError):  # a kill or a power cut can leave one empty
                note(f"{path} is empty or damaged, so its photos are embedded again.")
                continue
            for key, status, vector in zip(keys.tolist(), statuses.tolist(), vectors, strict=True):
                self.done[key] = Photo("", status, vector=vector, key=key)

    def look_up(self, path: Path) -> Photo:
        """The photo with its key, and with its vector if an earlier run got that far."""
        try:
            key = hashlib.sha256(self._salt + path.read_bytes()).hexdigest()[:32]
        except OSError:
            return Photo(str(path), "unreadable")
        return self.done.get(key) or Photo(str(path), "face", key=key)

    def keeping(self, photos: Iterable[Photo]) -> Iterator[Photo]:
        reused, saved = 0, time.monotonic()
        for photo in photos:
            if photo.key in self.done:
                reused += 1
            elif photo.vector is not None:
                self._new.append(photo)
            if time.monotonic() > saved + _SAVE_SECONDS:
                self._save()
                saved = time.monotonic()
            yield photo
        if reused:
            note(f"Resumed with {count(reused, 'vector')} from {self.folder}.")

    def _save(self) -> None:
        if self._new:
            rows = ((photo.key, photo.status, photo.vector) for photo in self._new)
            columns = map(np.array, zip(*rows, strict=True))
            with atomic_file(self.folder / f"{os.urandom(8).hex()}.npz") as draft:
                draft.write_bytes(array_bytes(dict(zip(_COLUMNS, columns, strict=True)), {}))
        self._new = []

    def __enter__(self) -> "Journal":
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        """It is kept until the output is written."""
        if failure:
            self._save()
        else:
            shutil.rmtree(self.folder, ignore_errors=True)
