"""`mitigate`, which the command and users' programs call."""

import os
from collections.abc import Sequence
from dataclasses import replace

from ..errors import FairverifyError, warn
from ..io.annotations import Annotations
from ..io.arguments import optional_path, path_text, whole
from ..io.embeddings import Embeddings
from ..io.outputs import PathLike, check_outputs
from .choosing import choose_correction, provenance_of, training_warnings
from .correction import Correction
from .fitting import PARTS, parts_named
from .view import Mitigated


def _embeddings(name: str, given: PathLike | Embeddings) -> Embeddings:
    if isinstance(given, Embeddings):
        return given
    return Embeddings.load(path_text(name, given, "a path or fairverify.Embeddings(ids, vectors)"))


def mitigate(
    embeddings: PathLike | Embeddings,
    *,
    train: PathLike | Embeddings | None = None,
    annotations: PathLike | None = None,
    correction: PathLike | None = None,
    methods: str | Sequence[str] | None = None,
    out: PathLike | None = None,
    save: PathLike | None = None,
    seed: int = 0,
    force: bool = False,
) -> Mitigated:
    """Lower the bias of embeddings, with a correction that is learnt from `train`, or a saved one.

    The options are those of `fairverify mitigate`.
    """
    parts, seed = parts_named(methods), whole("seed", seed, least=0)
    target, kept = optional_path("out", out), optional_path("save", save)
    saved = optional_path("correction", correction)
    table = optional_path("annotations", annotations)
    check_outputs([target, kept], force=force)
    given, selection = _embeddings("embeddings", embeddings), None
    provenance, warnings = provenance_of(given)
    if saved:
        if train is not None or table or kept or seed or parts != set(PARTS):
            raise FairverifyError("--correction is fitted already. It goes with --out alone.")
        fitted = Correction.load(saved)
        warnings += fitted.warnings(given)
    elif train is not None and table:
        images = Annotations.load(table)
        training = given if _is_same(train, embeddings) else _embeddings("train", train)
        fitted, selection = choose_correction(training, images, parts, seed)
        selection = replace(selection, corrected=provenance)
        warnings += [] if training is given else fitted.warnings(given)
        warnings += training_warnings(selection.comparison.warnings, given, training, images)
    else:
        raise FairverifyError("Give --train and --annotations, or a saved --correction.")
    corrected, warnings = fitted.apply(given), list(dict.fromkeys(warnings))
    if target:
        corrected.write(target, force=force)
    if kept:
        fitted.save(kept, force)
    warn(warnings)
    return Mitigated(
        corrected.ids,
        corrected.vectors,
        corrected.offsets,
        about=corrected.about,
        warnings=warnings,
        copy=False,
        method=fitted.method,
        _out=target,
        _selection=selection,
    )


def _is_same(first: PathLike | Embeddings, second: PathLike | Embeddings) -> bool:
    if isinstance(first, str | os.PathLike) and isinstance(second, str | os.PathLike):
        return os.path.exists(first) and os.path.samefile(first, second)
    return first is second
