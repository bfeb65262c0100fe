"""Finished vectors, kept beside the output until it is written, so that a killed run resumes."""

import hashlib
import json
import os
import shutil
import time
from pathlib import Path

import numpy as np

from ..errors import FairverifyError
from ..inputs.embeddings import array_bytes, read_arrays
from ..kit.outputs import atomic_file
from ..results.embedding import EmbeddingSettings
from ..results.encoding import to_json
from .vectors import Photo

_SAVE_SECONDS = 10
_COLUMNS = ("key", "status", "vector")


class Journal:
    """A vector is kept under a hash of the photo's content and of the settings."""

    def __init__(self, out: Path, settings: EmbeddingSettings) -> None:
        self.folder = out.with_name(f"{out.name}.partial")
        self.done: dict[str, Photo] = {}
        self._salt = json.dumps(to_json(settings)).encode()
        self._new: list[Photo] = []
        self._saved = time.monotonic()
        for path in self.folder.glob("[!.]*.npz"):
            arrays, _ = read_arrays(path, str(path), _COLUMNS, FairverifyError)
            keys, statuses, vectors = (arrays[name] for name in _COLUMNS)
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
        if photo.vector is not None and photo.key not in self.done:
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
