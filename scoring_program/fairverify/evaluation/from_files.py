"""The command's `evaluate`, which takes files and models where the function takes arrays."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..errors import FairverifyError, FairverifyWarning, warn
from ..io.arguments import rates
from ..io.embeddings import Embeddings
from ..io.paths import PROTOCOL
from ..labels.photos import skipped_warnings
from ..labels.table import Labelling
from ..metrics.sweep import gpu as gpu_sweep
from .entrants import is_distance
from .planning import Plan
from .roster import Roster, Systems
from .study import study
from .view import Evaluation


def _embed(model: str, roster: Roster, **options: Any) -> Embeddings:
    """Its warnings go with its vectors, so that they come out under the system's name."""
    from ..faces.api import embed_photo_set  # slow to import, and stored vectors need none of it

    with warnings.catch_warnings(record=True, action="always") as said:
        vectors = embed_photo_set(model, roster.photo_set(), None, **options)
    told = [w.message.args[0] for w in said or () if isinstance(w.message, FairverifyWarning)]
    return replace(vectors, name=model, warnings=told, copy=False)


def evaluate_files(
    labelling: Labelling,
    report: Path | None,
    shows_photos: bool,
    *,
    systems: Sequence[str],
    images: Path | None,
    fmr: Sequence[float],
    threshold: float | None,
    metric: str,
    device: str,
    seed: int,
    **embedding: Any,
) -> Evaluation:
    """All that can be refused is checked before any model runs."""
    table = labelling.table
    sources = Systems.open(systems, images, [table, table and table.with_name(PROTOCOL), report])
    if not sources.models and (unused := [k for k, v in embedding.items() if v is not None]):
        raise FairverifyError(f"--{unused[0]} is for a model, and no SYSTEM is one. Leave it out.")
    roster = Roster.of(sources, labelling)
    entrants = {name: roster.stored(vectors) for name, vectors in sources.stored.items()}
    plan = Plan.of(roster.images, rates("fmr", fmr), threshold, is_distance(metric), len(systems))
    sweep = gpu_sweep.pick_sweep(
        "auto" if sources.models and device == "cuda" else device, len(roster.images.ids)
    )
    for name, model in sources.models.items():
        entrants[name] = roster.embedded(_embed(model, roster, device=device, **embedding))
    studied = study(
        roster.images, plan, {name: entrants[name] for name in sources.names}, sweep, seed
    )
    if not sources.models:  # or their vectors bring these along
        passed = sources.listing.warnings + skipped_warnings(roster.skipped)
        openings = [text.partition(". ")[0] for text in passed]
        others = [text for text in studied.warnings if not any(start in text for start in openings)]
        studied = replace(studied, warnings=passed + others)
    warn(studied.warnings)
    return Evaluation(studied, roster.photos if shows_photos else {})
