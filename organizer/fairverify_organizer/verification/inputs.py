"""What an entry is run on: a phase, with its images and pairs under new names."""

import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from fairverify import FaultyReferenceError, Reference, SubmissionError
from fairverify.io.ids import IdIndex
from fairverify.io.paths import BATCHES, Kit
from fairverify.io.signature import fingerprint
from fairverify.io.template import Template
from fairverify.io.terminal import progress
from fairverify.labels.photos import require_photos
from fairverify.metrics.arrays import Array, factorize
from fairverify.metrics.scores import measure
from fairverify.scoring.submission import Predictions, read_predictions

from ..building.images import FILE_TIME
from ..building.reserve import read_batches
from ..building.target import EveryGroup, strictest_target
from .entry import digest_of
from .records import Submitted, WorstFnmr


class PhaseInputs:
    """A final reads each phase once for all its teams."""

    def __init__(self, folder: Path, images: Path) -> None:
        self.folder, self.images, self.kit = folder, images, Kit.around(folder)
        self.reference = reference = Reference.load_with_groups(folder)
        used = reference.template.used.tolist()
        files = require_photos(images, [reference.images.ids[row] for row in used])
        self.photos = dict(zip(used, files, strict=True))
        self.batch = read_batches(folder, reference)  # None: it is not a reserve
        self.stand_ins = [] if self.batch is None else self._stand_ins()

    def _stand_ins(self) -> list[Path]:
        """A photo of each test person. They are compared with nothing in the reserve."""
        if not self.kit:
            raise FaultyReferenceError(
                f"{self.folder} has a {BATCHES}, so its probe needs a kit's test photos. Give the "
                "reserve where it lies in its kit."
            )
        test = Reference.read(self.kit.reference("test"))
        used = test.template.used
        rows = used[np.unique(test.images.subjects.codes[used], return_index=True)[1]]
        return require_photos(self.kit.photos_of("test"), [test.images.ids[row] for row in rows])

    @cached_property
    def photos_digest(self) -> str:
        return digest_of(self.images)

    def identify(self, path: Path, scores: Array) -> Submitted:
        """With its worst-group FNMR, which a few pairs can move and yet fail no tolerance."""
        measured, worst = measure(self.reference.design, scores), None
        fmr = self.reference.rules.fmr or strictest_target(self.reference)
        with suppress(FaultyReferenceError):
            worst = WorstFnmr(fmr, EveryGroup(self.reference, fmr).worst(measured).fnmr)
        return Submitted(path.name, digest_of(path), measured.scores, fingerprint(scores), worst)


def _linked(source: str, target: str) -> bool:
    """A hard link is far faster than a copy, but shows its file's times and inode number.

    Those can tell who is in a photo, unless `build` or an earlier disguise made the file.
    """
    with suppress(OSError):  # another file system
        if os.lstat(source).st_mtime == FILE_TIME:
            os.link(source, target)
            return True
    return False


class Disguise:
    def __init__(
        self, original: Template, photos: Mapping[int, Path | str], folder: Path, read_only: bool
    ) -> None:
        """Fill `folder` with `images/` for the pairs of the original."""
        rng = np.random.default_rng()  # from the operating system: nobody can know it in advance
        self._order = order = rng.permutation(len(original))  # each new row's original place
        used, codes = factorize(np.concatenate([original.first[order], original.second[order]]))
        # Integers, as the entry is used to, but none that the original has.
        taken = set(original.index.ids)
        span = max(900_000, 4 * len(taken))
        numbers = 100_000 + rng.choice(span, len(used) + len(taken), replace=False)
        ids = [name for name in map(str, numbers.tolist()) if name not in taken][: len(used)]
        (folder / "images").mkdir(parents=True)
        self.files: dict[int, str] = {}  # the renamed images, by their places in the original

        def rename(places: Array) -> None:
            for place in places.tolist():
                source = str(photos[used[place]])
                target = f"{folder}/images/{ids[place]}{source[source.rindex('.') :].lower()}"
                self.files[int(used[place])] = target
                if not (read_only and _linked(source, target)):
                    with open(source, "rb", buffering=0) as old, open(target, "wb") as new:
                        new.write(old.read())
                    os.utime(target, (FILE_TIME, FILE_TIME))

        parts = np.array_split(rng.permutation(len(used)), 50)
        with ThreadPoolExecutor(2) as workers:
            list(progress(workers.map(rename, parts), "Renaming images", total=len(parts)))
        self.template = Template(IdIndex(ids), *np.split(codes, 2))
        self._true_ids = [original.ids[code] for code in used]

    def read(self, output: Path, vectors_only: bool) -> Predictions:
        """The entry's result, back in the original order and under the true ids."""
        if output.is_symlink() or not output.is_file():
            raise SubmissionError("it left no plain file at {output}")
        answer = read_predictions(output, self.template, "its output", vectors_only=vectors_only)
        scores = np.empty(len(self._order))
        scores[self._order] = answer.scores
        if answer.embeddings is None:
            return Predictions(scores, answer.warnings)
        given = answer.embeddings.select(self.template.ids)
        named = replace(given, ids=self._true_ids, about={}).select(sorted(self._true_ids))
        return Predictions(scores, answer.warnings, named)
