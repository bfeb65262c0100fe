"""Finished vectors, kept beside the output until it is written, so that a killed run resumes."""

import hashlib
import json
import os
import shutil
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from ..encoding import to_json
from ..errors import FairverifyError
from ..io.npz import array_bytes, read_arrays
from ..io.outputs import atomic_file, write_text
from ..io.provenance import EmbeddingSettings
from ..io.terminal import note
from .results import Feeding, FeedingTrial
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


def kept_trial(
    out: Path | None,
    question: object,
    possible: Sequence[Feeding],
    run: Callable[[], FeedingTrial | None],
) -> FeedingTrial | None:
    """A run that has vectors to resume from keeps its choice, though the sample may now differ."""
    if not out:
        return run()
    key = hashlib.sha256(json.dumps(to_json([question, possible])).encode()).hexdigest()[:16]
    path = journal_folder(out) / f"trial-{key}.json"
    if path.exists() and any(path.parent.glob(_PIECES)):
        from pydantic import TypeAdapter, ValidationError

        with suppress(ValidationError):
            kept = TypeAdapter(FeedingTrial).validate_json(path.read_bytes())
            if all(own in possible for own in (kept.best, *kept.close)):
                return kept
    if trial := run():
        write_text(path, json.dumps(to_json(trial)), force=True)
    return trial


class Journal:
    """A vector is kept under a hash of the photo's content and of the settings."""

    def __init__(self, out: Path, settings: EmbeddingSettings) -> None:
        self.folder = journal_folder(out)
        self.done: dict[str, Photo] = {}
        self.reused = 0
        self._salt = json.dumps(to_json(settings)).encode()
        self._new: list[Photo] = []
        self._saved = time.monotonic()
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

    def add(self, photo: Photo) -> None:
        if photo.key in self.done:
            self.reused += 1
        elif photo.vector is not None:
            self._new.append(photo)
        if time.monotonic() > self._saved + _SAVE_SECONDS:
            self.save()

    def save(self) -> None:
        if self._new:
            rows = ((photo.key, photo.status, photo.vector) for photo in self._new)
            columns = map(np.array, zip(*rows, strict=True))
            with atomic_file(self.folder / f"{os.urandom(8).hex()}.npz") as draft:
                draft.write_bytes(array_bytes(dict(zip(_COLUMNS, columns, strict=True)), {}))
        self._new, self._saved = [], time.monotonic()

    def discard(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
