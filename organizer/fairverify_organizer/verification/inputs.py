"""A phase as entries are run on it. A final reads it once for all its teams."""

from contextlib import suppress
from functools import cached_property
from pathlib import Path

import numpy as np

from fairverify import FaultyReferenceError, Reference
from fairverify.io.paths import BATCHES, Kit
from fairverify.io.signature import fingerprint
from fairverify.labels.photos import require_photos
from fairverify.metrics.arrays import Array
from fairverify.metrics.ranked import USUAL_FMR
from fairverify.metrics.scores import measure
from fairverify.metrics.worst_group import EveryGroup

from ..building.reserve import read_batches
from .entry import digest_of
from .results import Submitted, WorstFnmr


class PhaseInputs:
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
        design, fmr, worst = self.reference.design, self.reference.rules.fmr or USUAL_FMR, None
        with suppress(FaultyReferenceError):
            worst = WorstFnmr(fmr, EveryGroup.of(design, fmr).worst(scores).fnmr)
        measured = measure(design, scores).scores
        return Submitted(path.name, digest_of(path), measured, fingerprint(scores), worst)
